/* The reference kernels for quantizing and dequantizing.
 *
 * [LiteRT internal/reference/quantize.h AffineQuantize]
 * [LiteRT internal/reference/dequantize.h Dequantize] */
#include "kernels/convert.h"

#include "base/reals.h"
#include "quant/rescale.h"

int32_t rq_quantize_at(const rq_conversion *conversion, float x) {
  const float scale = conversion->scale;
  const float steps = conversion->by_reciprocal ? rintf(x * (1 / scale)) : roundf(x / scale);
  return rq_clamp((int64_t)rq_saturate32(steps) + conversion->zero_point, rq_dtype_min(conversion->dtype),
                  rq_dtype_max(conversion->dtype));
}

void rq_quantize_ref(const void *params, size_t count, const void *const *in, void *out) {
  const rq_conversion *conversion = params;
  const float *x = in[0];
  for (size_t i = 0; i < count; i++)
    rq_store_int(conversion->dtype, out, i, rq_quantize_at(conversion, x[i]));
}

void rq_dequantize_ref(const void *params, size_t count, const void *const *in, void *out) {
  const rq_conversion *conversion = params;
  const double scale = conversion->scale, zero_point = conversion->zero_point;
  float *y = out;
  for (size_t i = 0; i < count; i++) {
    if (conversion->dtype == RQ_FLOAT16)
      y[i] = (float)rq_load_real(RQ_FLOAT16, in[0], i);
    else
      y[i] = (float)(scale * ((double)rq_load_int(conversion->dtype, in[0], i) - zero_point));
  }
}
