/* Bilinear interpolation, on AVX2.
 *
 * First weighs the two input rows into scratch, then mixes columns from there, eight channels at a time. A
 * pixel's last vector spills into the next pixel, which overwrites it. Pixels of one or two channels, as in a
 * mask, share a vector. */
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

/* Eight values from one side of their outputs. Only floats have a `bottom`. */
typedef struct {
  __m256i top, bottom;
} side;

RQ_INLINE __m256i mix_floats(rq_dtype dtype, side left, side right, __m256 of_right) {
  const __m256 of_left = _mm256_sub_ps(_mm256_set1_ps(1), of_right);
  __m256 sum = _mm256_mul_ps(_mm256_castsi256_ps(left.top), of_left);
  sum = _mm256_add_ps(sum, _mm256_mul_ps(_mm256_castsi256_ps(left.bottom), of_left));
  sum = _mm256_add_ps(sum, _mm256_mul_ps(_mm256_castsi256_ps(right.top), of_right));
  sum = _mm256_add_ps(sum, _mm256_mul_ps(_mm256_castsi256_ps(right.bottom), of_right));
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

/* `weight` holds the bits of the taps' weights or fractions. */
RQ_INLINE __m256i mix(rq_bilinear_method method, rq_dtype dtype, side left, side right, __m256i weight) {
  if (method == RQ_BILINEAR_FLOAT) return mix_floats(dtype, left, right, _mm256_castsi256_ps(weight));
  const __m256i rise = _mm256_sub_epi32(right.top, left.top);
  return dtype == RQ_INT16 ? mix_int16(left.top, rise, weight) : mix_bytes(method, left.top, rise, weight);
}

RQ_INLINE side side_at(const int32_t *top, size_t below) {
  return (side){rq_avx2_widen(RQ_INT32, top), rq_avx2_widen(RQ_INT32, top + below)};
}

RQ_INLINE __m256i lanes_of(const int32_t v[8]) {
  return _mm256_setr_epi32(v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]);
}

/* The low or high pixels of the 8 / channels taps at `cols`. */
RQ_INLINE side side_of_taps(size_t channels, const rq_tap *cols, bool high, const int32_t *scratch,
                            size_t below) {
  int32_t top[8], bottom[8];
  for (size_t i = 0; i < 8; i++) {
    const size_t at =
        (size_t)(high ? cols[i / channels].high : cols[i / channels].low) * channels + i % channels;
    memcpy(top + i, scratch + at, sizeof *top);
    memcpy(bottom + i, scratch + at + below, sizeof *bottom);
  }
  return (side){lanes_of(top), lanes_of(bottom)};
}

/* Returns how many pixels it has written, which fill whole vectors. */
RQ_INLINE size_t mix_narrow(rq_bilinear_method method, rq_dtype dtype, size_t channels, rq_bilinear bilinear,
                            const int32_t *scratch, size_t below, void *out) {
  size_t x = 0;
  for (; x + 8 / channels <= bilinear.out_width; x += 8 / channels) {
    const rq_tap *cols = bilinear.cols + x;
    int32_t weights[8];
    for (size_t i = 0; i < 8; i++) weights[i] = cols[i / channels].weight;
    rq_avx2_narrow(dtype, rq_place_at(dtype, out, x * channels),
                   mix(method, dtype, side_of_taps(channels, cols, false, scratch, below),
                       side_of_taps(channels, cols, true, scratch, below), lanes_of(weights)));
  }
  return x;
}

RQ_INLINE void resize_row(rq_bilinear_method method, rq_dtype dtype, rq_bilinear bilinear, rq_tap row,
                          const void *top, const void *bottom, void *out, int32_t *scratch) {
  const size_t channels = bilinear.channels, in_count = bilinear.in_width * channels;
  const size_t out_count = bilinear.out_width * channels;
  weigh_rows(method, dtype, in_count, row, top, bottom, scratch);
  const size_t below = method == RQ_BILINEAR_FLOAT ? in_count : 0;
  size_t x = channels == 1   ? mix_narrow(method, dtype, 1, bilinear, scratch, below, out)
             : channels == 2 ? mix_narrow(method, dtype, 2, bilinear, scratch, below, out)
                             : 0;
  for (; x < bilinear.out_width; x++) {
    const rq_tap col = bilinear.cols[x];
    const int32_t *left = scratch + (size_t)col.low * channels,
                  *right = scratch + (size_t)col.high * channels;
    for (size_t channel = 0; channel < channels; channel += 8) {
      const __m256i values = mix(method, dtype, side_at(left + channel, below),
                                 side_at(right + channel, below), _mm256_set1_epi32(col.weight));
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
