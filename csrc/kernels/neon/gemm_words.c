/* The integer GEMM microkernel for words, on widening multiplies. */
#include "kernels/conv/integer/microkernels.h"

#include <arm_neon.h>

#include "kernels/inline.h"

enum { WIDTH = 4, TILE_ROWS = 4, DEPTH_GROUP_BYTES = 128 };

RQ_INLINE void add_eight_words(int32x4_t acc[2], int16x4_t values, int16x8x2_t first, int16x8x2_t last) {
  acc[0] = vmlal_lane_s16(acc[0], vget_low_s16(first.val[0]), values, 0);
  acc[1] = vmlal_high_lane_s16(acc[1], first.val[0], values, 0);
  acc[0] = vmlal_lane_s16(acc[0], vget_low_s16(first.val[1]), values, 1);
  acc[1] = vmlal_high_lane_s16(acc[1], first.val[1], values, 1);
  acc[0] = vmlal_lane_s16(acc[0], vget_low_s16(last.val[0]), values, 2);
  acc[1] = vmlal_high_lane_s16(acc[1], last.val[0], values, 2);
  acc[0] = vmlal_lane_s16(acc[0], vget_low_s16(last.val[1]), values, 3);
  acc[1] = vmlal_high_lane_s16(acc[1], last.val[1], values, 3);
}

RQ_INLINE void add_depth_group(int32x4_t acc[][WIDTH], const char *const *rows, size_t at,
                               const char *weights, size_t height) {
  RQ_UNROLLED
  for (size_t half = 0; half < 2; half++) {
    const int16_t *pairs = (const int16_t *)weights + RQ_CHANNEL_GROUP * half;
    const int16x8x2_t first = vld2q_s16(pairs), last = vld2q_s16(pairs + 2 * RQ_CHANNEL_GROUP);
    RQ_UNROLLED
    for (size_t i = 0; i < height; i++)
      add_eight_words(acc[i] + 2 * half, vld1_s16((const int16_t *)(rows[i] + at)), first, last);
  }
}

#include "kernels/neon/gemm_tiles.h"

void rq_gemm_int16_neon(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  tiles(*a, *w, sums);
}
