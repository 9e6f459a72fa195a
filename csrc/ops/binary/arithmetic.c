/* ADD, SUB, MUL, DIV and SQUARED_DIFFERENCE: how each target derives its multipliers.
 *
 * [LiteRT add.cc Prepare]
 * [LiteRT sub.cc PrepareGeneralSubOp]
 * [LiteRT mul.cc Prepare]
 * [LiteRT div.cc Prepare]
 * [LiteRT squared_difference.cc Prepare]
 * [XNNPACK microparams-init.c xnn_init_qs8_add_minmax_scalar_params] */
#include <math.h>

#include "ops/binary/binary.h"
#include "ops/expect.h"
#include "ops/options.h"
#include "quant/sigmoid.h"

typedef struct {
  float a, b, output;
} scales;

static bool is_sum(rq_binary_kind kind) { return kind == RQ_BINARY_ADD || kind == RQ_BINARY_SUB; }

/* Brings both operands to twice the larger scale over 2^headroom, and returns that scale. */
static double align_operands(rq_binary *binary, scales s, int headroom, rq_recipe recipe) {
  const float larger = fmaxf(s.a, s.b);
  binary->a.headroom = binary->b.headroom = headroom;
  binary->a.multiplier = rq_make_multiplier(rq_scale_ratio(s.a, 1, larger, recipe) / 2);
  binary->b.multiplier = rq_make_multiplier(rq_scale_ratio(s.b, 1, larger, recipe) / 2);
  return ldexp(larger, 1 - headroom);
}

/* The targets abort unless this multiplier is below 1. A product in double gives the right answer there. */
static void scale_result(rq_binary *binary, double real) {
  binary->multiplier = rq_make_multiplier(real);
  if (binary->multiplier.exponent > 0) binary->rounding = RQ_ROUND_FLOAT64;
}

static void derive_sum(rq_binary *binary, scales s, const rq_binary_rules *rules) {
  const int headroom = rq_sum_headroom(rules, binary->a.dtype, binary->kind == RQ_BINARY_SUB);
  const rq_recipe recipe = binary->kind == RQ_BINARY_SUB ? rules->sub_recipe : RQ_RECIPE_FLOAT64;
  const double ratio = align_operands(binary, s, headroom, recipe) / s.output;
  scale_result(binary, recipe == RQ_RECIPE_FLOAT32 ? (float)ratio : ratio);
}

/* Where all three int16 scales are powers of two, one operand may simply be shifted right to the output's
 * scale, which the other must have. The targets refuse other powers of two; those take the general way. */
static bool derive_shifted_sum(rq_binary *binary, scales s) {
  int a, b, output;
  if (!rq_is_power_of_two(s.a, &a) || !rq_is_power_of_two(s.b, &b) ||
      !rq_is_power_of_two(s.output, &output) || rq_max(a, b) != output)
    return false;
  binary->a.headroom = binary->b.headroom = 1; /* so that the high multiply, by one half, is exact */
  binary->a.multiplier = rq_make_multiplier(ldexp(0.5, a - output));
  binary->b.multiplier = rq_make_multiplier(ldexp(0.5, b - output));
  binary->multiplier = rq_make_multiplier(1);
  /* That is what a rounding shift of int16 comes to from 16 bits on.
   * [gemmlowp fixedpoint.h RoundingDivideByPOT] */
  if (output - a >= 16) binary->a.rounding = RQ_OPERAND_SIGN;
  if (output - b >= 16) binary->b.rounding = RQ_OPERAND_SIGN;
  return true;
}

/* XNNPACK multiplies by whole factors of up to 21 bits, then shifts once. With this headroom, applying such a
 * factor as a multiplier rounds nothing. */
static bool derive_delegated_sum(rq_binary *binary, scales s) {
  enum { HEADROOM = 22 };
  const float a = s.a / s.output, b = s.b / s.output;
  if (!rq_delegates_summand(a) || !rq_delegates_summand(b)) return false;
  const int shift = 20 - ilogbf(fmaxf(a, b));
  binary->a.headroom = binary->b.headroom = HEADROOM;
  binary->a.multiplier = rq_make_multiplier(ldexp(rintf(ldexpf(a, shift)), -HEADROOM));
  binary->b.multiplier = rq_make_multiplier(ldexp(rintf(ldexpf(b, shift)), -HEADROOM));
  binary->multiplier = rq_make_multiplier(ldexp(1, -shift));
  binary->rounding = RQ_ROUND_ONCE;
  return true;
}

static bool derive_delegated(rq_binary *binary, scales s, const rq_binary_rules *rules) {
  if (binary->a.dtype == RQ_INT16) return false;
  if (is_sum(binary->kind)) return derive_delegated_sum(binary, s);
  const float ratio = s.a * s.b / s.output;
  if (binary->kind != RQ_BINARY_MUL || !rq_delegates_product(ratio)) return false;
  binary->multiplier = rq_make_multiplier(ratio);
  binary->rounding = rules->delegated_mul;
  return true;
}

static void derive_product(rq_binary *binary, scales s, const rq_binary_rules *rules) {
  /* From int16 to 8 bits the scales are ignored: 32768ths go in and 128ths come out, rounded at bits 15
   * and 23. */
  if (binary->output_type != binary->a.dtype)
    binary->multiplier = (rq_multiplier){1 << 16, -8, 0x1p-23};
  else
    binary->multiplier = rq_make_multiplier(rq_scale_ratio(s.a, s.b, s.output, rules->mul_recipe));
  /* A product of bytes could wrap here. Vector kernels have gone wrong long before, and are warned of. */
  if (rules->adds_in_vectors && binary->a.dtype != RQ_INT16 && binary->multiplier.exponent > 15)
    binary->rounding = RQ_ROUND_FLOAT64;
}

static double quotient_scale(scales s, rq_recipe recipe) {
  return recipe == RQ_RECIPE_FLOAT32 ? s.a / (s.b * s.output) : s.a / ((double)s.b * s.output);
}

static void derive_squared_difference(rq_binary *binary, scales s) {
  const double scale = align_operands(binary, s, rq_square_headroom(binary->a.dtype), RQ_RECIPE_FLOAT64);
  scale_result(binary, scale * scale / s.output);
}

static bool derive_shifted_sum_if_asked(const rq_node *node, rq_binary *binary, scales s,
                                        const rq_binary_rules *rules) {
  return is_sum(binary->kind) && binary->a.dtype == RQ_INT16 && rules->shifts_powers_of_two &&
         rq_option_flag(node, "pot_scale_int16") && derive_shifted_sum(binary, s);
}

static void derive(rq_binary *binary, scales s, const rq_binary_rules *rules) {
  switch (binary->kind) {
    case RQ_BINARY_MUL: derive_product(binary, s, rules); break;
    case RQ_BINARY_DIV: binary->multiplier = rq_make_multiplier(quotient_scale(s, rules->div_recipe)); break;
    case RQ_BINARY_SQUARED_DIFFERENCE: derive_squared_difference(binary, s); break;
    default:
      derive_sum(binary, s, rules);
      if (binary->rounding == RQ_ROUND_ONCE) binary->a.rounding = binary->b.rounding = RQ_OPERAND_ONCE;
  }
}

static rq_rounding rounding_of(const rq_node *node, const rq_target *target, rq_binary_kind kind) {
  const size_t count = rq_output(node, 0)->count;
  const bool broadcasts = rq_input(node, 0)->count != count || rq_input(node, 1)->count != count;
  const bool once = target->binary.rounds_equal_shapes_once && !broadcasts &&
                    (kind == RQ_BINARY_ADD || kind == RQ_BINARY_MUL);
  return once ? RQ_ROUND_ONCE : target->rounding;
}

static rq_operand in_vector(rq_operand operand, rq_vectors vectors) {
  if (vectors.floors) {
    operand.rounding = RQ_OPERAND_FLOORED;
  } else {
    operand.headroom += operand.multiplier.exponent;
    operand.multiplier.exponent = 0;
  }
  return operand;
}

static rq_status finish_sum_in_vectors(rq_node *node, const rq_binary *tail) {
  const rq_vectors vectors = rq_vectors_of_sum(node);
  rq_binary body = *tail;
  body.a = in_vector(tail->a, vectors);
  body.b = in_vector(tail->b, vectors);
  return rq_finish_binary_in_vectors(node, vectors, &body, tail);
}

static rq_status plan_codes(rq_node *node, rq_bounds bounds, rq_binary *binary) {
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1), *output = rq_output(node, 0);
  const scales s = {a->scale, b->scale, output->scale};
  const bool delegated = node->target->undelegated && derive_delegated(binary, s, &node->target->binary);
  const rq_target *target = delegated ? node->target : rq_undelegated(node->target);
  const rq_code_range range =
      rq_activation_range(bounds, output->dtype, s.output, output->zero_point, &target->activation);
  binary->min = range.min;
  binary->max = range.max;
  if (delegated || derive_shifted_sum_if_asked(node, binary, s, &target->binary))
    return rq_finish_binary(node, binary);
  binary->rounding = rounding_of(node, target, binary->kind);
  derive(binary, s, &target->binary);
  const bool in_vectors = binary->kind == RQ_BINARY_ADD && target->binary.adds_in_vectors;
  return in_vectors ? finish_sum_in_vectors(node, binary) : rq_finish_binary(node, binary);
}

typedef struct {
  scales s;
  int32_t a_zero_point, b_zero_point, zero_point;
} float_square;

static void square_in_float(const void *params, size_t count, const void *const *in, void *out) {
  const float_square f = *(const float_square *)params;
  const int8_t *a = in[0], *b = in[1];
  int8_t *y = out;
  for (size_t i = 0; i < count; i++) {
    const float difference = (float)(a[i] - f.a_zero_point) * f.s.a - (float)(b[i] - f.b_zero_point) * f.s.b;
    y[i] = (int8_t)fminf(difference * difference / f.s.output + (float)f.zero_point, INT8_MAX);
  }
}

static rq_status plan_float_square(rq_node *node) {
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1), *output = rq_output(node, 0);
  const float_square f = {
      {a->scale, b->scale, output->scale}, a->zero_point, b->zero_point, output->zero_point};
  rq_add_tensor_operand(node, a, &a->shape);
  rq_add_tensor_operand(node, b, &b->shape);
  return rq_set_span_function(node, square_in_float, &f, sizeof f);
}

rq_status rq_arithmetic_prepare(rq_node *node) {
  const rq_tensor *a = rq_input(node, 0), *output = rq_output(node, 0);
  const bool may_narrow = node->op->variant == RQ_BINARY_MUL && a->dtype == RQ_INT16;
  RQ_TRY(rq_expect_same_dtype(node, rq_input(node, 1), a));
  RQ_TRY(rq_expect_dtype(node, output, may_narrow ? RQ_CODES : 1U << a->dtype));
  rq_binary binary;
  rq_bounds bounds;
  RQ_TRY(rq_start_binary(node, &binary));
  RQ_TRY(rq_fused_bounds(node, &bounds));
  if (a->dtype == RQ_FLOAT32 && binary.kind != RQ_BINARY_SQUARED_DIFFERENCE)
    bounds = rq_float_range(bounds, &node->target->activation);
  binary.float_min = bounds.min;
  binary.float_max = bounds.max;
  const bool is_plain_int16 =
      output->dtype == RQ_INT16 && !rq_has_scale(output) && binary.kind != RQ_BINARY_DIV;
  if (!rq_dtype_in(a->dtype, RQ_CODES) || is_plain_int16) return rq_finish_binary(node, &binary);
  RQ_TRY(rq_quantize_operand(node, a, &binary.a));
  RQ_TRY(rq_quantize_operand(node, rq_input(node, 1), &binary.b));
  RQ_TRY(rq_quantize_result(node, &binary));
  if (binary.kind == RQ_BINARY_SQUARED_DIFFERENCE && a->dtype == RQ_INT8 &&
      node->target->binary.squares_in_float)
    return plan_float_square(node);
  return plan_codes(node, bounds, &binary);
}
