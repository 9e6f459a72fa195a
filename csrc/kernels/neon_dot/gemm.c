/* The integer GEMM microkernel for bytes, on the dot-product instruction. */
#include "kernels/conv/integer/microkernels.h"

#include <arm_neon.h>

#include "kernels/inline.h"

enum { WIDTH = 4, TILE_ROWS = 6, DEPTH_GROUP_BYTES = 64 };

void rq_row_sums_neon(const rq_gemm_rows *a, int32_t *terms) {
  static const uint32_t group_numbers[4] = {0, 1, 2, 3};
  const size_t whole = a->run_depth_groups / 4, rest = a->run_depth_groups % 4;
  const int8x16_t ones = vdupq_n_s8(1);
  const int8x16_t rest_ones =
      vandq_s8(ones, vreinterpretq_s8_u32(vcltq_u32(vld1q_u32(group_numbers), vdupq_n_u32((uint32_t)rest))));
  for (size_t r = 0; r < a->count; r++) {
    int32x4_t sums = vdupq_n_s32(0);
    for (size_t s = 0; s < a->depth_groups; s += a->run_depth_groups) {
      const int8_t *values = (const int8_t *)a->rows[r] + a->offsets[s];
      for (size_t k = 0; k < whole; k++, values += 16) sums = vdotq_s32(sums, vld1q_s8(values), ones);
      if (rest) sums = vdotq_s32(sums, vld1q_s8(values), rest_ones);
    }
    terms[r] = vaddvq_s32(sums);
  }
}

/* Loads 8 bytes of each row, which the slack after a run allows, and uses 4. */
RQ_INLINE void add_depth_group(int32x4_t acc[][WIDTH], const char *const *rows, size_t at,
                               const char *weights, size_t height) {
  int8x16_t w[WIDTH];
  for (size_t j = 0; j < WIDTH; j++) w[j] = vld1q_s8((const int8_t *)weights + 16 * j);
  RQ_UNROLLED
  for (size_t i = 0; i < height; i++) {
    const int8x8_t values = vld1_s8((const int8_t *)rows[i] + at);
    for (size_t j = 0; j < WIDTH; j++) acc[i][j] = vdotq_lane_s32(acc[i][j], w[j], values, 0);
  }
}

#include "kernels/neon/gemm_tiles.h"

/* In unsigned lanes, where wrapping is defined. */
RQ_INLINE int32x4_t add_term(int32x4_t sums, const int32_t *factors, int32_t term) {
  return vreinterpretq_s32_u32(
      vmlaq_n_u32(vreinterpretq_u32_s32(sums), vld1q_u32((const uint32_t *)factors), (uint32_t)term));
}

void rq_gemm_int8_neon(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  tiles(*a, *w, sums);
  for (size_t r = 0; a->terms && r < a->count; r++)
    for (size_t c = 0; c < RQ_CHANNEL_GROUP; c += 4, sums += 4)
      vst1q_s32(sums, add_term(vld1q_s32(sums), w->start->term_factor + c, a->terms[r]));
}
