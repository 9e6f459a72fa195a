/* Softmax, on AVX2.
 *
 * A row's last vector overlaps the one before it; rows shorter than a vector go to the portable kernels. */
#include "kernels/softmax.h"

#include <float.h>

#include "base/status.h"
#include "kernels/avx2/lanes.h"
#include "kernels/contract.h"

/* This many weights of at most 2^19 are added in 32 bits before the sum is widened. */
enum { SAFE_RUN = 1 << 11 };

RQ_INLINE __m256i apply_fraction(rq_fraction fraction, __m256i x) {
  const __m256i factor = _mm256_set1_epi32((int32_t)fraction.factor),
                shift = _mm256_set1_epi64x(fraction.shift);
  const __m256i offset = _mm256_set1_epi64x((int64_t)fraction.offset);
  const __m256i even = _mm256_add_epi64(_mm256_mul_epu32(x, factor), offset);
  const __m256i odd = _mm256_add_epi64(_mm256_mul_epu32(_mm256_shuffle_epi32(x, 0xf5), factor), offset);
  return _mm256_blend_epi32(_mm256_srlv_epi64(even, shift),
                            _mm256_shuffle_epi32(_mm256_srlv_epi64(odd, shift), 0xa0), 0xaa);
}

RQ_INLINE void normalize(rq_fraction fraction, size_t length, const int32_t *weights, int32_t zero_point,
                         rq_dtype dtype, void *out) {
  for (size_t next = 0; next < length; next += 8) {
    const size_t i = rq_min_size(next, length - 8);
    const __m256i steps = apply_fraction(fraction, rq_avx2_widen(RQ_INT32, weights + i));
    rq_avx2_narrow(dtype, rq_place_at(dtype, out, i), _mm256_add_epi32(steps, _mm256_set1_epi32(zero_point)));
  }
}

void rq_normalize_avx2(rq_fraction fraction, size_t length, const int32_t *weights, int32_t zero_point,
                       rq_dtype dtype, void *out) {
  if (length < 8)
    rq_normalize_scalar(fraction, length, weights, zero_point, dtype, out);
  else if (dtype == RQ_INT8)
    normalize(fraction, length, weights, zero_point, RQ_INT8, out);
  else if (dtype == RQ_UINT8)
    normalize(fraction, length, weights, zero_point, RQ_UINT8, out);
  else
    normalize(fraction, length, weights, zero_point, RQ_INT16, out);
}

/* rq_look_up16 of codes counted up from the least. One 32-bit load fetches both ends of a span. */
static __m256i interpolate(const rq_table16 *table, __m256i position) {
  const __m256i ends = _mm256_i32gather_epi32((const int *)table->at, _mm256_srli_epi32(position, 7), 2);
  const __m256i along = _mm256_and_si256(position, _mm256_set1_epi32(127));
  const __m256i mix =
      _mm256_or_si256(_mm256_slli_epi32(along, 16), _mm256_sub_epi32(_mm256_set1_epi32(128), along));
  return _mm256_srai_epi32(_mm256_add_epi32(_mm256_madd_epi16(ends, mix), _mm256_set1_epi32(64)), 7);
}

/* The weights of eight codes. `table` is an rq_table16, reached by `to_table`, or the weights of bytes. Those
 * take scalar loads: a gather is no faster on many processors, and much slower on some. */
RQ_INLINE __m256i weights_of(rq_dtype dtype, const void *table, rq_fraction to_table, int32_t top,
                             const void *in) {
  if (dtype == RQ_INT16) {
    const __m256i last = _mm256_set1_epi32(UINT16_MAX);
    const __m256i steps =
        apply_fraction(to_table, _mm256_sub_epi32(_mm256_set1_epi32(top), rq_avx2_widen(dtype, in)));
    return interpolate(table, _mm256_sub_epi32(last, _mm256_min_epu32(steps, last)));
  }
  int32_t w[8];
  for (size_t i = 0; i < 8; i++) w[i] = ((const int32_t *)table)[top - rq_load_int(dtype, in, i)];
  return _mm256_setr_epi32(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]);
}

/* Stores eight weights, and returns them as they count in the sum. */
RQ_INLINE __m256i keep(rq_dtype dtype, __m256i weights, int32_t *to) {
  const int shift = dtype == RQ_INT16 ? 0 : RQ_WEIGHT_SHIFT;
  rq_avx2_narrow(RQ_INT32, to, weights);
  return _mm256_srli_epi32(_mm256_add_epi32(weights, _mm256_set1_epi32(1 << shift >> 1)), shift);
}

RQ_INLINE rq_code_totals weigh(rq_dtype dtype, const void *table, rq_fraction to_table, size_t length,
                               const void *in, int32_t *weights) {
  const int32_t top = rq_avx2_greatest_code(dtype, length, in);
  const size_t whole = (length - 1) / 8 * 8;
  const __m256i last = weights_of(dtype, table, to_table, top, rq_value_at(dtype, in, length - 8));
  __m256i run =
      _mm256_andnot_si256(rq_avx2_first_lanes(whole + 8 - length), keep(dtype, last, weights + length - 8));
  uint64_t sum = 0;
  size_t i = 0;
  do {
    for (const size_t end = rq_min_size(whole, i + SAFE_RUN); i < end; i += 8) {
      const __m256i found = weights_of(dtype, table, to_table, top, rq_value_at(dtype, in, i));
      run = _mm256_add_epi32(run, keep(dtype, found, weights + i));
    }
    sum += (uint32_t)_mm256_cvtsi256_si32(rq_avx2_add_across(RQ_INT32, run));
    run = _mm256_setzero_si256();
  } while (i < whole);
  return (rq_code_totals){top, sum};
}

rq_code_totals rq_weigh8_avx2(const rq_softmax8 *softmax, size_t length, rq_dtype dtype, const void *in,
                              int32_t *weights) {
  assert(length >= 1 && rq_is_aligned(weights));
  if (length < 8) return rq_weigh8_scalar(softmax, length, dtype, in, weights);
  return dtype == RQ_INT8 ? weigh(RQ_INT8, softmax->weights, (rq_fraction){0}, length, in, weights)
                          : weigh(RQ_UINT8, softmax->weights, (rq_fraction){0}, length, in, weights);
}

rq_code_totals rq_weigh16_avx2(const rq_softmax16 *softmax, size_t length, const int16_t *in,
                               int32_t *weights) {
  assert(length >= 1 && rq_is_aligned(weights));
  if (length < 8 || softmax->to_table.exponent > 15) return rq_weigh16_scalar(softmax, length, in, weights);
  return weigh(RQ_INT16, &softmax->exp, rq_steps_to_table(softmax), length, in, weights);
}

/* 2^x for x <= 0, within 2e-7. From -127 down it is 0, and NaN stays NaN. */
static inline __m256 power_of_two(__m256 x) {
  static const float fit[] = {0.00132647269F, 0.00967151266F, 0.0555073374F,
                              0.240222421F,   0.693146978F,   1}; /* minimax over [-1/2, 1/2] */
  const __m256 rounder = _mm256_set1_ps(0x1.8p23F + 127); /* leaves the biased exponent in a sum's low bits */
  x = _mm256_max_ps(_mm256_set1_ps(-127), x);
  const __m256 whole = _mm256_add_ps(x, rounder), fraction = _mm256_sub_ps(x, _mm256_sub_ps(whole, rounder));
  __m256 result = _mm256_set1_ps(fit[0]);
  for (size_t i = 1; i < RQ_COUNT_OF(fit); i++)
    result = _mm256_fmadd_ps(result, fraction, _mm256_set1_ps(fit[i]));
  return _mm256_mul_ps(result, _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(whole), 23)));
}

/* Has an exponential of its own, which saves two passes over the row. */
rq_float_totals rq_softmax_f32_avx2(rq_math_fn *math, float beta, size_t length, const float *in, float *out,
                                    float *weights) {
  assert(length >= 1 && rq_is_aligned(weights));
  if (length < 8 || !(beta >= 0 && beta < FLT_MAX / 2))
    return rq_softmax_f32_ref(math, beta, length, in, out, weights);
  const __m256i lowest = _mm256_castps_si256(_mm256_set1_ps(-FLT_MAX));
  const __m256 top = _mm256_castsi256_ps(rq_avx2_greatest(RQ_FLOAT32, length, in, lowest));
  const __m256 slope = _mm256_set1_ps(beta * 1.44269504F);
  const size_t whole = (length - 1) / 8 * 8;
  const __m256 last =
      power_of_two(_mm256_mul_ps(_mm256_sub_ps(_mm256_loadu_ps(in + length - 8), top), slope));
  __m256 sum = _mm256_andnot_ps(_mm256_castsi256_ps(rq_avx2_first_lanes(whole + 8 - length)), last);
#pragma GCC unroll 2
  for (size_t i = 0; i < whole; i += 8) {
    const __m256 weight = power_of_two(_mm256_mul_ps(_mm256_sub_ps(_mm256_loadu_ps(in + i), top), slope));
    _mm256_store_ps(weights + i, weight);
    sum = _mm256_add_ps(sum, weight);
  }
  sum = _mm256_castsi256_ps(rq_avx2_add_across(RQ_FLOAT32, _mm256_castps_si256(sum)));
  const rq_float_totals totals = {_mm256_cvtss_f32(top), _mm256_cvtss_f32(sum)};
  if (!out) return totals;
  const __m256 reciprocal = _mm256_div_ps(_mm256_set1_ps(1), sum);
  for (size_t i = 0; i < whole; i += 8)
    _mm256_storeu_ps(out + i, _mm256_mul_ps(_mm256_load_ps(weights + i), reciprocal));
  _mm256_storeu_ps(out + length - 8, _mm256_mul_ps(last, reciprocal));
  return totals;
}
