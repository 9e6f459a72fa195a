/* The float32 convolution microkernels on 8 lanes. Twelve sums, two vectors of weights and an input fill
 * the registers. */
#include <immintrin.h>
#include <stdint.h>

typedef __m256 vector;
enum { LANES = 8, TILE_ROWS = 6, TILE_VECTORS = 2 };

static inline vector splat(float x) { return _mm256_set1_ps(x); }
static inline vector multiply_add(vector a, vector b, vector c) { return _mm256_fmadd_ps(a, b, c); }

static inline vector repeat(const float *from, size_t count) {
  if (count == 2) return _mm256_castsi256_ps(_mm256_broadcastq_epi64(_mm_loadu_si64(from)));
  return _mm256_castsi256_ps(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)from)));
}

static inline vector add_pairs(vector a, vector b) {
  const vector sums = _mm256_add_ps(_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xdd));
  return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(sums), 0xd8));
}

/* Both instructions give their second operand if it is NaN. */
static inline vector clamp(vector x, vector min, vector max) {
  return _mm256_min_ps(max, _mm256_max_ps(min, x));
}

/* Masked moves are avoided: AMD's stores are slow, and emulators let the loads fault. */
static inline __m128 load_half(const float *from, size_t count) {
  if (count == 4) return _mm_loadu_ps(from);
  return _mm_setr_ps(from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0);
}

static inline vector load(const float *from, size_t count) {
  if (count == LANES) return _mm256_loadu_ps(from);
  if (count <= 4) return _mm256_zextps128_ps256(load_half(from, count));
  return _mm256_setr_m128(_mm_loadu_ps(from), load_half(from + 4, count - 4));
}

static inline void store(float *to, vector x, size_t count) {
  if (count == LANES) {
    _mm256_storeu_ps(to, x);
    return;
  }
  __m128 rest = _mm256_castps256_ps128(x);
  if (count & 4) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(x, 1);
  }
  if (count & 2) {
    _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if (count & 1) _mm_store_ss(to + count - 1, rest);
}

static inline vector widen(const int8_t *from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadu_si64(from)));
}

#include "kernels/conv/float/loops.h"
#include "kernels/conv/float/weight_only_loop.h"

const rq_float_kernels rq_float_avx2 = {
    .dense_name = "gemm_f32_avx2",
    .winograd_name = "winograd_f32_avx2",
    .depthwise_name = "depthwise_f32_avx2",
    .weight_only_name = "weight_only_avx2",
    .lanes = LANES,
    .panel_width = PANEL_WIDTH,
    .multiply = multiply,
    .multiply_by_codes = multiply_by_codes,
    .depthwise = depthwise,
    .to_points = to_points,
    .from_points = from_points,
};
