/* The blockwise microkernel, on AVX-512. In the top half of a byte a weight has its sign, and counts 16
 * times. */
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#include "kernels/inline.h"

enum { LANES = 16, TILE_ROWS = 8 };
typedef int32_t vector __attribute__((vector_size(64)));

RQ_INLINE vector unpack(const void *nibbles, int high) {
  const __m512i bytes = _mm512_load_si512(nibbles);
  return (vector)_mm512_and_si512(high ? bytes : _mm512_slli_epi32(bytes, 4), _mm512_set1_epi8(-16));
}

RQ_INLINE vector accumulate(vector sums, const uint8_t *codes, vector weights) {
  int32_t four;
  memcpy(&four, codes, sizeof four);
  return (vector)_mm512_dpbusd_epi32((__m512i)sums, _mm512_set1_epi32(four), (__m512i)weights);
}

RQ_INLINE void add_scaled(vector sums, const float *scales, float *totals) {
  const __m512 whole = _mm512_cvtepi32_ps((__m512i)(sums >> 4));
  _mm512_storeu_ps(totals, _mm512_fmadd_ps(whole, _mm512_load_ps(scales), _mm512_load_ps(totals)));
}

#include "kernels/conv/blockwise_loops.h"

void rq_sum_chunks_avx512(size_t rows, const uint8_t *codes, size_t count, const rq_chunk *chunks,
                          float *totals) {
  sum_chunks(rows, codes, count, chunks, totals);
}
