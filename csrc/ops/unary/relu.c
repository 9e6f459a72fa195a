/* RELU, RELU6, RELU_N1_TO_1, RELU_0_TO_1 and LEAKY_RELU.
 *
 * [LiteRT activations.cc ReluPrepare]
 * [LiteRT activations.cc LeakyReluPrepare] */
#include <math.h>

#include "ops/options.h"
#include "ops/unary/unary.h"

/* These operators are named after the fused activations that they equal. */
rq_status rq_relu_prepare(rq_node *node) {
  rq_bounds bounds = {0};
  rq_find_activation(node->op->name, &bounds);
  if (!rq_takes_codes(node))
    return rq_plan_float_function(node, &(rq_math){RQ_MATH_CLAMP, bounds.min, bounds.max});
  rq_unary_codes codes;
  RQ_TRY(rq_start_unary_codes(node, &codes));
  if (bounds.max == 6 && codes.dtype != RQ_UINT8 && rq_unary_rules_for(node)->relu6_keeps_codes) {
    codes.output_scale = codes.input_scale;
    codes.output_zero_point = codes.input_zero_point;
  }
  const rq_code_range range = rq_activation_range(bounds, codes.dtype, codes.output_scale,
                                                  codes.output_zero_point, &node->target->unary.relu_limits);
  const rq_multiplier multiplier = rq_slope_multiplier(node, &codes, 1);
  return rq_plan_rescaling(node, multiplier, node->target->rounding, codes.output_zero_point, range);
}

typedef struct {
  rq_unary_codes codes;
  rq_multiplier above, below; /* zero */
  rq_rounding rounding;
  bool by_magnitude; /* a negative slope is taken by its magnitude, and the result negated */
} two_slopes;

static int32_t leaky_code(const void *params, int32_t code) {
  const two_slopes *slopes = params;
  const int32_t x = code - slopes->codes.input_zero_point;
  rq_multiplier m = x >= 0 ? slopes->above : slopes->below;
  const int64_t sign = m.mantissa < 0 && slopes->by_magnitude ? -1 : 1;
  m.mantissa = rq_wrap32(sign * m.mantissa);
  return rq_output_code(&slopes->codes, sign * rq_rescale(x, m, slopes->rounding));
}

static int32_t truncated_leaky_code(const void *alpha, int32_t code) {
  return code > 0 ? code
                  : rq_clamp(rq_saturate32(truncf((float)code * *(const float *)alpha)), INT8_MIN, INT8_MAX);
}

rq_status rq_leaky_relu_prepare(rq_node *node) {
  const float alpha = rq_option_float(node, "alpha", 0);
  if (!rq_takes_codes(node))
    return rq_plan_float_function(node, &(rq_math){RQ_MATH_LEAKY_RELU, .slope = alpha});
  if (!isfinite(alpha)) return rq_invalid(node, NULL, "alpha is %g; it must be finite", alpha);
  two_slopes slopes = {.rounding = RQ_ROUND_ONCE};
  const rq_unary_codes *codes = &slopes.codes;
  RQ_TRY(rq_start_unary_codes(node, &slopes.codes));
  const float ratio = codes->input_scale / codes->output_scale;
  if (rq_unary_rules_for(node)->truncates_leaky_relu && ratio == 1 && !codes->input_zero_point &&
      !codes->output_zero_point)
    return rq_plan_code_map(node, rq_input(node, 0), truncated_leaky_code, &alpha, sizeof alpha);
  const bool in_256ths = codes->dtype != RQ_INT16 && rq_unary_rules_for(node)->multiplies_in_256ths &&
                         rq_coarse_multiplier(ratio, &slopes.above) &&
                         rq_coarse_multiplier(ratio * alpha, &slopes.below);
  if (!in_256ths) {
    slopes.rounding = node->target->rounding;
    slopes.by_magnitude = slopes.rounding == RQ_ROUND_TWICE &&
                          !(codes->dtype == RQ_INT16 && rq_unary_rules_for(node)->keeps_sign_of_int16_slope);
    slopes.above = rq_slope_multiplier(node, codes, 1);
    slopes.below = rq_slope_multiplier(node, codes, alpha);
  }
  if (codes->dtype == RQ_INT16 && !codes->input_zero_point && alpha >= 0)
    return rq_plan_two_slopes(node, slopes.above, slopes.below, 1, slopes.rounding);
  return rq_plan_code_map(node, rq_input(node, 0), leaky_code, &slopes, sizeof slopes);
}
