/* Requantizes the sums of quantized MEAN and SUM, by each method of quant/sum.h. */
#include "quant/sum.h"

#include <math.h>

#include "quant/fixed_point.h"

/* Moves the mantissa up by as many bits as the division will cost it, as far as the exponent allows. */
static rq_multiplier divide_multiplier(rq_multiplier m, int64_t divisor) {
  const int shift = (int)rq_min(31 - rq_leading_zeros((uint32_t)divisor), 31 + m.exponent);
  return (rq_multiplier){(int32_t)(((int64_t)m.mantissa << shift) / divisor), m.exponent - shift,
                         m.real / (double)divisor};
}

void rq_derive_sum_scaling(rq_sum_scaling *scaling) {
  const float length = (float)scaling->length, zero_point = (float)scaling->input_zero_point;
  const float ratio = scaling->input_scale / scaling->output_scale;
  scaling->multiplier = rq_make_multiplier((double)scaling->input_scale / scaling->output_scale);
  if (scaling->method == RQ_SUM_BIASED && !rq_fits_biased_mean(ratio)) scaling->method = RQ_SUM_FLOAT;
  switch (scaling->method) {
    case RQ_SUM_FIXED:
      if (scaling->is_mean) scaling->multiplier = divide_multiplier(scaling->multiplier, scaling->length);
      break;
    case RQ_SUM_AFFINE:
      scaling->factor = scaling->is_mean ? ratio * (1 / length) : ratio;
      scaling->offset = rq_multiply_add(scaling->fuses_multiply_adds, -length * zero_point, scaling->factor,
                                        (float)scaling->output_zero_point);
      break;
    case RQ_SUM_FLOAT:
      scaling->factor = ratio;
      scaling->offset = -zero_point * ratio * (scaling->is_mean ? 1 : length);
      break;
    case RQ_SUM_BIASED: {
      const float bias = zero_point * scaling->input_scale / scaling->output_scale;
      scaling->multiplier = rq_make_multiplier(scaling->input_scale / (length * scaling->output_scale));
      scaling->offset = -truncf(bias + copysignf(0.5F, bias));
      break;
    }
    default: break;
  }
}

static float affine(const rq_sum_scaling *scaling, float x) {
  return rq_multiply_add(scaling->fuses_multiply_adds, x, scaling->factor, scaling->offset);
}

static int64_t scale_sum(const rq_sum_scaling *scaling, size_t position, int64_t sum) {
  const int64_t length = scaling->length, zero_point = scaling->output_zero_point;
  switch (scaling->method) {
    case RQ_SUM_AFFINE: return rq_saturate32(rintf(affine(scaling, (float)sum)));
    case RQ_SUM_FLOAT: {
      const float value = scaling->is_mean ? (float)sum / (float)length : (float)sum;
      return rq_saturate32(roundf(affine(scaling, value))) + zero_point;
    }
    case RQ_SUM_BIASED: {
      const bool in_vector = position % scaling->channels < scaling->channels - scaling->channels % 16;
      return zero_point +
             rq_rescale(sum, scaling->multiplier, in_vector ? RQ_ROUND_TWICE_UP : RQ_ROUND_TWICE) +
             rq_saturate32(scaling->offset);
    }
    case RQ_SUM_THEN_DIVIDED: {
      const int64_t scaled =
          rq_rescale_sum(sum - length * scaling->input_zero_point, scaling->multiplier, scaling->rounding);
      return rq_max(rq_rounding_divide(scaled, length) + zero_point, -rq_dtype_max(scaling->dtype));
    }
    default:
      return rq_rescale_sum(sum - length * scaling->input_zero_point, scaling->multiplier,
                            scaling->rounding) +
             zero_point;
  }
}

/* RQ_SUM_FIXED by RQ_ROUND_TWICE, where no sum overflows: by far the usual case. */
static void scale_twice(const rq_sum_scaling *scaling, size_t count, const int64_t *sums, void *codes) {
  const int32_t centre = (int32_t)scaling->length * scaling->input_zero_point,
                zero_point = scaling->output_zero_point;
  const int32_t min = rq_dtype_min(scaling->dtype), max = rq_dtype_max(scaling->dtype);
  const rq_dtype storage = scaling->dtype == RQ_INT16 ? RQ_UINT16 : RQ_UINT8;
  const rq_multiplier m = scaling->multiplier;
  for (size_t i = 0; i < count; i++)
    rq_store_int(storage, codes, i,
                 rq_clamp((int64_t)rq_rescale_twice((int32_t)sums[i] - centre, m) + zero_point, min, max));
}

void rq_scale_sums(const rq_sum_scaling *scaling, size_t first, size_t count, const int64_t *sums,
                   void *codes) {
  const rq_dtype dtype = scaling->dtype;
  const int32_t min = rq_dtype_min(dtype), max = rq_dtype_max(dtype);
  if (scaling->method == RQ_SUM_FIXED && scaling->rounding == RQ_ROUND_TWICE &&
      scaling->length * (max - min) <= INT32_MAX)
    scale_twice(scaling, count, sums, codes);
  else
    for (size_t i = 0; i < count; i++)
      rq_store_int(dtype, codes, i, rq_clamp(scale_sum(scaling, first + i, sums[i]), min, max));
}

int32_t rq_sum_in_floats(const rq_sum_scaling *scaling, const void *codes, size_t stride) {
  const rq_dtype dtype = scaling->dtype;
  const bool is_raw = scaling->method == RQ_SUM_TRUNCATED;
  const int32_t zero_point = is_raw ? 0 : scaling->input_zero_point;
  const float scale = is_raw ? 1 : scaling->input_scale;
  float sum = 0;
  for (size_t i = 0; i < (size_t)scaling->length; i++)
    sum += (float)(rq_load_int(dtype, codes, i * stride) - zero_point) * scale;
  if (scaling->is_mean) sum /= (float)scaling->length;
  const float code =
      is_raw ? truncf(sum) : roundf(sum / scaling->output_scale + (float)scaling->output_zero_point);
  return rq_clamp(rq_saturate32(code), rq_dtype_min(dtype), rq_dtype_max(dtype));
}
