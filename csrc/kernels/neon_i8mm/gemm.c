/* The integer GEMM microkernel for bytes, on the matrix-multiply instruction (i8mm).
 *
 * smmla multiplies 8 values of two rows by those of two channels: twice the products of sdot. Its four lanes
 * are the first row's two sums and then the second's. */
#include "kernels/conv/integer/microkernels.h"

#include <arm_neon.h>

#include "kernels/inline.h"

enum { ROW_PAIRS = 2, TILE_ROWS = 2 * ROW_PAIRS, CHANNEL_PAIRS = RQ_CHANNEL_GROUP / 2 };

/* Row 0 or 1 of two vectors that hold neighbouring pairs of channels. */
RQ_INLINE int32x4_t four_channels(const int32x4_t *acc, size_t row) {
  const int64x2_t first = vreinterpretq_s64_s32(acc[0]), last = vreinterpretq_s64_s32(acc[1]);
  return vreinterpretq_s32_s64(row ? vzip2q_s64(first, last) : vzip1q_s64(first, last));
}

/* `height` rows from row `r` on. A lone row is paired with itself. */
RQ_INLINE void tile(const rq_gemm_rows *a, const rq_gemm_panels *w, size_t r, int32_t *sums, size_t height) {
  const size_t pairs = rq_divide_up(height, 2);
  const int8_t *rows[TILE_ROWS], *weights = (const int8_t *)w->weights;
  int32x4_t acc[ROW_PAIRS][CHANNEL_PAIRS];
  for (size_t i = 0; i < 2 * pairs; i++) rows[i] = (const int8_t *)a->rows[r + i % height];
  RQ_UNROLLED
  for (size_t j = 0; j < CHANNEL_PAIRS; j++) {
    const int32x2_t bias = vld1_s32(w->start->bias + 2 * j);
    for (size_t i = 0; i < pairs; i++) acc[i][j] = vcombine_s32(bias, bias);
  }
  const uint32_t *offset = a->offsets, *end = offset + a->depth_groups;
  do {
    RQ_UNROLLED
    for (size_t i = 0; i < pairs; i++) {
      const int8x16_t values =
          vcombine_s8(vld1_s8(rows[2 * i] + *offset), vld1_s8(rows[2 * i + 1] + *offset));
      RQ_UNROLLED
      for (size_t j = 0; j < CHANNEL_PAIRS; j++)
        acc[i][j] = vmmlaq_s32(acc[i][j], values, vld1q_s8(weights + 16 * j));
    }
    weights += 2 * RQ_DEPTH_GROUP * RQ_CHANNEL_GROUP;
  } while ((offset += 2) < end);
  RQ_UNROLLED
  for (size_t i = 0; i < height; i++)
    for (size_t j = 0; j < CHANNEL_PAIRS; j += 2)
      vst1q_s32(sums + (r + i) * RQ_CHANNEL_GROUP + 2 * j, four_channels(acc[i / 2] + j, i % 2));
}

void rq_gemm_int8_neon_i8mm(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  assert(a->run_depth_groups % 2 == 0);
  size_t r = 0;
  for (; r + TILE_ROWS <= a->count; r += TILE_ROWS) tile(a, w, r, sums, TILE_ROWS);
  if (a->count & 2) tile(a, w, r, sums, 2);
  if (a->count & 1) tile(a, w, a->count - 1, sums, 1);
  if (a->terms) rq_add_terms_neon(a, w, sums);
}
