/* The specification of bilinear interpolation. Inline, so that the portable kernel can be these same loops
 * compiled for one method and type.
 *
 * RQ_BILINEAR_FLOAT and RQ_BILINEAR_Q10 follow, in LiteRT's tflite/kernels/internal/reference/:
 * ResizeBilinear and ResizeBilinearInteger (without TFLITE_SINGLE_ROUNDING) in resize_bilinear.h. */
#ifndef RQ_KERNELS_REF_BILINEAR_H
#define RQ_KERNELS_REF_BILINEAR_H

#include <math.h>

#include "kernels/bilinear.h"
#include "kernels/inline.h"
#include "kernels/values.h"

/* One output from the values at `left` and `right` in the two rows. */
RQ_INLINE float rq_interpolate_float(rq_bilinear_method method, rq_dtype dtype, rq_tap row, rq_tap col,
                                     const void *top, const void *bottom, size_t left, size_t right) {
  const float a = rq_load_value(dtype, top, left), b = rq_load_value(dtype, top, right);
  const float c = rq_load_value(dtype, bottom, left), d = rq_load_value(dtype, bottom, right);
  const float y = row.fraction, x = col.fraction;
  if (method == RQ_BILINEAR_FUSED)
    return fmaf(d, y * x, fmaf(c, y * (1 - x), fmaf(a, (1 - y) * (1 - x), b * ((1 - y) * x)))) + 0.5F;
  const float sum = method == RQ_BILINEAR_FLOAT
                        ? a * (1 - y) * (1 - x) + c * y * (1 - x) + b * (1 - y) * x + d * y * x
                        : a * ((1 - y) * (1 - x)) + b * ((1 - y) * x) + c * (y * (1 - x)) + d * (y * x);
  return dtype == RQ_FLOAT32 ? sum : sum + 0.5F;
}

RQ_INLINE int32_t rq_interpolate_fixed(rq_bilinear_method method, rq_dtype dtype, rq_tap row, rq_tap col,
                                       const void *top, const void *bottom, size_t left, size_t right) {
  const int32_t bits = rq_weight_bits(method), whole = 1 << bits, y = row.weight, x = col.weight;
  const int32_t at_left = rq_load_int(dtype, top, left) * (whole - y) + rq_load_int(dtype, bottom, left) * y;
  const int32_t at_right =
      rq_load_int(dtype, top, right) * (whole - y) + rq_load_int(dtype, bottom, right) * y;
  const int64_t sum = (int64_t)at_left * (whole - x) + (int64_t)at_right * x;
  const bool tie_goes_down = method == RQ_BILINEAR_Q10 && sum < 0;
  return (int32_t)((sum + whole * whole / 2 - tie_goes_down) >> 2 * bits);
}

RQ_INLINE void rq_interpolate_row(rq_bilinear_method method, rq_dtype dtype, const rq_bilinear *bilinear,
                                  rq_tap row, const void *top, const void *bottom, void *restrict out) {
  const size_t channels = bilinear->channels;
  for (size_t x = 0; x < bilinear->out_width; x++) {
    const rq_tap col = bilinear->cols[x];
    for (size_t channel = 0; channel < channels; channel++) {
      const size_t left = (size_t)col.low * channels + channel, right = (size_t)col.high * channels + channel;
      const size_t i = x * channels + channel;
      if (method == RQ_BILINEAR_Q10 || method == RQ_BILINEAR_Q11)
        rq_store_int(dtype, out, i, rq_interpolate_fixed(method, dtype, row, col, top, bottom, left, right));
      else
        rq_store_value(dtype, out, i,
                       rq_interpolate_float(method, dtype, row, col, top, bottom, left, right));
    }
  }
}

#endif
