/* Bilinear interpolation, on AVX2.
 *
 * First weighs the two input rows into scratch, then mixes columns from there, eight channels at a time. A
 * pixel's last vector spills into the next pixel, which overwrites it. */
#include "kernels/bilinear.h"

#include <string.h>

#include "kernels/avx2/lanes.h"
#include "kernels/contract.h"
#include "kernels/ref/bilinear.h"

/* Floats keep the rows apart, one after the other, because the order of their sum is fixed. */
RQ_INLINE void weigh_rows(rq_bilinear_method method, rq_dtype dtype, size_t count, rq_tap row,
                          const void *top, const void *bottom, void *restrict scratch) {
  const int32_t whole = 1 << rq_weight_bits(method);
  for (size_t i = 0; i < count; i++) {
    if (method == RQ_BILINEAR_FLOAT) {
      ((float *)scratch)[i] = rq_load_value(dtype, top, i) * (1 - row.fraction);
      ((float *)scratch)[count + i] = rq_load_value(dtype, bottom, i) * row.fraction;
    } else {
      ((int32_t *)scratch)[i] = (int32_t)rq_load_int(dtype, top, i) * (whole - row.weight) +
                                (int32_t)rq_load_int(dtype, bottom, i) * row.weight;
    }
  }
  memset((int32_t *)scratch + (method == RQ_BILINEAR_FLOAT ? 2 * count : count), 0, sizeof(__m256i));
}

RQ_INLINE __m256i mix_floats(rq_dtype dtype, const float *left, const float *right, size_t below,
                             float fraction) {
  const __m256 of_right = _mm256_set1_ps(fraction), of_left = _mm256_set1_ps(1 - fraction);
  __m256 sum = _mm256_mul_ps(_mm256_loadu_ps(left), of_left);
  sum = _mm256_add_ps(sum, _mm256_mul_ps(_mm256_loadu_ps(left + below), of_left));
  sum = _mm256_add_ps(sum, _mm256_mul_ps(_mm256_loadu_ps(right), of_right));
  sum = _mm256_add_ps(sum, _mm256_mul_ps(_mm256_loadu_ps(right + below), of_right));
  if (dtype == RQ_FLOAT32) return _mm256_castps_si256(sum);
  return _mm256_cvttps_epi32(_mm256_add_ps(sum, _mm256_set1_ps(0.5F)));
}

RQ_INLINE __m256i mix_bytes(rq_bilinear_method method, __m256i left, __m256i rise, __m256i weight) {
  const int bits = rq_weight_bits(method);
  __m256i sum = _mm256_add_epi32(_mm256_slli_epi32(left, bits), _mm256_mullo_epi32(rise, weight));
  if (method == RQ_BILINEAR_Q10) sum = _mm256_add_epi32(sum, _mm256_srai_epi32(sum, 31));
  return _mm256_srai_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(1 << (2 * bits - 1))), 2 * bits);
}

/* The sum has 36 bits, so it is kept as 1024 * upper + lower. */
static inline __m256i mix_int16(__m256i left, __m256i rise, __m256i weight) {
  const __m256i upper = _mm256_add_epi32(left, _mm256_mullo_epi32(_mm256_srai_epi32(rise, 10), weight));
  const __m256i lower = _mm256_madd_epi16(_mm256_and_si256(rise, _mm256_set1_epi32(1023)), weight);
  const __m256i negative = _mm256_srai_epi32(_mm256_add_epi32(upper, _mm256_srai_epi32(lower, 10)), 31);
  const __m256i carry = _mm256_srai_epi32(_mm256_add_epi32(lower, negative), 10);
  return _mm256_srai_epi32(_mm256_add_epi32(_mm256_add_epi32(upper, carry), _mm256_set1_epi32(512)), 10);
}

RQ_INLINE __m256i mix(rq_bilinear_method method, rq_dtype dtype, const void *left, const void *right,
                      size_t below, rq_tap col) {
  if (method == RQ_BILINEAR_FLOAT) return mix_floats(dtype, left, right, below, col.fraction);
  const __m256i start = _mm256_loadu_si256(left), rise = _mm256_sub_epi32(_mm256_loadu_si256(right), start);
  const __m256i weight = _mm256_set1_epi32(col.weight);
  return dtype == RQ_INT16 ? mix_int16(start, rise, weight) : mix_bytes(method, start, rise, weight);
}

RQ_INLINE void resize_row(rq_bilinear_method method, rq_dtype dtype, rq_bilinear bilinear, rq_tap row,
                          const void *top, const void *bottom, void *out, int32_t *scratch) {
  const size_t channels = bilinear.channels, in_count = bilinear.in_width * channels;
  const size_t out_count = bilinear.out_width * channels;
  weigh_rows(method, dtype, in_count, row, top, bottom, scratch);
  for (size_t x = 0; x < bilinear.out_width; x++) {
    const rq_tap col = bilinear.cols[x];
    const int32_t *left = scratch + (size_t)col.low * channels,
                  *right = scratch + (size_t)col.high * channels;
    for (size_t channel = 0; channel < channels; channel += 8) {
      const __m256i values = mix(method, dtype, left + channel, right + channel, in_count, col);
      const size_t i = x * channels + channel;
      if (__builtin_expect(i + 8 <= out_count, 1))
        rq_avx2_narrow(dtype, rq_place_at(dtype, out, i), values);
      else
        rq_avx2_narrow_some(dtype, rq_place_at(dtype, out, i), values, out_count - i);
    }
  }
}

void rq_bilinear_avx2(const rq_bilinear *bilinear, rq_tap row, const void *top, const void *bottom, void *out,
                      void *scratch) {
  assert(rq_is_aligned(scratch));
  if (bilinear->dtype == RQ_FLOAT32)
    resize_row(RQ_BILINEAR_FLOAT, RQ_FLOAT32, *bilinear, row, top, bottom, out, scratch);
  else if (bilinear->dtype == RQ_INT16)
    resize_row(RQ_BILINEAR_Q10, RQ_INT16, *bilinear, row, top, bottom, out, scratch);
  else if (bilinear->method == RQ_BILINEAR_Q10)
    resize_row(RQ_BILINEAR_Q10, RQ_INT8, *bilinear, row, top, bottom, out, scratch);
  else if (bilinear->method == RQ_BILINEAR_FLOAT)
    resize_row(RQ_BILINEAR_FLOAT, RQ_UINT8, *bilinear, row, top, bottom, out, scratch);
  else if (bilinear->method == RQ_BILINEAR_BY_CORNER)
    rq_interpolate_row(RQ_BILINEAR_BY_CORNER, RQ_UINT8, bilinear, row, top, bottom, out);
  else if (bilinear->method == RQ_BILINEAR_FUSED)
    rq_interpolate_row(RQ_BILINEAR_FUSED, RQ_UINT8, bilinear, row, top, bottom, out);
  else if (bilinear->dtype == RQ_INT8)
    resize_row(RQ_BILINEAR_Q11, RQ_INT8, *bilinear, row, top, bottom, out, scratch);
  else
    resize_row(RQ_BILINEAR_Q11, RQ_UINT8, *bilinear, row, top, bottom, out, scratch);
}
