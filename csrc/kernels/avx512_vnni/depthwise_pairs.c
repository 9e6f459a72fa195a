/* Integer depthwise convolution on pairs of int16. */
#include "kernels/avx512_vnni/depthwise.h"

enum { CELL_PIXELS = 2 };

RQ_INLINE history push(history last, const void *pixel, rq_dtype type) {
  const __m512i newest = type == RQ_INT16
                             ? _mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256(pixel)), 16)
                             : spread_bytes(pixel, 16);
  return shift_in(last, newest, 16, type == RQ_INT8 ? 0x80U << 16 : 0);
}

RQ_INLINE vector accumulate(vector sums, const void *cell, const rq_cell *weights, size_t lane) {
  (void)lane;
  return (vector)_mm512_dpwssd_epi32((__m512i)sums, _mm512_load_si512(weights), _mm512_load_si512(cell));
}

#include "kernels/conv/depthwise/loops.h"

const rq_depthwise_kernel rq_depthwise_avx512_pairs = {
    .name = "depthwise_avx512_pairs",
    .cell_pixels = CELL_PIXELS,
    .int8_offset = 128,
    .pad = pad_cells,
    .sum = sum,
};
