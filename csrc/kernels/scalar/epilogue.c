#include "kernels/epilogue.h"

#include <math.h>

#include "base/dtype.h"

static inline int32_t scale(const rq_epilogue *block, size_t i, int32_t x, rq_scaling scaling) {
  switch (scaling) {
    case RQ_SCALE_NONE: return x;
    case RQ_SCALE_FLOAT32: return (int32_t)lrintf((float)x * block->factor32[i]);
    case RQ_SCALE_FLOAT64: {
      const int32_t halves = (int32_t)(x * block->twice_factor64[i]);
      return (halves + (halves >= 0)) >> 1;
    }
    default: {
      const int64_t product = (int64_t)rq_wrapping_shift(x, block->fixed.left[i]) * block->fixed.mantissa[i];
      const int64_t offset = block->fixed.offset[i % 2][i / 2] - (uint32_t)(x & block->fixed.away[i]);
      return (int32_t)((product + offset) >> (32 + block->fixed.right[i]));
    }
  }
}

static inline void finish(const rq_epilogue *block, const int32_t *sums, size_t rows, size_t cols, char *out,
                          size_t out_stride, rq_scaling scaling) {
  const rq_dtype type = block->output_type;
  const int32_t zero_point = block->zero_point, min = block->min, max = block->max;
  for (size_t r = 0; r < rows; r++, sums += RQ_CHANNEL_GROUP, out += out_stride)
    for (size_t c = 0; c < cols; c++)
      rq_store_int(type, out, c, rq_clamp((int64_t)scale(block, c, sums[c], scaling) + zero_point, min, max));
}

void rq_finish_scalar(const rq_epilogue *block, const int32_t *sums, size_t rows, size_t cols, void *out,
                      size_t out_stride) {
  switch (block->scaling) {
    case RQ_SCALE_NONE: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_NONE); break;
    case RQ_SCALE_FLOAT32: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT32); break;
    case RQ_SCALE_FLOAT64: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT64); break;
    case RQ_SCALE_ANY: rq_finish_any(block, sums, rows, cols, out, out_stride); break;
    default: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_DOUBLE); break;
  }
}
