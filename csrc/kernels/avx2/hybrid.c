/* Dynamic-range quantization, on AVX2.
 *
 * vminps and vmaxps return their second operand if either is NaN; the order of operands below relies on
 * it. */
#include "kernels/hybrid.h"

#include <immintrin.h>

#include "base/dtype.h"
#include "base/numbers.h"

rq_bounds rq_hybrid_range_avx2(size_t count, const float *values) {
  __m256 least = _mm256_setzero_ps(), greatest = least, least_odd = least, greatest_odd = least;
  size_t i = 0;
  for (; i + 16 <= count; i += 16) {
    const __m256 even = _mm256_loadu_ps(values + i), odd = _mm256_loadu_ps(values + i + 8);
    least = _mm256_min_ps(even, least), greatest = _mm256_max_ps(even, greatest);
    least_odd = _mm256_min_ps(odd, least_odd), greatest_odd = _mm256_max_ps(odd, greatest_odd);
  }
  float lows[8], highs[8];
  _mm256_storeu_ps(lows, _mm256_min_ps(least, least_odd));
  _mm256_storeu_ps(highs, _mm256_max_ps(greatest, greatest_odd));
  rq_bounds range = rq_hybrid_range_ref(count - i, values + i);
  for (size_t lane = 0; lane < 8; lane++) {
    range.min = lows[lane] < range.min ? lows[lane] : range.min;
    range.max = highs[lane] > range.max ? highs[lane] : range.max;
  }
  return range;
}

static inline __m256i quantize_eight(const float *values, rq_dynamic_parameters parameters) {
  __m256 steps = _mm256_mul_ps(_mm256_loadu_ps(values), _mm256_set1_ps(parameters.inverse));
  steps = _mm256_max_ps(steps, _mm256_set1_ps((float)(INT8_MIN - parameters.zero_point)));
  steps = _mm256_min_ps(steps, _mm256_set1_ps((float)(INT8_MAX - parameters.zero_point)));
  if (parameters.ties_to_even) return _mm256_cvtps_epi32(steps);
  const __m256 half = _mm256_or_ps(_mm256_and_ps(steps, _mm256_set1_ps(-0.0F)), _mm256_set1_ps(0.5F));
  return _mm256_cvttps_epi32(_mm256_add_ps(steps, half));
}

void rq_hybrid_quantize_avx2(size_t count, const float *values, const rq_dynamic_parameters *parameters,
                             rq_dtype dtype, void *codes) {
  if (count < 16) {
    rq_hybrid_quantize_ref(count, values, parameters, dtype, codes);
    return;
  }
  const rq_dynamic_parameters own = *parameters;
  const __m128i zero = _mm_set1_epi8((char)rq_hybrid_zero(&own, dtype));
  for (size_t next = 0; next < count; next += 16) {
    const size_t i = rq_min_size(next, count - 16); /* the last vector overlaps the one before */
    const __m256i words = _mm256_permute4x64_epi64(
        _mm256_packs_epi32(quantize_eight(values + i, own), quantize_eight(values + i + 8, own)), 0xD8);
    if (dtype == RQ_INT16) {
      _mm256_storeu_si256((__m256i *)((int16_t *)codes + i), words);
      continue;
    }
    const __m256i low = _mm256_and_si256(words, _mm256_set1_epi16(0xff));
    const __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
    _mm_storeu_si128((__m128i *)((int8_t *)codes + i), _mm_add_epi8(bytes, zero));
  }
}

void rq_hybrid_scale_avx2(size_t rows, void *data, const rq_hybrid_scaling *scaling) {
  const size_t channels = scaling->channels, whole = channels / 8 * 8;
  const float *scales = scaling->channel_scales, *bias = scaling->bias;
  const __m256 scale = _mm256_set1_ps(scaling->scale);
  const __m256 min = _mm256_set1_ps(scaling->bounds.min), max = _mm256_set1_ps(scaling->bounds.max);
  const rq_hybrid_scaling tail = rq_scaling_from(*scaling, whole);
  const int32_t *weight_sums = scaling->weight_sums;
  const __m256i zero_point = _mm256_set1_epi32(scaling->zero_point);
  for (float *row = data; rows; rows--, row += channels) {
    for (size_t c = 0; c < whole; c += 8) {
      __m256i sums = _mm256_loadu_si256((const __m256i *)(row + c));
      if (weight_sums)
        sums = _mm256_sub_epi32(
            sums, _mm256_mullo_epi32(zero_point, _mm256_loadu_si256((const __m256i *)(weight_sums + c))));
      __m256 real =
          _mm256_mul_ps(_mm256_cvtepi32_ps(sums), _mm256_mul_ps(scale, _mm256_loadu_ps(scales + c)));
      if (bias) real = _mm256_add_ps(real, _mm256_loadu_ps(bias + c));
      _mm256_storeu_ps(row + c, _mm256_min_ps(max, _mm256_max_ps(min, real)));
    }
    if (tail.channels) rq_hybrid_scale_ref(1, row + whole, &tail);
  }
}
