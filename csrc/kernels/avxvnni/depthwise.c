/* Integer depthwise convolution of int8 by int8, four taps to an instruction. A row's history is its latest
 * cell. */
#include <immintrin.h>

#include "kernels/conv/depthwise/microkernels.h"
#include "kernels/inline.h"

enum { CELL_PIXELS = 4, LANES = 8 };
typedef uint32_t vector __attribute__((vector_size(32))); /* as __m256i, GCC would copy sums at every tap */

typedef struct {
  vector low, high;
} history;

RQ_INLINE history push(history last, const void *pixel, rq_dtype type) {
  (void)type;
  const vector to_top_bytes = ((vector){0, 1, 2, 3, 4, 5, 6, 7} << 24) | 0xffffff;
  const __m256i bytes =
      _mm256_xor_si256(_mm256_broadcastsi128_si256(_mm_loadu_si128(pixel)), _mm256_set1_epi8(INT8_MIN));
  return (history){
      last.low >> 8 | (vector)_mm256_shuffle_epi8(bytes, (__m256i)to_top_bytes),
      last.high >> 8 | (vector)_mm256_shuffle_epi8(bytes, (__m256i)(to_top_bytes + (LANES << 24)))};
}

RQ_INLINE void store_cell(rq_cell *cell, history last) {
  _mm256_store_si256((__m256i *)cell, (__m256i)last.low);
  _mm256_store_si256((__m256i *)cell + 1, (__m256i)last.high);
}

RQ_INLINE vector load_sums(const int32_t *from) { return (vector)_mm256_load_si256((const __m256i *)from); }
RQ_INLINE void store_sums(int32_t *to, vector sums) { _mm256_store_si256((__m256i *)to, (__m256i)sums); }

RQ_INLINE vector accumulate(vector sums, const void *cell, const rq_cell *weights, size_t lane) {
  const __m256i x = ((const __m256i *)cell)[lane / LANES], w = ((const __m256i *)weights)[lane / LANES];
  return (vector)_mm256_dpbusd_avx_epi32((__m256i)sums, x, w);
}

#include "kernels/conv/depthwise/loops.h"

const rq_depthwise_kernel rq_depthwise_avxvnni = {
    .name = "depthwise_avxvnni",
    .cell_pixels = CELL_PIXELS,
    .int8_offset = 128,
    .pad = pad_cells,
    .sum = sum,
};
