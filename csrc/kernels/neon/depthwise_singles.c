/* Integer depthwise convolution on int16. There is no dot product of that width, so a cell is one pixel. */
#include "kernels/neon/depthwise.h"

enum { CELL_PIXELS = 1 };
typedef int16x8x2_t history;

RQ_INLINE int16x8_t widen(const void *pixel, size_t lane, rq_dtype type) {
  if (type == RQ_INT16) return vld1q_s16((const int16_t *)pixel + lane);
  if (type == RQ_INT8) return vmovl_s8(vld1_s8((const int8_t *)pixel + lane));
  return vreinterpretq_s16_u16(vmovl_u8(vld1_u8((const uint8_t *)pixel + lane)));
}

RQ_INLINE history push(history last, const void *pixel, rq_dtype type) {
  (void)last;
  return (history){{widen(pixel, 0, type), widen(pixel, 8, type)}};
}

RQ_INLINE void store_cell(rq_cell *cell, history last) { vst1q_s16_x2(cell->words, last); }

/* Neighbouring vectors load the same 8 channels, which the compiler does once. */
RQ_INLINE vector accumulate(vector sums, const void *cell, const rq_cell *weights, size_t lane) {
  const int16x8_t x = vld1q_s16(((const rq_cell *)cell)->words + lane / 8 * 8),
                  w = vld1q_s16(weights->words + lane / 8 * 8);
  return lane % 8 ? vmlal_high_s16(sums, x, w) : vmlal_s16(sums, vget_low_s16(x), vget_low_s16(w));
}

#include "kernels/conv/depthwise/loops.h"

const rq_depthwise_kernel rq_depthwise_neon_singles = {
    .name = "depthwise_neon_singles",
    .cell_pixels = CELL_PIXELS,
    .pad = pad_cells,
    .sum = sum,
};
