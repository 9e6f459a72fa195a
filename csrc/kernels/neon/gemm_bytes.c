/* The integer GEMM microkernel for bytes, without dot products.
 *
 * One instruction multiplies 8 bytes into words, and another adds those in pairs to the sums. That is as many
 * instructions as on int16, but only half of them need the multiplier, and the weights take half the memory.
 * Adding two products as words first would be quicker, but overflows when all four factors are -128. */
#include "kernels/conv/integer/microkernels.h"

#include "kernels/neon/lanes.h"

enum { WIDTH = 8, TILE_ROWS = 2, DEPTH_GROUP_BYTES = 64 };

void rq_row_sums_neon(const rq_gemm_rows *a, int32_t *terms) {
  static const uint32_t group_numbers[4] = {0, 1, 2, 3};
  const size_t whole = a->run_depth_groups / 4, rest = a->run_depth_groups % 4;
  const int8x16_t rest_mask =
      vreinterpretq_s8_u32(vcltq_u32(vld1q_u32(group_numbers), vdupq_n_u32((uint32_t)rest)));
  for (size_t r = 0; r < a->count; r++) {
    int32x4_t sums = vdupq_n_s32(0);
    for (size_t s = 0; s < a->depth_groups; s += a->run_depth_groups) {
      const int8_t *values = (const int8_t *)a->rows[r] + a->offsets[s];
      for (size_t k = 0; k < whole; k++, values += 16) sums = vpadalq_s16(sums, vpaddlq_s8(vld1q_s8(values)));
      if (rest) sums = vpadalq_s16(sums, vpaddlq_s8(vandq_s8(vld1q_s8(values), rest_mask)));
    }
    terms[r] = vaddvq_s32(sums);
  }
}

/* In unsigned lanes, where wrapping is defined. */
void rq_add_terms_neon(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  const uint32_t *factors = (const uint32_t *)w->start->term_factor;
  uint32_t *next = (uint32_t *)sums;
  for (size_t r = 0; r < a->count; r++)
    for (size_t c = 0; c < RQ_CHANNEL_GROUP; c += 4, next += 4)
      vst1q_u32(next, vmlaq_n_u32(vld1q_u32(next), vld1q_u32(factors + c), (uint32_t)a->terms[r]));
}

RQ_INLINE void add_depth_group(int32x4_t acc[][WIDTH], const char *const *rows, size_t at,
                               const char *weights, size_t height) {
  RQ_UNROLLED
  for (size_t i = 0; i < height; i++) {
    const int8x16_t values = rq_neon_repeat_four(rows[i] + at);
    RQ_UNROLLED
    for (size_t j = 0; j < WIDTH; j += 2) {
      const int8x16_t w = vld1q_s8((const int8_t *)weights + 8 * j);
      acc[i][j] = vpadalq_s16(acc[i][j], vmull_s8(vget_low_s8(w), vget_low_s8(values)));
      acc[i][j + 1] = vpadalq_s16(acc[i][j + 1], vmull_high_s8(w, values));
    }
  }
}

#include "kernels/neon/gemm_tiles.h"

void rq_gemm_int8_neon(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  tiles(*a, *w, sums);
  if (a->terms) rq_add_terms_neon(a, w, sums);
}
