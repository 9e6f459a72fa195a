/* The vector forms of kernels/convert.h. */
#ifndef RQ_KERNELS_LOOPS_CONVERT_H
#define RQ_KERNELS_LOOPS_CONVERT_H

#include "base/numbers.h"
#include "kernels/convert.h"
#include "kernels/loops/select.h"

/* Adding the float just below one half and then truncating sends ties, and only ties, away from zero. */
RQ_INLINE void quantize_loop(rq_dtype storage, bool by_reciprocal, const rq_conversion *conversion,
                             size_t count, const float *restrict in, void *restrict out) {
  const int32_t zero_point = conversion->zero_point;
  const float scale = conversion->scale, reciprocal = 1 / scale;
  const float least = (float)(rq_dtype_min(conversion->dtype) - zero_point);
  const float most = (float)(rq_dtype_max(conversion->dtype) - zero_point);
  for (size_t i = 0; i < count; i++) {
    const float ratio = by_reciprocal ? in[i] * reciprocal : in[i] / scale;
    const float steps = at_most(select_float(ratio > least, ratio, least), most);
    const float whole =
        by_reciprocal ? steps + 0x1.8p23F - 0x1.8p23F : steps + copysignf(0x1.fffffep-2F, steps);
    rq_store_int(storage, out, i, (int32_t)whole + zero_point);
  }
}

static void quantize_floats(const void *params, size_t count, const void *const *in, void *out) {
  const rq_conversion *conversion = params;
  const size_t size = rq_dtype_size(conversion->dtype);
  if (size == 1 && conversion->by_reciprocal)
    quantize_loop(RQ_UINT8, true, conversion, count, in[0], out);
  else if (size == 1)
    quantize_loop(RQ_UINT8, false, conversion, count, in[0], out);
  else if (size == 2 && conversion->by_reciprocal)
    quantize_loop(RQ_UINT16, true, conversion, count, in[0], out);
  else if (size == 2)
    quantize_loop(RQ_UINT16, false, conversion, count, in[0], out);
  else
    rq_quantize_ref(params, count, in, out);
}

RQ_INLINE void dequantize_loop(rq_dtype dtype, rq_conversion conversion, size_t count,
                               const void *restrict in, float *restrict out) {
  for (size_t i = 0; i < count; i++) {
    if (dtype == RQ_FLOAT16)
      out[i] = rq_float_of_half(((const uint16_t *)in)[i]);
    else
      out[i] = conversion.scale * (float)((int32_t)rq_load_int(dtype, in, i) - conversion.zero_point);
  }
}

static void dequantize_codes(const void *params, size_t count, const void *const *in, void *out) {
  const rq_conversion *conversion = params;
  switch (conversion->dtype) {
    case RQ_FLOAT16: dequantize_loop(RQ_FLOAT16, *conversion, count, in[0], out); break;
    case RQ_INT4:
    case RQ_INT8: dequantize_loop(RQ_INT8, *conversion, count, in[0], out); break;
    case RQ_UINT8: dequantize_loop(RQ_UINT8, *conversion, count, in[0], out); break;
    case RQ_INT16: dequantize_loop(RQ_INT16, *conversion, count, in[0], out); break;
    default: rq_dequantize_ref(params, count, in, out); break;
  }
}

#endif
