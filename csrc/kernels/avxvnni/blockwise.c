/* The blockwise microkernel, on AVX-VNNI. In the top half of a byte a weight has its sign, and counts 16
 * times. */
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#include "kernels/inline.h"

enum { LANES = 8, TILE_ROWS = 4 };
typedef int32_t vector __attribute__((vector_size(32)));

RQ_INLINE vector unpack(const void *nibbles, int high) {
  const __m256i bytes = _mm256_load_si256(nibbles);
  return (vector)_mm256_and_si256(high ? bytes : _mm256_slli_epi32(bytes, 4), _mm256_set1_epi8(-16));
}

RQ_INLINE vector accumulate(vector sums, const uint8_t *codes, vector weights) {
  float four; /* whose broadcast is always a plain load */
  memcpy(&four, codes, sizeof four);
  return (vector)_mm256_dpbusd_avx_epi32((__m256i)sums, _mm256_castps_si256(_mm256_set1_ps(four)),
                                         (__m256i)weights);
}

RQ_INLINE void add_scaled(vector sums, const float *scales, float *totals) {
  const __m256 whole = _mm256_cvtepi32_ps((__m256i)(sums >> 4));
  _mm256_store_ps(totals, _mm256_fmadd_ps(whole, _mm256_load_ps(scales), _mm256_load_ps(totals)));
}

#include "kernels/conv/blockwise_loops.h"

void rq_sum_chunks_avxvnni(size_t rows, const uint8_t *codes, size_t count, const rq_chunk *chunks,
                           float *totals) {
  sum_chunks(rows, codes, count, chunks, totals);
}
