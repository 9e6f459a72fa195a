/* The float32 convolution microkernels on the compiler's own vectors, which it maps to whatever the
 * baseline processor has. */
#include <stdint.h>
#include <string.h>

typedef float vector __attribute__((vector_size(16)));
typedef int32_t lane_mask __attribute__((vector_size(16)));
enum { LANES = 4, TILE_ROWS = 4, TILE_VECTORS = 2 };

static inline vector splat(float x) { return (vector){x, x, x, x}; }
static inline vector multiply_add(vector a, vector b, vector c) { return a * b + c; }

static inline vector repeat(const float *from, size_t count) {
  return (vector){from[0], from[1], from[count - 2], from[count - 1]};
}

static inline vector add_pairs(vector a, vector b) {
  return (vector){a[0], a[2], b[0], b[2]} + (vector){a[1], a[3], b[1], b[3]};
}

static inline vector choose(lane_mask first, vector a, vector b) {
  return (vector)((first & (lane_mask)a) | (~first & (lane_mask)b));
}

static inline vector clamp(vector x, vector min, vector max) {
  return choose(x < min, min, choose(x > max, max, x));
}

static inline vector load(const float *from, size_t count) {
  vector x = {0};
  memcpy(&x, from, count * sizeof(float));
  return x;
}

static inline void store(float *to, vector x, size_t count) { memcpy(to, &x, count * sizeof(float)); }

#include "kernels/conv/float/loops.h"

const rq_float_kernels rq_float_scalar = {
    .dense_name = "gemm_f32_scalar",
    .winograd_name = "winograd_f32_scalar",
    .depthwise_name = "depthwise_f32_scalar",
    .lanes = LANES,
    .panel_width = PANEL_WIDTH,
    .multiply = multiply,
    .depthwise = depthwise,
    .to_points = to_points,
    .from_points = from_points,
};
