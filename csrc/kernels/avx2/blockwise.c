/* The blockwise microkernel, on AVX2.
 *
 * With weights of 4 bits vpmaddubsw cannot saturate, and a chunk's 16 products in each lane still fit int16:
 * 16 * 255 * 8 is below 2^15. */
#include <immintrin.h>
#include <stdint.h>
#include <string.h>

#include "kernels/inline.h"

enum { LANES = 8, TILE_ROWS = 4 };
typedef int16_t vector __attribute__((vector_size(32)));

RQ_INLINE vector unpack(const void *nibbles, int high) {
  const __m256i values =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1));
  const __m256i bytes = _mm256_load_si256(nibbles);
  return (vector)_mm256_shuffle_epi8(
      values, _mm256_and_si256(high ? _mm256_srli_epi16(bytes, 4) : bytes, _mm256_set1_epi8(15)));
}

/* Adds now: left to itself, GCC gathers the products first and runs out of registers. */
RQ_INLINE vector accumulate(vector sums, const uint8_t *codes, vector weights) {
  float four; /* whose broadcast is always a plain load */
  memcpy(&four, codes, sizeof four);
  sums += (vector)_mm256_maddubs_epi16(_mm256_castps_si256(_mm256_set1_ps(four)), (__m256i)weights);
  __asm__ volatile("" : "+x"(sums));
  return sums;
}

RQ_INLINE void add_scaled(vector sums, const float *scales, float *totals) {
  const __m256 whole = _mm256_cvtepi32_ps(_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1)));
  _mm256_store_ps(totals, _mm256_fmadd_ps(whole, _mm256_load_ps(scales), _mm256_load_ps(totals)));
}

#include "kernels/conv/blockwise_loops.h"

void rq_sum_chunks_avx2(size_t rows, const uint8_t *codes, size_t count, const rq_chunk *chunks,
                        float *totals) {
  sum_chunks(rows, codes, count, chunks, totals);
}
