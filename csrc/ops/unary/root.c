/* SQRT and RSQRT. A negative float gives NaN; a code cannot, so a negative one is an error.
 *
 * [LiteRT elementwise.cc SqrtEvalQuantized]
 * [LiteRT elementwise.cc RsqrtEvalQuantizedInt8] */
#include <math.h>

#include "kernels/convert.h"
#include "ops/unary/unary.h"
#include "quant/fixed_point.h"

enum { FRACTION_BITS = 20 }; /* of the inverse square root of a code */

static rq_status check_not_negative(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  if (rq_find_extremes(input->dtype, input->count, input->data, input->zero_point).least >= 0) return RQ_OK;
  for (size_t i = 0; i < input->count; i++) {
    const int32_t code = (int32_t)rq_load_int(input->dtype, input->data, i);
    if (code < input->zero_point)
      return rq_bad_data(node, input,
                         "element %zu is negative (code %d, zero point %d), so it has no square root", i,
                         code, input->zero_point);
  }
  return RQ_OK;
}

static rq_status start_root(rq_node *node, rq_unary_codes *codes) {
  RQ_TRY(rq_start_unary_codes(node, codes));
  rq_set_data_check(node, check_not_negative);
  return RQ_OK;
}

/* LiteRT truncates here, where other operators round. */
static int32_t sqrt_code(const void *params, int32_t code) {
  const rq_unary_codes *codes = params;
  return rq_output_code(codes,
                        rq_saturate32(truncf(sqrtf(rq_real_input(codes, code)) / codes->output_scale)));
}

rq_status rq_sqrt_prepare(rq_node *node) {
  if (!rq_takes_codes(node)) return rq_float_function_prepare(node);
  rq_unary_codes codes;
  RQ_TRY(start_root(node, &codes));
  return rq_plan_code_map(node, rq_input(node, 0), sqrt_code, &codes, sizeof codes);
}

typedef struct {
  rq_unary_codes codes;
  rq_multiplier to_output;
} iterated_rsqrt;

/* Zero gives the greatest code. */
static int32_t iterated_code(const void *params, int32_t code) {
  const iterated_rsqrt *rsqrt = params;
  const int32_t x = code - rsqrt->codes.input_zero_point;
  if (x <= 0) return rq_dtype_max(rsqrt->codes.dtype);
  rq_multiplier inverse_root = rq_inverse_sqrt_multiplier(x);
  inverse_root.exponent += FRACTION_BITS;
  return rq_output_code(&rsqrt->codes, rq_rescale_twice(rq_rescale_twice(1, inverse_root), rsqrt->to_output));
}

static float sampled_rsqrt(const void *context, float x) {
  return x > 0 ? 1 / sqrtf(x) : INT16_MAX * ((const rq_unary_codes *)context)->output_scale;
}

rq_status rq_rsqrt_prepare(rq_node *node) {
  if (!rq_takes_codes(node)) return rq_float_function_prepare(node);
  const rq_unary_rules *rules = rq_unary_rules_for(node);
  if (rq_input(node, 0)->dtype == RQ_INT8 && rules->truncates_int8_rsqrt) {
    RQ_TRY(rq_plan_curve(node, RQ_MATH_RSQRT, RQ_CURVE_TRUNCATED));
    rq_set_data_check(node, check_not_negative);
    return RQ_OK;
  }
  iterated_rsqrt rsqrt;
  const rq_unary_codes *codes = &rsqrt.codes;
  RQ_TRY(start_root(node, &rsqrt.codes));
  if (codes->dtype == RQ_INT16 && !rules->iterates_int16_rsqrt)
    return rq_plan_interpolation(node, codes, sampled_rsqrt, codes);
  const double unit = rules->recipe == RQ_RECIPE_FLOAT32
                          ? sqrtf(codes->input_scale) * codes->output_scale
                          : sqrt((double)codes->input_scale) * codes->output_scale;
  rsqrt.to_output = rq_make_multiplier(ldexp(1.0 / unit, -FRACTION_BITS));
  return rq_plan_code_map(node, rq_input(node, 0), iterated_code, &rsqrt, sizeof rsqrt);
}
