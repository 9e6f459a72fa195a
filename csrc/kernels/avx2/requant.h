/* Requantization by the methods of kernels/epilogue.h, on 8 lanes. Pass `scaling` as a constant,
 * so that one method is compiled. */
#ifndef RQ_KERNELS_AVX2_REQUANT_H
#define RQ_KERNELS_AVX2_REQUANT_H

#include <immintrin.h>

#include "kernels/epilogue.h"
#include "kernels/inline.h"

/* The split methods need float results rounded down: rq_avx2_scale must run between these two calls. The
 * barriers keep its loads and stores there, and with them its arithmetic. */
static inline unsigned rq_avx2_begin_scaling(rq_scaling scaling) {
  if (scaling != RQ_SCALE_SPLIT && scaling != RQ_SCALE_SPLIT_AWAY) return 0;
  const unsigned saved = _mm_getcsr();
  _mm_setcsr((saved & ~(unsigned)_MM_ROUND_MASK) | _MM_ROUND_DOWN);
  __asm__ volatile("" ::: "memory");
  return saved;
}

static inline void rq_avx2_end_scaling(rq_scaling scaling, unsigned saved) {
  if (scaling != RQ_SCALE_SPLIT && scaling != RQ_SCALE_SPLIT_AWAY) return;
  __asm__ volatile("" ::: "memory");
  _mm_setcsr(saved);
}

static inline __m256i rq_avx2_load(const void *from) { return _mm256_loadu_si256(from); }

RQ_INLINE __m256i rq_avx2_scale_split(const rq_epilogue *epilogue, size_t lane, __m256i sums, bool away) {
  const __m256 x = _mm256_cvtepi32_ps(sums);
  __m256 y = _mm256_load_ps(epilogue->split.offset + lane);
  if (away) y = _mm256_blendv_ps(y, _mm256_load_ps(epilogue->split.negative_offset + lane), x);
  y = _mm256_fmadd_ps(x, _mm256_load_ps(epilogue->split.low + lane), y);
  return _mm256_cvtps_epi32(_mm256_fmadd_ps(x, _mm256_load_ps(epilogue->split.high + lane), y));
}

RQ_INLINE __m256i rq_avx2_scale_fixed(const rq_epilogue *epilogue, size_t lane, __m256i sums, bool away) {
  const __m256i x = _mm256_sllv_epi32(sums, rq_avx2_load(epilogue->fixed.left + lane));
  __m256i even = _mm256_mul_epi32(x, rq_avx2_load(epilogue->fixed.mantissa + lane));
  __m256i odd = _mm256_mul_epi32(_mm256_srli_epi64(x, 32), rq_avx2_load(epilogue->fixed.mantissa + lane + 1));
  even = _mm256_add_epi64(even, rq_avx2_load(epilogue->fixed.offset[0] + lane / 2));
  odd = _mm256_add_epi64(odd, rq_avx2_load(epilogue->fixed.offset[1] + lane / 2));
  if (away) {
    const __m256i signs = _mm256_and_si256(x, rq_avx2_load(epilogue->fixed.away + lane));
    even = _mm256_sub_epi64(even, _mm256_blend_epi32(signs, _mm256_setzero_si256(), 0xaa));
    odd = _mm256_sub_epi64(odd, _mm256_srli_epi64(signs, 32));
  }
  const __m256i high = _mm256_blend_epi32(_mm256_shuffle_epi32(even, 0xf5), odd, 0xaa);
  return _mm256_srav_epi32(high, rq_avx2_load(epilogue->fixed.right + lane));
}

/* The high halves of the mantissas are 0, so one multiply-add of pairs gives each product. */
RQ_INLINE __m256i rq_avx2_scale_narrow(const rq_epilogue *epilogue, size_t lane, __m256i sums) {
  const __m256i halves = _mm256_srav_epi32(sums, rq_avx2_load(epilogue->narrow.right + lane));
  __m256i x = _mm256_srai_epi32(_mm256_add_epi32(halves, _mm256_set1_epi32(1)), 1);
  x = _mm256_min_epi32(_mm256_max_epi32(x, _mm256_set1_epi32(INT16_MIN)), _mm256_set1_epi32(INT16_MAX));
  const __m256i product = _mm256_madd_epi16(x, rq_avx2_load(epilogue->narrow.mantissa + lane));
  return _mm256_srai_epi32(_mm256_add_epi32(product, _mm256_set1_epi32(1 << 14)), 15);
}

/* Counts whole halves toward zero; an odd count then rounds away from it. */
RQ_INLINE __m256i rq_avx2_scale_float64(const rq_epilogue *epilogue, size_t lane, __m256i sums) {
  const double *factors = epilogue->twice_factor64 + lane;
  const __m256d low = _mm256_cvtepi32_pd(_mm256_castsi256_si128(sums));
  const __m256d high = _mm256_cvtepi32_pd(_mm256_extracti128_si256(sums, 1));
  const __m256i halves =
      _mm256_setr_m128i(_mm256_cvttpd_epi32(_mm256_mul_pd(low, _mm256_load_pd(factors))),
                        _mm256_cvttpd_epi32(_mm256_mul_pd(high, _mm256_load_pd(factors + 4))));
  return _mm256_srai_epi32(_mm256_sub_epi32(halves, _mm256_cmpgt_epi32(halves, _mm256_setzero_si256())), 1);
}

/* Rescales the sums of channels `lane` (0 or 8) and up, by any method but RQ_SCALE_ANY. */
RQ_INLINE __m256i rq_avx2_scale(const rq_epilogue *epilogue, size_t lane, __m256i sums, rq_scaling scaling) {
  switch (scaling) {
    case RQ_SCALE_NONE: return sums;
    case RQ_SCALE_SPLIT:
    case RQ_SCALE_SPLIT_AWAY:
      return rq_avx2_scale_split(epilogue, lane, sums, scaling == RQ_SCALE_SPLIT_AWAY);
    case RQ_SCALE_NARROW: return rq_avx2_scale_narrow(epilogue, lane, sums);
    case RQ_SCALE_FLOAT32:
      return _mm256_cvtps_epi32(
          _mm256_mul_ps(_mm256_cvtepi32_ps(sums), _mm256_load_ps(epilogue->factor32 + lane)));
    case RQ_SCALE_FLOAT64: return rq_avx2_scale_float64(epilogue, lane, sums);
    default: return rq_avx2_scale_fixed(epilogue, lane, sums, scaling == RQ_SCALE_TWICE);
  }
}

/* Codes are counted up from the clamp's lower end, which makes int8 and uint8 alike. */
typedef struct {
  __m256i zero_point, span, min;
} rq_avx2_byte_range;

static inline rq_avx2_byte_range rq_avx2_byte_range_of(const rq_epilogue *epilogue) {
  return (rq_avx2_byte_range){_mm256_set1_epi16((int16_t)(epilogue->zero_point - epilogue->min)),
                              _mm256_set1_epi8((char)(epilogue->max - epilogue->min)),
                              _mm256_set1_epi8((char)epilogue->min)};
}

/* 32 rescaled values as 8-bit codes. Each half of the result has that half of a, b, c and d in turn. */
static inline __m256i rq_avx2_to_bytes(__m256i a, __m256i b, __m256i c, __m256i d, rq_avx2_byte_range range) {
  const __m256i bytes = _mm256_packus_epi16(_mm256_adds_epi16(_mm256_packs_epi32(a, b), range.zero_point),
                                            _mm256_adds_epi16(_mm256_packs_epi32(c, d), range.zero_point));
  return _mm256_add_epi8(_mm256_min_epu8(bytes, range.span), range.min);
}

/* Reorders the result of rq_avx2_to_bytes into all of a, then b, c and d. */
static inline __m256i rq_avx2_order_bytes(__m256i bytes) {
  return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/* 8 rescaled values as codes of any width, each in 32 bits. */
static inline __m256i rq_avx2_to_codes(const rq_epilogue *epilogue, __m256i scaled) {
  const __m256i least = _mm256_set1_epi32(epilogue->least), most = _mm256_set1_epi32(epilogue->most);
  return _mm256_add_epi32(_mm256_min_epi32(_mm256_max_epi32(scaled, least), most),
                          _mm256_set1_epi32(epilogue->zero_point));
}

#endif
