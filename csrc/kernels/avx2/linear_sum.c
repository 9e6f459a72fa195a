/* 8-bit ADD and SUB as one linear form, on AVX2.
 *
 * With a and b side by side in 16-bit lanes, one multiply-add applies a digit of both factors. Unpacking and
 * packing both stay within halves of a register, so the order comes out right by itself. */
#include "kernels/linear_sum.h"

#include <assert.h>
#include <immintrin.h>

typedef struct {
  __m256i high, low, fraction, shift, whole;
} form;

static __m256i repeat_pair(const int16_t pair[2]) {
  return _mm256_unpacklo_epi16(_mm256_set1_epi16(pair[0]), _mm256_set1_epi16(pair[1]));
}

static inline __m256i sum_word_pairs(const form *f, __m256i pairs) {
  const __m256i low = _mm256_add_epi32(_mm256_madd_epi16(pairs, f->low), f->fraction);
  const __m256i carry = _mm256_srai_epi32(low, RQ_SUM_LOW_BITS);
  return _mm256_srav_epi32(_mm256_add_epi32(_mm256_madd_epi16(pairs, f->high), carry), f->shift);
}

static inline __m256i sum_byte_pairs(const form *f, __m256i pairs) {
  const __m256i zero = _mm256_setzero_si256();
  const __m256i steps = _mm256_packs_epi32(sum_word_pairs(f, _mm256_unpacklo_epi8(pairs, zero)),
                                           sum_word_pairs(f, _mm256_unpackhi_epi8(pairs, zero)));
  return _mm256_add_epi16(steps, f->whole);
}

void rq_linear_sum_avx2(const rq_linear_sum *sum, size_t count, const uint8_t *a, const uint8_t *b,
                        uint8_t *out) {
  assert(sum->shift >= 0 && sum->shift < 32);
  if (count < 32) {
    rq_linear_sum_scalar(sum, count, a, b, out);
    return;
  }
  const form f = {repeat_pair(sum->high), repeat_pair(sum->low), _mm256_set1_epi32(sum->fraction),
                  _mm256_set1_epi32(sum->shift), _mm256_set1_epi16(sum->whole)};
  const __m256i flip = _mm256_set1_epi8((char)sum->flip), span = _mm256_set1_epi8((char)sum->span),
                min = _mm256_set1_epi8((char)sum->min);
  for (size_t next = 0; next < count; next += 32) {
    const size_t i = rq_min_size(next, count - 32); /* the last vector may overlap the one before */
    const __m256i x = _mm256_xor_si256(_mm256_loadu_si256((const __m256i *)(a + i)), flip);
    const __m256i y = _mm256_xor_si256(_mm256_loadu_si256((const __m256i *)(b + i)), flip);
    const __m256i steps = _mm256_packus_epi16(sum_byte_pairs(&f, _mm256_unpacklo_epi8(x, y)),
                                              sum_byte_pairs(&f, _mm256_unpackhi_epi8(x, y)));
    _mm256_storeu_si256((__m256i *)(out + i), _mm256_add_epi8(_mm256_min_epu8(steps, span), min));
  }
}
