/* Integer depthwise convolution on pairs of int16. */
#include "kernels/avx2/depthwise.h"

typedef struct {
  __m256i older, newer;
} history;

RQ_INLINE history push(history last, const void *pixel, rq_dtype type) {
  return (history){last.newer, widen(pixel, type)};
}

RQ_INLINE void store_cell(rq_cell *cell, history last) {
  _mm256_store_si256((__m256i *)cell, _mm256_unpacklo_epi16(last.older, last.newer));
  _mm256_store_si256((__m256i *)cell + 1, _mm256_unpackhi_epi16(last.older, last.newer));
}

RQ_INLINE vector accumulate(vector sums, const void *cell, const rq_cell *weights, size_t lane) {
  const __m256i x = ((const __m256i *)cell)[lane / LANES], w = ((const __m256i *)weights)[lane / LANES];
  return sums + (vector)_mm256_madd_epi16(x, w);
}

#include "kernels/conv/depthwise/loops.h"

const rq_depthwise_kernel rq_depthwise_avx2 = {
    .name = "depthwise_avx2",
    .cell_pixels = CELL_PIXELS,
    .int8_offset = 128,
    .pad = pad_cells,
    .sum = sum,
};
