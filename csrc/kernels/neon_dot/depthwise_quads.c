/* Integer depthwise convolution of int8 by int8, four taps to an instruction. */
#include "kernels/neon/depthwise.h"

enum { CELL_PIXELS = 4 };
typedef int8x16x4_t history;

RQ_INLINE history push(history last, const void *pixel, rq_dtype type) {
  (void)type;
  return (history){{last.val[1], last.val[2], last.val[3], vld1q_s8(pixel)}};
}

RQ_INLINE void store_cell(rq_cell *cell, history last) { vst4q_s8(cell->bytes, last); }

RQ_INLINE vector accumulate(vector sums, const void *cell, const rq_cell *weights, size_t lane) {
  const rq_cell *x = cell;
  return vdotq_s32(sums, vld1q_s8(x->bytes + lane * CELL_PIXELS),
                   vld1q_s8(weights->bytes + lane * CELL_PIXELS));
}

#include "kernels/conv/depthwise/loops.h"

const rq_depthwise_kernel rq_depthwise_neon_quads = {
    .name = "depthwise_neon_quads",
    .cell_pixels = CELL_PIXELS,
    .pad = pad_cells,
    .sum = sum,
};
