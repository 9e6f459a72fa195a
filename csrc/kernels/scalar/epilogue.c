/* Portable requantization, by the methods of kernels/epilogue.h. */
#include "kernels/epilogue.h"

#include <math.h>

#include "base/dtype.h"
#include "kernels/contract.h"

static inline int32_t scale(const rq_epilogue *epilogue, size_t i, int32_t x, rq_scaling scaling) {
  switch (scaling) {
    case RQ_SCALE_NONE: return x;
    case RQ_SCALE_NARROW: {
      const int32_t narrowed = rq_clamp(((x >> epilogue->narrow.right[i]) + 1) >> 1, INT16_MIN, INT16_MAX);
      return (narrowed * epilogue->narrow.mantissa[i] + (1 << 14)) >> 15;
    }
    case RQ_SCALE_FLOAT32: return (int32_t)lrintf((float)x * epilogue->factor32[i]);
    case RQ_SCALE_FLOAT64: {
      const int32_t halves = (int32_t)(x * epilogue->twice_factor64[i]);
      return (halves + (halves >= 0)) >> 1;
    }
    default: {
      const int64_t product =
          (int64_t)rq_wrapping_shift(x, epilogue->fixed.left[i]) * epilogue->fixed.mantissa[i];
      const int64_t offset = epilogue->fixed.offset[i % 2][i / 2] - (uint32_t)(x & epilogue->fixed.away[i]);
      return (int32_t)((product + offset) >> (32 + epilogue->fixed.right[i]));
    }
  }
}

static inline void finish(const rq_epilogue *epilogue, const int32_t *sums, size_t rows, size_t cols,
                          char *out, size_t out_stride, rq_scaling scaling) {
  const rq_dtype type = epilogue->output_type;
  const int32_t zero_point = epilogue->zero_point, min = epilogue->min, max = epilogue->max;
  for (size_t r = 0; r < rows; r++, sums += RQ_CHANNEL_GROUP, out += out_stride)
    for (size_t c = 0; c < cols; c++)
      rq_store_int(type, out, c,
                   rq_clamp((int64_t)scale(epilogue, c, sums[c], scaling) + zero_point, min, max));
}

void rq_finish_scalar(const rq_epilogue *epilogue, const int32_t *sums, size_t rows, size_t cols, void *out,
                      size_t out_stride) {
  assert(cols >= 1 && cols <= RQ_CHANNEL_GROUP && rq_is_aligned(epilogue) && rq_is_aligned(sums));
  switch (epilogue->scaling) {
    case RQ_SCALE_NONE: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_NONE); break;
    case RQ_SCALE_NARROW: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_NARROW); break;
    case RQ_SCALE_FLOAT32: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT32); break;
    case RQ_SCALE_FLOAT64: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT64); break;
    case RQ_SCALE_ANY: rq_finish_any(epilogue, sums, rows, cols, out, out_stride); break;
    default: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_TWICE); break;
  }
}
