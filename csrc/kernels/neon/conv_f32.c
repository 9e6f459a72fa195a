/* The float32 convolution microkernels on 4 lanes and 32 registers. */
#include <arm_neon.h>
#include <stddef.h>

typedef float32x4_t vector;
enum { LANES = 4, TILE_ROWS = 5, TILE_VECTORS = 4 };

static inline vector splat(float x) { return vdupq_n_f32(x); }
static inline vector multiply_add(vector a, vector b, vector c) { return vfmaq_f32(c, a, b); }
static inline vector add_pairs(vector a, vector b) { return vpaddq_f32(a, b); }
static inline vector clamp(vector x, vector min, vector max) { return vminq_f32(vmaxq_f32(x, min), max); }

static inline vector repeat(const float *from, size_t count) {
  return count == 2 ? vcombine_f32(vld1_f32(from), vld1_f32(from)) : vld1q_f32(from);
}

static inline vector load(const float *from, size_t count) {
  if (count == LANES) return vld1q_f32(from);
  return (vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

static inline void store(float *to, vector x, size_t count) {
  if (count == LANES) {
    vst1q_f32(to, x);
    return;
  }
  to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
}

#include "kernels/conv/float/loops.h"

const rq_float_kernels rq_float_neon = {
    .dense_name = "gemm_f32_neon",
    .winograd_name = "winograd_f32_neon",
    .depthwise_name = "depthwise_f32_neon",
    .lanes = LANES,
    .panel_width = PANEL_WIDTH,
    .multiply = multiply,
    .depthwise = depthwise,
    .to_points = to_points,
    .from_points = from_points,
};
