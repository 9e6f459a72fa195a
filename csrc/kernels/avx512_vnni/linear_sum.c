/* 8-bit ADD and SUB as one linear form, on AVX-512.
 *
 * As the AVX2 kernel, but VNNI's multiply-add also takes in the fraction and the carry. */
#include "kernels/linear_sum.h"

#include <assert.h>
#include <immintrin.h>

typedef struct {
  __m512i high, low, fraction, shift, whole;
} form;

static __m512i repeat_pair(const int16_t pair[2]) {
  return _mm512_unpacklo_epi16(_mm512_set1_epi16(pair[0]), _mm512_set1_epi16(pair[1]));
}

static inline __m512i sum_word_pairs(const form *f, __m512i pairs) {
  const __m512i carry = _mm512_srai_epi32(_mm512_dpwssd_epi32(f->fraction, pairs, f->low), RQ_SUM_LOW_BITS);
  return _mm512_srav_epi32(_mm512_dpwssd_epi32(carry, pairs, f->high), f->shift);
}

static inline __m512i sum_byte_pairs(const form *f, __m512i pairs) {
  const __m512i zero = _mm512_setzero_si512();
  const __m512i steps = _mm512_packs_epi32(sum_word_pairs(f, _mm512_unpacklo_epi8(pairs, zero)),
                                           sum_word_pairs(f, _mm512_unpackhi_epi8(pairs, zero)));
  return _mm512_add_epi16(steps, f->whole);
}

void rq_linear_sum_avx512(const rq_linear_sum *sum, size_t count, const uint8_t *a, const uint8_t *b,
                          uint8_t *out) {
  assert(sum->shift >= 0 && sum->shift < 32);
  const form f = {repeat_pair(sum->high), repeat_pair(sum->low), _mm512_set1_epi32(sum->fraction),
                  _mm512_set1_epi32(sum->shift), _mm512_set1_epi16(sum->whole)};
  const __m512i flip = _mm512_set1_epi8((char)sum->flip), span = _mm512_set1_epi8((char)sum->span),
                min = _mm512_set1_epi8((char)sum->min);
  for (size_t i = 0; i < count; i += 64) {
    const __mmask64 lanes = UINT64_MAX >> (64 - rq_min_size(count - i, 64));
    const __m512i x = _mm512_xor_si512(_mm512_maskz_loadu_epi8(lanes, a + i), flip);
    const __m512i y = _mm512_xor_si512(_mm512_maskz_loadu_epi8(lanes, b + i), flip);
    const __m512i steps = _mm512_packus_epi16(sum_byte_pairs(&f, _mm512_unpacklo_epi8(x, y)),
                                              sum_byte_pairs(&f, _mm512_unpackhi_epi8(x, y)));
    _mm512_mask_storeu_epi8(out + i, lanes, _mm512_add_epi8(_mm512_min_epu8(steps, span), min));
  }
}
