/* Byte look-up in a table of 256, on AVX-512.
 *
 * Without byte permutes, the table is read as 128 words: two word permutes cover it, and each index's lowest
 * bit picks a byte of the word found. Even and odd inputs take turns in the 16-bit lanes. */
#include "kernels/lookup.h"

#include <immintrin.h>

/* Each lane's index is its low byte, and so is its result. */
static inline __m512i look_up_low_bytes(const __m512i quarters[4], __m512i bytes) {
  const __m512i pairs = _mm512_srli_epi16(bytes, 1);
  const __m512i words = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(bytes, _mm512_set1_epi16(0x80)),
                                                _mm512_permutex2var_epi16(quarters[0], pairs, quarters[1]),
                                                _mm512_permutex2var_epi16(quarters[2], pairs, quarters[3]));
  return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(bytes, _mm512_set1_epi16(1)), words,
                                 _mm512_srli_epi16(words, 8));
}

void rq_lookup_avx512(const uint8_t *table, size_t count, const uint8_t *in, uint8_t *out) {
  __m512i quarters[4];
  for (int q = 0; q < 4; q++) quarters[q] = _mm512_loadu_si512(table + 64 * q);
  size_t i = 0;
  for (; i + 64 <= count; i += 64) {
    const __m512i bytes = _mm512_loadu_si512(in + i);
    const __m512i even = look_up_low_bytes(quarters, bytes);
    const __m512i odd = _mm512_slli_epi16(look_up_low_bytes(quarters, _mm512_srli_epi16(bytes, 8)), 8);
    _mm512_storeu_si512(out + i, _mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaa, even, odd));
  }
  rq_lookup_scalar(table, count - i, in + i, out + i);
}
