/* The integer GEMM microkernel for bytes, on the dot-product instruction. */
#include "kernels/conv/integer/microkernels.h"

#include <arm_neon.h>

#include "kernels/inline.h"

enum { WIDTH = 4, TILE_ROWS = 6, DEPTH_GROUP_BYTES = 64 };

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

void rq_gemm_int8_neon_dot(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  tiles(*a, *w, sums);
  if (a->terms) rq_add_terms_neon(a, w, sums);
}
