/* NumPy-style broadcasting. Walks the output of an element-wise operator in spans, runs of consecutive
 * values, whatever the shapes of its operands.
 *
 * A kernel sees only dense arrays of equal length. Where an operand repeats, the walker writes the repeats
 * into a buffer that stays in the first-level cache, so a row of 3 channels is as wide to the kernel as
 * any other. An operand that is the same in every span, such as a scalar or a bias, is written out only
 * once. */
#ifndef RQ_KERNELS_BROADCAST_H
#define RQ_KERNELS_BROADCAST_H

#include "base/pool.h"

enum { RQ_MAX_OPERANDS = 4 };

/* Computes out[i] from in[0][i], in[1][i] and so on, for i below `count`. The arrays are aligned for their
 * types, and `out` overlaps none of the others. */
typedef void rq_span_fn(const void *params, size_t count, const void *const *in, void *out);

/* How one operand stretches to the output. Neighbouring axes that both repeat, or both do not, are merged. */
typedef struct {
  size_t size;   /* of an element */
  size_t period; /* the operand repeats after this many outputs */
  int rank;
  struct {
    uint32_t extent, stride; /* the stride is 0 where the operand repeats */
  } axes[RQ_MAX_RANK];       /* innermost first */
} rq_stretch;

typedef struct {
  rq_shape shape;
  size_t output_size, span;
  int operand_count;
  rq_stretch operands[RQ_MAX_OPERANDS];
} rq_broadcast;

/* `shape` is the output's, and valid. Sizes are in bytes: 1, 2, 4 or 8. */
void rq_start_broadcast(rq_broadcast *walk, const rq_shape *shape, size_t output_size);

/* `shape` must broadcast to the output's. */
void rq_add_operand(rq_broadcast *walk, const rq_shape *shape, size_t size);

/* Adds an operand of another walk, over as many outputs. */
void rq_add_stretch(rq_broadcast *walk, const rq_stretch *operand);

/* Calls `apply` on spans that cover the output once. */
void rq_walk_broadcast(const rq_broadcast *walk, rq_pool *pool, rq_span_fn *apply, const void *params,
                       const void *const *in, void *out);

/* The same for the outputs from `begin` up to `end` alone, on the calling thread. */
void rq_walk_part(const rq_broadcast *walk, size_t begin, size_t end, rq_span_fn *apply, const void *params,
                  const void *const *in, void *out);

/* As rq_walk_part, where `out` holds only that part. So does each operand for which `is_part` is set, and
 * that one must not repeat. */
void rq_walk_into_part(const rq_broadcast *walk, size_t begin, size_t end, rq_span_fn *apply,
                       const void *params, const void *const *in, const bool *is_part, void *out);

#endif
