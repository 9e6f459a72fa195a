/* The GEMM microkernels of integer convolution: each multiplies some rows of staged input by packed
 * weights, a register tile at a time, and leaves 32-bit sums.
 *
 * A panel is the packed weights of one channel group: 16 output channels. A depth group is 4 consecutive
 * values of a row, which is what a dot-product instruction on bytes (vpdpbusd, sdot) sums into one lane. A
 * panel holds its depth groups in order, each as 64 weights laid out so that one load feeds one
 * instruction:
 *
 *   as int8               [channel][4]
 *   as int16              [2][channel][2], the first two values of every channel and then the last two
 *   as int8, eight deep   [channel][8] for each two depth groups, which is what smmla takes. Runs are padded
 *                         to an even number of them.
 *   as int8, signs apart  [2][channel][4], the magnitudes and then -1 for each that is negative
 *
 * Zero points never reach the inner loop. The input's contributes a constant for each channel, which
 * packing takes off the bias. Weights packed as int16 have theirs taken off. That of weights packed as int8
 * contributes the sum of the row, called the row's term, times a factor for each channel. */
#ifndef RQ_KERNELS_CONV_INTEGER_MICROKERNELS_H
#define RQ_KERNELS_CONV_INTEGER_MICROKERNELS_H

#include "kernels/contract.h"
#include "kernels/conv/grid.h"
#include "kernels/epilogue.h"

enum {
  RQ_DEPTH_GROUP = 4,
  RQ_GEMM_MAX_ROWS = 64,
  RQ_GEMM_MAX_PANELS = 4,
};

/* Depth group s of row r is the 4 values at rows[r] + offsets[s]. There is at least one. They come in runs
 * that are contiguous in memory, and RQ_STAGING_SLACK bytes past a run may be read, though not by a kernel
 * with the signs apart. */
typedef struct {
  const char *const *rows;
  const uint32_t *offsets;
  size_t count, depth_groups, run_depth_groups;
  const int32_t *terms; /* from the kernel's `row_terms`, or NULL */
} rq_gemm_rows;

/* What a panel's accumulators start from. It precedes the weights. */
typedef struct {
  alignas(RQ_ALIGNMENT) int32_t bias[RQ_CHANNEL_GROUP];
  int32_t term_factor[RQ_CHANNEL_GROUP];
} rq_gemm_start;

/* Consecutive panels, `stride` bytes apart, with `cols` channels between them. All is aligned to
 * RQ_ALIGNMENT. */
typedef struct {
  const rq_gemm_start *start;
  const char *weights;
  size_t cols, stride;
} rq_gemm_panels;

static inline const rq_gemm_start *rq_gemm_start_of(const rq_gemm_panels *w, size_t panel) {
  return (const rq_gemm_start *)((const char *)w->start + panel * w->stride);
}

/* sums[panel][r][c] = bias[c] + terms[r] * term_factor[c] + the dot product of row r and channel c, modulo
 * 2^32. `sums` is aligned to RQ_ALIGNMENT; its values past `cols` may be left as anything.
 *
 * A paired kernel trades multiplications for additions by Winograd's identity of 1968,
 *
 *   a0 w0 + a2 w2 = (a0 + w2) (a2 + w0) - a0 a2 - w0 w2      and likewise for values 1 and 3,
 *
 * whose factors must fit int16. Its row terms are the sums of a0 a2, which it subtracts whatever
 * `term_factor` says; packing takes the sum of w0 w2 off the bias.
 *
 * vpmaddubsw adds two products of an unsigned and a signed byte, and saturates at int16. It cannot if the
 * unsigned bytes are at most 128, so a kernel with the signs apart gives it the weights' magnitudes, and
 * moves their signs to the inputs. -a may not fit a byte, but ~a does, and for a negative weight
 *
 *   a w = ~a |w| + |w|.
 *
 * Packing adds the last term to the bias. Such a kernel takes no zero points of weights. */
typedef void rq_gemm_fn(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums);

/* What every rq_gemm_fn asserts. */
static inline void rq_assert_gemm(const rq_gemm_rows *a, const rq_gemm_panels *w, const int32_t *sums) {
  assert(a->count >= 1 && a->count <= RQ_GEMM_MAX_ROWS && a->depth_groups >= 1);
  assert(w->cols >= 1 && w->cols <= (size_t)RQ_GEMM_MAX_PANELS * RQ_CHANNEL_GROUP);
  assert(rq_is_aligned(w->start) && rq_is_aligned(w->weights) && w->stride % RQ_ALIGNMENT == 0);
  assert(rq_is_aligned(sums));
  (void)a, (void)w, (void)sums;
}

/* Writes at most RQ_GEMM_MAX_ROWS terms. Unless the kernel is paired they are the sums of each row's values,
 * which account for the zero points of int8 weights. */
typedef void rq_row_terms_fn(const rq_gemm_rows *a, int32_t *terms);

typedef struct {
  size_t rows, depth, cols; /* of a whole product */
  bool has_zero_points;     /* of the weights */
} rq_gemm_shape;

/* Tells apart kernels that take the same types but pack them differently. */
typedef enum { RQ_GEMM_PLAIN, RQ_GEMM_PAIRED, RQ_GEMM_EIGHT_DEEP, RQ_GEMM_SIGNS_APART } rq_gemm_variant;

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_dtype input_type, weight_type; /* as staged and as packed */
  rq_gemm_variant variant;
  size_t panels; /* the most that one call takes */
  size_t rate;   /* about how many products it sums per cycle; of int16, in one panel */
  bool (*suits)(const rq_gemm_shape *shape); /* whether it is the best of those left; NULL if always */
  rq_stage_fn *stage_bytes;
  rq_row_terms_fn *row_terms;
  rq_gemm_fn *multiply;
} rq_gemm_kernel;

typedef enum {
  RQ_GEMM_BYTES,       /* 8-bit inputs and weights */
  RQ_GEMM_SMALL_WORDS, /* int16 inputs and weights, such that an input plus a weight fits int16 */
  RQ_GEMM_WORDS,       /* any int16 inputs and weights */
} rq_gemm_operands;

const rq_gemm_kernel *rq_choose_gemm(rq_cpu cpu, rq_gemm_shape shape, rq_gemm_operands operands);

rq_stage_fn rq_widen_scalar, rq_flip_scalar, rq_widen_avx2, rq_flip_avx512;
rq_row_terms_fn rq_pair_terms_avx2, rq_row_sums_avx2, rq_row_sums_avxvnni, rq_row_sums_avx512,
    rq_row_sums_neon;
rq_gemm_fn rq_gemm_int8_avx2, rq_gemm_int8_avxvnni, rq_gemm_int8_avx512, rq_gemm_int8_neon,
    rq_gemm_int8_neon_dot, rq_gemm_int8_neon_i8mm, rq_gemm_paired_avx2, rq_gemm_signs_avx2;
rq_gemm_fn rq_gemm_int16_scalar, rq_gemm_int16_avx2, rq_gemm_int16_avxvnni, rq_gemm_int16_avx512,
    rq_gemm_int16_neon;

/* The last step of the NEON kernels for bytes: adds terms[r] * term_factor[c] to one panel's sums. */
void rq_add_terms_neon(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums);

#endif
