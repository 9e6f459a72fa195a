/* The element-wise loops that compilers vectorize well by themselves. They are written once, in loops/, and
 * each instruction set's folder compiles them with its own flags. On Arm64 the portable build is NEON. */
#ifndef RQ_KERNELS_LOOPS_H
#define RQ_KERNELS_LOOPS_H

#include "kernels/binary.h"
#include "kernels/float_math.h"
#include "kernels/wide.h"

/* The sum of (code - zero_point)^2, over int8 or uint8 codes. */
typedef int64_t rq_sum_squares_fn(rq_dtype dtype, int32_t zero_point, size_t count, const uint8_t *codes);

/* Applies `multiplier` to (code - zero_point) * factor by RQ_ROUND_TWICE, and gives codes of the same type
 * that count from its middle. The factor is at most 2^16, and the exponent in [-31, 0]. */
typedef void rq_rescale_bytes_fn(rq_dtype dtype, int32_t zero_point, int32_t factor, rq_multiplier multiplier,
                                 size_t count, const uint8_t *codes, uint8_t *out);

/* to[i] = from[i * step], for unaligned elements of 1, 2 or 4 bytes and a step of 2, 3 or 4. */
typedef void rq_take_every_fn(size_t element, size_t step, size_t count, const void *from, void *to);

/* to[i * rows + r] = element i of row r, likewise, for 2, 3 or 4 rows that are `stride` bytes apart. */
typedef void rq_interleave_rows_fn(size_t element, size_t rows, size_t count, const void *from,
                                   ptrdiff_t stride, void *to);

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_math_fn *math;
  rq_span_fn *quantize, *dequantize; /* as in kernels/convert.h */
  rq_span_fn *combine_floats;        /* as rq_binary_ref, for float32 and the kinds up to FLOOR_MOD */
  /* The rest are NULL in the reference. */
  rq_span_fn *compare;          /* as rq_binary_ref, for float32, bool and plain int16, int32 and int64 */
  rq_span_fn *combine_integers; /* and for what binary.c lists */
  rq_combine_fn *combine_codes;
  rq_replace_negatives_fn *replace_negatives;
  rq_span_fn *divide_codes; /* as rq_binary_ref, for DIV of int8, uint8 or int16 codes */
  rq_sum_squares_fn *sum_squares;
  rq_rescale_bytes_fn *rescale_bytes;
  rq_add_parts_fn *add_parts;
  rq_wide_epilogue_fn *finish_wide;
  rq_take_every_fn *take_every;
  rq_interleave_rows_fn *interleave_rows;
} rq_loops;

extern const rq_loops rq_loops_scalar, rq_loops_avx2, rq_loops_avx512;

/* Never NULL. */
const rq_loops *rq_choose_loops(rq_cpu cpu);

#endif
