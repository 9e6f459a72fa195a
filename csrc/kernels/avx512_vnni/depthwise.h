/* What the two AVX-512 depthwise kernels share. A channel group is one vector, and a row's history is its
 * latest cell. */
#ifndef RQ_KERNELS_AVX512_VNNI_DEPTHWISE_H
#define RQ_KERNELS_AVX512_VNNI_DEPTHWISE_H

#include <immintrin.h>

#include "kernels/conv/depthwise/microkernels.h"
#include "kernels/inline.h"

enum { LANES = 16 };
typedef __m512i history;
typedef int32_t vector __attribute__((vector_size(64))); /* as __m512i, GCC would copy sums at every tap */

/* Byte i of `pixel` at bit `position` of lane i, and zeros around it. */
RQ_INLINE __m512i spread_bytes(const void *pixel, int position) {
  const __m512i channels = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  const __m512i order =
      _mm512_or_si512(_mm512_slli_epi32(channels, position), _mm512_set1_epi32((int)~(0xffU << position)));
  return _mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128(pixel)), order);
}

/* (last >> bits) | (newest ^ flip) in each lane. */
RQ_INLINE history shift_in(history last, __m512i newest, int bits, uint32_t flip) {
  return _mm512_ternarylogic_epi32(_mm512_srli_epi32(last, bits), newest, _mm512_set1_epi32((int)flip), 0xf6);
}

RQ_INLINE void store_cell(rq_cell *cell, history last) { _mm512_store_si512(cell, last); }
RQ_INLINE vector load_sums(const int32_t *from) { return (vector)_mm512_load_si512(from); }
RQ_INLINE void store_sums(int32_t *to, vector sums) { _mm512_store_si512(to, (__m512i)sums); }

#endif
