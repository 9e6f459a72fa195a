/* LOGISTIC and TANH.
 *
 * [LiteRT activations.cc SigmoidPrepare]
 * [LiteRT activations.cc TanhPrepare] */
#include "quant/sigmoid.h"

#include <math.h>

#include "ops/unary/unary.h"
#include "quant/fixed_point.h"

enum { INTEGER_BITS = 4 }; /* of the fixed-point method's argument */

typedef struct {
  bool is_tanh;
  int32_t zero_point, radius; /* from `radius` codes away from the zero point on, the result is saturated */
  rq_multiplier multiplier;
} fixed_sigmoid;

static int32_t fixed_code(const void *params, int32_t code) {
  const fixed_sigmoid *sigmoid = params;
  const int32_t x = code - sigmoid->zero_point;
  if (x <= -sigmoid->radius) return INT8_MIN;
  if (x >= sigmoid->radius) return INT8_MAX;
  const int32_t argument = rq_rescale_twice(x, sigmoid->multiplier);
  const int32_t result = sigmoid->is_tanh
                             ? rq_rounding_shift(rq_fixed_tanh(argument, INTEGER_BITS), 24)
                             : rq_rounding_shift(rq_fixed_logistic(argument, INTEGER_BITS), 23) + INT8_MIN;
  return rq_clamp(result, INT8_MIN, INT8_MAX);
}

static rq_status plan_fixed_point(rq_node *node, const rq_unary_codes *codes, bool is_tanh) {
  const rq_multiplier multiplier = rq_make_multiplier(ldexp(codes->input_scale, 31 - INTEGER_BITS));
  const double radius = floor(ldexp((1 << INTEGER_BITS) - 1, 31 - INTEGER_BITS - multiplier.exponent));
  const fixed_sigmoid sigmoid = {is_tanh, codes->input_zero_point, rq_saturate32(radius), multiplier};
  return rq_plan_code_map(node, rq_input(node, 0), fixed_code, &sigmoid, sizeof sigmoid);
}

static void logistic_span(const void *input, size_t count, const void *const *in, void *out) {
  rq_table_sigmoids(false, *(const rq_sigmoid_input *)input, count, in[0], out);
}

static void tanh_span(const void *input, size_t count, const void *const *in, void *out) {
  rq_table_sigmoids(true, *(const rq_sigmoid_input *)input, count, in[0], out);
}

static int32_t short_logistic_code(const void *input, int32_t code) {
  return rq_short_logistic((int16_t)code, ((const rq_sigmoid_input *)input)->integer_bits);
}

/* Codes with 4 integer bits are first doubled into 3, saturating. */
static int32_t short_tanh_code(const void *input, int32_t code) {
  const int32_t factor = 1 << (((const rq_sigmoid_input *)input)->integer_bits - 3);
  return rq_short_tanh((int16_t)rq_clamp(code * factor, INT16_MIN, INT16_MAX), 3);
}

static rq_status plan_int16(rq_node *node, const rq_unary_codes *codes, bool is_tanh) {
  int exponent;
  if (codes->input_zero_point) return rq_invalid(node, rq_input(node, 0), "its zero point must be 0");
  if (!rq_is_power_of_two(codes->output_scale, &exponent) || exponent != -15 || codes->output_zero_point)
    return rq_invalid(node, rq_output(node, 0), "its scale must be 1/32768 and its zero point 0");
  const rq_sigmoid_input input =
      is_tanh ? rq_tanh_input(codes->input_scale) : rq_logistic_input(codes->input_scale);
  if (input.integer_bits && rq_unary_rules_for(node)->has_short_sigmoids)
    return rq_plan_code_map(node, rq_input(node, 0), is_tanh ? short_tanh_code : short_logistic_code, &input,
                            sizeof input);
  return rq_plan_word_map(node, rq_input(node, 0), is_tanh ? tanh_span : logistic_span, &input, sizeof input);
}

rq_status rq_sigmoid_prepare(rq_node *node) {
  const rq_math_kind kind = (rq_math_kind)node->op->variant;
  const rq_dtype dtype = rq_input(node, 0)->dtype;
  const rq_unary_rules *rules = rq_unary_rules_for(node);
  const bool is_tanh = kind == RQ_MATH_TANH;
  const rq_curve_method method = dtype != RQ_INT8 ? rules->uint8_sigmoids
                                 : is_tanh        ? rules->int8_tanh
                                                  : rules->int8_logistic;
  if (dtype != RQ_INT16 && method != RQ_CURVE_FIXED_POINT) return rq_plan_curve(node, kind, method);
  rq_unary_codes codes;
  RQ_TRY(rq_start_unary_codes(node, &codes));
  return (dtype == RQ_INT16 ? plan_int16 : plan_fixed_point)(node, &codes, is_tanh);
}
