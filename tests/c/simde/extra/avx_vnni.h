/* The dot products of AVX-VNNI, from AVX2 instructions that cannot saturate. */
static inline __m256i add_word_products(__m256i sums, __m256i a, __m256i b) {
  return _mm256_add_epi32(sums, _mm256_madd_epi16(a, b));
}

static inline __m256i add_byte_products(__m256i sums, __m256i unsigned_bytes, __m256i signed_bytes) {
  const __m256i even = _mm256_and_si256(unsigned_bytes, _mm256_set1_epi16(0xff));
  sums = add_word_products(sums, even, _mm256_srai_epi16(_mm256_slli_epi16(signed_bytes, 8), 8));
  return add_word_products(sums, _mm256_srli_epi16(unsigned_bytes, 8), _mm256_srai_epi16(signed_bytes, 8));
}

#define _mm256_dpwssd_avx_epi32 add_word_products
#define _mm256_dpbusd_avx_epi32 add_byte_products
