/* Derives the exponential tables and the normalizing reciprocal of quantized softmax. */
#include "quant/softmax.h"

#include <math.h>

#include "quant/fixed_point.h"

void rq_derive_softmax8(double step, rq_softmax8 *softmax) {
  softmax->to_q5 = rq_make_multiplier(fmin(ldexp(step, 26), INT32_MAX));
  softmax->radius = rq_saturate32(floor(ldexp(31, 26 - softmax->to_q5.exponent)));
  for (int32_t distance = 0; distance < RQ_DISTANCES; distance++)
    softmax->weights[distance] =
        distance > softmax->radius ? 0 : rq_fixed_exp(rq_rescale_twice(-distance, softmax->to_q5), 5);
}

void rq_fill_float_weights(float step, float weights[RQ_DISTANCES]) {
  for (int distance = 0; distance < RQ_DISTANCES; distance++)
    weights[distance] = expf(-step * (float)distance);
}

void rq_fill_integer_weights(float step, uint16_t weights[RQ_DISTANCES]) {
  weights[0] = UINT16_MAX; /* even if the step is infinite */
  for (int distance = 1; distance < RQ_DISTANCES; distance++)
    weights[distance] = (uint16_t)roundf(expf(-step * (float)distance) * UINT16_MAX);
}

static double exponential(double x, const void *in_float) {
  return *(const bool *)in_float ? expf((float)x) : exp(x);
}

static double one_over_one_plus(double x, const void *in_float) {
  return *(const bool *)in_float ? 1 / (1 + (float)x) : 1 / (1 + x);
}

void rq_derive_softmax16(double step, bool float_tables, bool rounds_once, rq_softmax16 *softmax) {
  softmax->rounds_once = rounds_once;
  rq_table16_spec spec = {.input_scale = 10.0 / UINT16_MAX,
                          .output_scale = 2.0 / UINT16_MAX,
                          .input_zero_point = INT16_MAX,
                          .in_float = float_tables,
                          .function = exponential,
                          .context = &float_tables};
  /* Capped where a distance of 1 is already off the table, so that no distance can overflow. */
  softmax->to_table = rq_make_multiplier(fmin(step / spec.input_scale, UINT16_MAX));
  rq_fill_table16(&spec, &softmax->exp);
  spec.input_scale = 1.0 / UINT16_MAX;
  spec.input_zero_point = INT16_MIN;
  spec.function = one_over_one_plus;
  rq_fill_table16(&spec, &softmax->reciprocal);
}

/* A high multiply by the reciprocal and a rounding shift, as one operation. The targets abort once the shift
 * passes 31 bits, as it does for 512 equal inputs; here it goes on until every fraction is 0. */
rq_fraction rq_softmax8_normalizer(uint64_t sum, rq_dtype output_type) {
  const int zeros = __builtin_clzll(sum), bits = 8 * (int)rq_dtype_size(output_type);
  const int32_t above_one = (int32_t)(sum << zeros >> 32 & INT32_MAX);
  const int shift = (int)rq_min(63 - zeros + RQ_WEIGHT_SHIFT - bits, 32);
  return (rq_fraction){(uint32_t)rq_fixed_one_over_one_plus(above_one), 31 + shift,
                       ((uint64_t)1 << 30) + ((uint64_t)1 << (30 + shift))};
}

rq_fraction rq_softmax16_normalizer(const rq_softmax16 *softmax, uint64_t sum) {
  const int zeros = __builtin_clzll(sum), shift = 63 - zeros;
  const int64_t in_q16 = (int64_t)((sum << zeros >> 46) + 1) >> 1; /* the sum scaled into [1, 2] */
  const int16_t code = (int16_t)rq_min(in_q16 - 65536 + INT16_MIN, INT16_MAX);
  return (rq_fraction){(uint32_t)rq_look_up16(&softmax->reciprocal, code), shift, (uint64_t)1 << (shift - 1)};
}
