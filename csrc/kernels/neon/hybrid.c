/* Dynamic-range quantization, on NEON.
 *
 * Bounds are applied by comparing and selecting: the minimum and maximum instructions treat NaN and the sign
 * of zero differently from the reference. */
#include "kernels/hybrid.h"

#include <arm_neon.h>

#include "base/dtype.h"
#include "base/numbers.h"

/* Both give `b` if either is NaN. */
static inline float32x4_t lesser(float32x4_t a, float32x4_t b) { return vbslq_f32(vcltq_f32(a, b), a, b); }
static inline float32x4_t greater(float32x4_t a, float32x4_t b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }

rq_bounds rq_hybrid_range_neon(size_t count, const float *values) {
  const size_t whole = count / 8 * 8;
  const rq_bounds rest = rq_hybrid_range_ref(count - whole, values + whole);
  float32x4_t least = vdupq_n_f32(rest.min), greatest = vdupq_n_f32(rest.max);
  float32x4_t least_odd = least, greatest_odd = greatest;
  for (size_t i = 0; i < whole; i += 8) {
    const float32x4_t even = vld1q_f32(values + i), odd = vld1q_f32(values + i + 4);
    least = lesser(even, least), greatest = greater(even, greatest);
    least_odd = lesser(odd, least_odd), greatest_odd = greater(odd, greatest_odd);
  }
  return (rq_bounds){vminvq_f32(lesser(least, least_odd)), vmaxvq_f32(greater(greatest, greatest_odd))};
}

static inline int16x4_t quantize_four(const float *values, rq_dynamic_parameters parameters) {
  float32x4_t steps = vmulq_n_f32(vld1q_f32(values), parameters.inverse);
  steps = greater(steps, vdupq_n_f32((float)(INT8_MIN - parameters.zero_point)));
  steps = lesser(steps, vdupq_n_f32((float)(INT8_MAX - parameters.zero_point)));
  if (parameters.ties_to_even) return vmovn_s32(vcvtnq_s32_f32(steps));
  const float32x4_t half = vbslq_f32(vdupq_n_u32(1U << 31), steps, vdupq_n_f32(0.5F));
  return vmovn_s32(vcvtq_s32_f32(vaddq_f32(steps, half)));
}

void rq_hybrid_quantize_neon(size_t count, const float *values, const rq_dynamic_parameters *parameters,
                             rq_dtype dtype, void *codes) {
  const rq_dynamic_parameters own = *parameters;
  const uint8x8_t zero = vdup_n_u8((uint8_t)rq_hybrid_zero(&own, dtype));
  const size_t whole = count / 8 * 8;
  for (size_t i = 0; i < whole; i += 8) {
    const int16x8_t words = vcombine_s16(quantize_four(values + i, own), quantize_four(values + i + 4, own));
    if (dtype == RQ_INT16)
      vst1q_s16((int16_t *)codes + i, words);
    else
      vst1_u8((uint8_t *)codes + i, vadd_u8(vreinterpret_u8_s8(vmovn_s16(words)), zero));
  }
  rq_hybrid_quantize_ref(count - whole, values + whole, parameters, dtype,
                         (char *)codes + whole * rq_dtype_size(dtype));
}

void rq_hybrid_scale_neon(size_t rows, void *data, const rq_hybrid_scaling *scaling) {
  const rq_hybrid_scaling all = *scaling;
  const size_t whole = all.channels / 4 * 4;
  const rq_hybrid_scaling tail = rq_scaling_from(all, whole);
  const float32x4_t min = vdupq_n_f32(all.bounds.min), max = vdupq_n_f32(all.bounds.max);
  for (float *row = data; rows; rows--, row += all.channels) {
    for (size_t c = 0; c < whole; c += 4) {
      uint32x4_t sums = vreinterpretq_u32_u8(vld1q_u8((const uint8_t *)(row + c)));
      if (all.weight_sums)
        sums = vmlsq_n_u32(sums, vld1q_u32((const uint32_t *)all.weight_sums + c), (uint32_t)all.zero_point);
      float32x4_t real = vmulq_f32(vcvtq_f32_s32(vreinterpretq_s32_u32(sums)),
                                   vmulq_n_f32(vld1q_f32(all.channel_scales + c), all.scale));
      if (all.bias) real = vaddq_f32(real, vld1q_f32(all.bias + c));
      vst1q_f32(row + c, lesser(max, greater(min, real)));
    }
    if (tail.channels) rq_hybrid_scale_ref(1, row + whole, &tail);
  }
}
