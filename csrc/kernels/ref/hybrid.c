/* The reference kernels of dynamic-range quantization.
 * [LiteRT internal/reference/portable_tensor_utils.cc PortableSymmetricQuantizeFloats]
 * [LiteRT internal/reference/portable_tensor_utils.cc PortableAsymmetricQuantizeFloats] */
#include "kernels/hybrid.h"

#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "quant/rescale.h"

rq_bounds rq_hybrid_range_ref(size_t count, const float *values) {
  rq_bounds range = {0, 0};
  for (size_t i = 0; i < count; i++) {
    if (values[i] < range.min) range.min = values[i];
    if (values[i] > range.max) range.max = values[i];
  }
  return range;
}

void rq_hybrid_quantize_ref(size_t count, const float *values, const rq_dynamic_parameters *parameters,
                            rq_dtype dtype, void *codes) {
  const int32_t zero = parameters->zero_point, offset = rq_hybrid_zero(parameters, dtype);
  for (size_t i = 0; i < count; i++) {
    const float steps = values[i] * parameters->inverse;
    const float whole = parameters->ties_to_even ? rintf(steps) : truncf(steps + copysignf(0.5F, steps));
    rq_store_int(dtype, codes, i, offset + rq_clamp(rq_saturate32(whole), INT8_MIN - zero, INT8_MAX - zero));
  }
}

void rq_hybrid_scale_ref(size_t rows, void *data, const rq_hybrid_scaling *scaling) {
  float *value = data;
  for (size_t row = 0; row < rows; row++) {
    for (size_t c = 0; c < scaling->channels; c++, value++) {
      int32_t accumulator;
      memcpy(&accumulator, value, sizeof accumulator);
      if (scaling->weight_sums)
        accumulator = rq_wrap32(accumulator - (int64_t)scaling->zero_point * scaling->weight_sums[c]);
      float real = (float)accumulator * (scaling->scale * scaling->channel_scales[c]);
      if (scaling->bias) real += scaling->bias[c];
      *value = rq_clamp_float(real, scaling->bounds.min, scaling->bounds.max);
    }
  }
}
