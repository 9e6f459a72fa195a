/* What the two AVX2 depthwise kernels share. */
#ifndef RQ_KERNELS_AVX2_DEPTHWISE_H
#define RQ_KERNELS_AVX2_DEPTHWISE_H

#include "kernels/avx2/requant.h"
#include "kernels/conv/depthwise/microkernels.h"

enum { CELL_PIXELS = 2, LANES = 8 };

typedef uint32_t vector __attribute__((vector_size(32))); /* as __m256i, GCC would copy sums at every tap */

/* A pixel as int16, in the order 0-3, 8-11, 4-7, 12-15, which interleaving within halves puts right. */
RQ_INLINE __m256i widen(const void *pixel, rq_dtype type) {
  if (type == RQ_INT16) return _mm256_permute4x64_epi64(rq_avx2_load(pixel), 0xd8);
  const __m256i order = _mm256_setr_epi8(0, -1, 1, -1, 2, -1, 3, -1, 8, -1, 9, -1, 10, -1, 11, -1, //
                                         4, -1, 5, -1, 6, -1, 7, -1, 12, -1, 13, -1, 14, -1, 15, -1);
  const __m256i words = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(pixel)), order);
  return type == RQ_INT8 ? _mm256_xor_si256(words, _mm256_set1_epi16(0x80)) : words;
}

RQ_INLINE vector load_sums(const int32_t *from) { return (vector)rq_avx2_load(from); }
RQ_INLINE void store_sums(int32_t *to, vector sums) { _mm256_store_si256((__m256i *)to, (__m256i)sums); }

#endif
