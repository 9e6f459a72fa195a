/* Requantization by the methods of kernels/epilogue.h, on 16 lanes. Pass `scaling` as a constant,
 * so that one method is compiled. */
#ifndef RQ_KERNELS_AVX512_REQUANT_H
#define RQ_KERNELS_AVX512_REQUANT_H

#include <immintrin.h>

#include "kernels/epilogue.h"
#include "kernels/inline.h"

enum { RQ_DOWNWARD = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC };

RQ_INLINE __m512i rq_avx512_scale_split(const rq_epilogue *epilogue, __m512i sums, bool away) {
  const __m512 x = _mm512_cvt_roundepi32_ps(sums, RQ_DOWNWARD);
  __m512 y = _mm512_load_ps(epilogue->split.offset);
  if (away)
    y = _mm512_mask_mov_ps(y, _mm512_movepi32_mask(sums), _mm512_load_ps(epilogue->split.negative_offset));
  y = _mm512_fmadd_round_ps(x, _mm512_load_ps(epilogue->split.low), y, RQ_DOWNWARD);
  y = _mm512_fmadd_round_ps(x, _mm512_load_ps(epilogue->split.high), y, RQ_DOWNWARD);
  return _mm512_cvt_roundps_epi32(y, RQ_DOWNWARD);
}

RQ_INLINE __m512i rq_avx512_scale_fixed(const rq_epilogue *epilogue, __m512i sums, bool away) {
  const __m512i x = _mm512_sllv_epi32(sums, _mm512_load_si512(epilogue->fixed.left));
  __m512i even = _mm512_mul_epi32(x, _mm512_load_si512(epilogue->fixed.mantissa));
  __m512i odd = _mm512_mul_epi32(_mm512_srli_epi64(x, 32),
                                 _mm512_srli_epi64(_mm512_load_si512(epilogue->fixed.mantissa), 32));
  even = _mm512_add_epi64(even, _mm512_load_si512(epilogue->fixed.offset[0]));
  odd = _mm512_add_epi64(odd, _mm512_load_si512(epilogue->fixed.offset[1]));
  if (away) {
    const __m512i signs = _mm512_and_si512(x, _mm512_load_si512(epilogue->fixed.away));
    even = _mm512_sub_epi64(even, _mm512_maskz_mov_epi32(0x5555, signs));
    odd = _mm512_sub_epi64(odd, _mm512_srli_epi64(signs, 32));
  }
  const __m512i high = _mm512_mask_shuffle_epi32(odd, 0x5555, even, (_MM_PERM_ENUM)0xf5);
  return _mm512_srav_epi32(high, _mm512_load_si512(epilogue->fixed.right));
}

/* The high halves of the mantissas are 0, so one multiply-add of pairs gives each product. */
RQ_INLINE __m512i rq_avx512_scale_narrow(const rq_epilogue *epilogue, __m512i sums) {
  const __m512i halves = _mm512_srav_epi32(sums, _mm512_load_si512(epilogue->narrow.right));
  __m512i x = _mm512_srai_epi32(_mm512_add_epi32(halves, _mm512_set1_epi32(1)), 1);
  x = _mm512_min_epi32(_mm512_max_epi32(x, _mm512_set1_epi32(INT16_MIN)), _mm512_set1_epi32(INT16_MAX));
  const __m512i product = _mm512_madd_epi16(x, _mm512_load_si512(epilogue->narrow.mantissa));
  return _mm512_srai_epi32(_mm512_add_epi32(product, _mm512_set1_epi32(1 << 14)), 15);
}

RQ_INLINE __m256i rq_avx512_count_halves(__m256i sums, const double *twice_factors) {
  return _mm512_cvttpd_epi32(_mm512_mul_pd(_mm512_cvtepi32_pd(sums), _mm512_load_pd(twice_factors)));
}

/* Counts whole halves toward zero; an odd count then rounds away from it. */
RQ_INLINE __m512i rq_avx512_scale_float64(const rq_epilogue *epilogue, __m512i sums) {
  const __m256i low = rq_avx512_count_halves(_mm512_castsi512_si256(sums), epilogue->twice_factor64);
  const __m256i high =
      rq_avx512_count_halves(_mm512_extracti64x4_epi64(sums, 1), epilogue->twice_factor64 + 8);
  const __m512i halves = _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
  const __mmask16 positive = _mm512_cmpgt_epi32_mask(halves, _mm512_setzero_si512());
  return _mm512_srai_epi32(_mm512_mask_add_epi32(halves, positive, halves, _mm512_set1_epi32(1)), 1);
}

/* Rescales a channel group's sums by any method but RQ_SCALE_ANY. */
RQ_INLINE __m512i rq_avx512_scale(const rq_epilogue *epilogue, __m512i sums, rq_scaling scaling) {
  switch (scaling) {
    case RQ_SCALE_NONE: return sums;
    case RQ_SCALE_SPLIT:
    case RQ_SCALE_SPLIT_AWAY: return rq_avx512_scale_split(epilogue, sums, scaling == RQ_SCALE_SPLIT_AWAY);
    case RQ_SCALE_NARROW: return rq_avx512_scale_narrow(epilogue, sums);
    case RQ_SCALE_FLOAT32:
      return _mm512_cvtps_epi32(_mm512_mul_ps(_mm512_cvtepi32_ps(sums), _mm512_load_ps(epilogue->factor32)));
    case RQ_SCALE_FLOAT64: return rq_avx512_scale_float64(epilogue, sums);
    default: return rq_avx512_scale_fixed(epilogue, sums, scaling == RQ_SCALE_TWICE);
  }
}

/* Codes are counted up from the clamp's lower end, which makes int8 and uint8 alike. */
typedef struct {
  __m512i zero_point, span, min;
  bool saturates; /* the clamp is the 256 codes from the zero point up, as after most ReLUs */
} rq_avx512_byte_range;

RQ_INLINE rq_avx512_byte_range rq_avx512_byte_range_of(const rq_epilogue *epilogue, bool saturates) {
  return (rq_avx512_byte_range){_mm512_set1_epi16((int16_t)(epilogue->zero_point - epilogue->min)),
                                _mm512_set1_epi8((char)(epilogue->max - epilogue->min)),
                                _mm512_set1_epi8((char)epilogue->min), saturates};
}

/* 64 rescaled values as 8-bit codes: all of a, then b, c and d. */
RQ_INLINE __m512i rq_avx512_to_bytes(__m512i a, __m512i b, __m512i c, __m512i d, rq_avx512_byte_range range) {
  __m512i first = _mm512_packs_epi32(a, b), last = _mm512_packs_epi32(c, d);
  if (!range.saturates) {
    first = _mm512_adds_epi16(first, range.zero_point);
    last = _mm512_adds_epi16(last, range.zero_point);
  }
  __m512i steps = _mm512_packus_epi16(first, last);
  if (!range.saturates) steps = _mm512_min_epu8(steps, range.span);
  return _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                                  _mm512_add_epi8(steps, range.min));
}

/* 16 rescaled values as codes of any width, each in 32 bits. */
RQ_INLINE __m512i rq_avx512_to_codes(const rq_epilogue *epilogue, __m512i scaled) {
  const __m512i clamped = _mm512_min_epi32(_mm512_max_epi32(scaled, _mm512_set1_epi32(epilogue->least)),
                                           _mm512_set1_epi32(epilogue->most));
  return _mm512_add_epi32(clamped, _mm512_set1_epi32(epilogue->zero_point));
}

#endif
