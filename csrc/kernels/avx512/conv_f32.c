/* The float32 convolution microkernels on 16 lanes. */
#include <immintrin.h>
#include <stdint.h>

typedef __m512 vector;
enum { LANES = 16, TILE_ROWS = 8, TILE_VECTORS = 2 };

static inline vector splat(float x) { return _mm512_set1_ps(x); }
static inline vector multiply_add(vector a, vector b, vector c) { return _mm512_fmadd_ps(a, b, c); }

static inline vector repeat(const float *from, size_t count) {
  if (count == 2) return _mm512_castsi512_ps(_mm512_broadcastq_epi64(_mm_loadu_si64(from)));
  return _mm512_broadcast_f32x4(_mm_loadu_ps(from));
}

static inline vector add_pairs(vector a, vector b) {
  const __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  const __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
  return _mm512_add_ps(_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b));
}

/* Both instructions give their second operand if it is NaN. */
static inline vector clamp(vector x, vector min, vector max) {
  return _mm512_min_ps(max, _mm512_max_ps(min, x));
}

static inline vector load(const float *from, size_t count) {
  return count == LANES ? _mm512_loadu_ps(from) : _mm512_maskz_loadu_ps((1U << count) - 1, from);
}

static inline void store(float *to, vector x, size_t count) {
  if (count == LANES)
    _mm512_storeu_ps(to, x);
  else
    _mm512_mask_storeu_ps(to, (1U << count) - 1, x);
}

static inline vector widen(const int8_t *from) {
  return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from)));
}

#include "kernels/conv/float/loops.h"
#include "kernels/conv/float/weight_only_loop.h"

const rq_float_kernels rq_float_avx512 = {
    .dense_name = "gemm_f32_avx512",
    .winograd_name = "winograd_f32_avx512",
    .depthwise_name = "depthwise_f32_avx512",
    .weight_only_name = "weight_only_avx512",
    .lanes = LANES,
    .panel_width = PANEL_WIDTH,
    .multiply = multiply,
    .multiply_by_codes = multiply_by_codes,
    .depthwise = depthwise,
    .to_points = to_points,
    .from_points = from_points,
};
