/* Integer depthwise convolution of int8 by int8, four taps to an instruction. */
#include "kernels/avx512_vnni/depthwise.h"

enum { CELL_PIXELS = 4 };

RQ_INLINE history push(history last, const void *pixel, rq_dtype type) {
  return shift_in(last, spread_bytes(pixel, 24), 8, type == RQ_INT8 ? 0x80U << 24 : 0);
}

RQ_INLINE vector accumulate(vector sums, const void *cell, const rq_cell *weights, size_t lane) {
  (void)lane;
  return (vector)_mm512_dpbusd_epi32((__m512i)sums, _mm512_load_si512(cell), _mm512_load_si512(weights));
}

#include "kernels/conv/depthwise/loops.h"

const rq_depthwise_kernel rq_depthwise_avx512_quads = {
    .name = "depthwise_avx512_quads",
    .cell_pixels = CELL_PIXELS,
    .int8_offset = 128,
    .pad = pad_cells,
    .sum = sum,
};
