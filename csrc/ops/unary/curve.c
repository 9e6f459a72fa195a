/* ELU, EXP, GELU and LOG: for codes, a table is filled from the float function.
 *
 * [LiteRT internal/common.h LUTPopulate] */
#include <math.h>

#include "ops/options.h"
#include "ops/unary/unary.h"
#include "quant/table16.h"

typedef struct {
  rq_unary_codes codes;
  rq_math math;
  rq_curve_method method;
} curve;

/* Where it has no value, LOG gives the least that the output can hold. */
static float curve_at(const void *context, float x) {
  const curve *c = context;
  if (c->math.kind == RQ_MATH_LOG && x <= 0)
    return (float)(rq_dtype_min(c->codes.dtype) - c->codes.output_zero_point) * c->codes.output_scale;
  return rq_math_at(&c->math, x);
}

static int32_t curve_code(const void *params, int32_t code) {
  const curve *c = params;
  const float y = curve_at(c, rq_real_input(&c->codes, code));
  const float scale = c->codes.output_scale, zero_point = (float)c->codes.output_zero_point;
  float steps;
  switch (c->method) {
    case RQ_CURVE_OFFSET: steps = rintf(y * (1 / scale) + zero_point) - zero_point; break;
    case RQ_CURVE_DIVIDED: steps = roundf(y / scale); break;
    case RQ_CURVE_TRUNCATED: steps = truncf(y / scale + zero_point) - zero_point; break;
    default: steps = roundf(y * (1 / scale)); break;
  }
  return rq_output_code(&c->codes, rq_saturate32(steps));
}

typedef struct {
  rq_real_fn *function;
  const void *context;
} sampler;

static double sample(double x, const void *context) {
  const sampler *s = context;
  return s->function(s->context, (float)x);
}

static void interpolate(const void *table, size_t count, const void *const *in, void *out) {
  const int16_t *codes = in[0];
  for (size_t i = 0; i < count; i++) ((int16_t *)out)[i] = rq_look_up16(table, codes[i]);
}

rq_status rq_plan_interpolation(rq_node *node, const rq_unary_codes *codes, rq_real_fn *function,
                                const void *context) {
  const rq_table16_spec spec = {
      .input_scale = codes->input_scale,
      .output_scale = codes->output_scale,
      .input_zero_point = codes->input_zero_point,
      .output_zero_point = codes->output_zero_point,
      .in_float = true,
      .fuses_multiply_adds = node->target->fuses_multiply_adds,
      .function = sample,
      .context = &(sampler){function, context},
  };
  rq_table16 table;
  rq_fill_table16(&spec, &table);
  return rq_plan_word_map(node, rq_input(node, 0), interpolate, &table, sizeof table);
}

rq_status rq_plan_curve(rq_node *node, rq_math_kind kind, rq_curve_method method) {
  curve c = {.math.kind = kind, .method = method};
  if (!rq_takes_codes(node)) return rq_plan_float_function(node, &c.math);
  RQ_TRY(rq_start_unary_codes(node, &c.codes));
  if (c.codes.dtype == RQ_INT16) return rq_plan_interpolation(node, &c.codes, curve_at, &c);
  return rq_plan_code_map(node, rq_input(node, 0), curve_code, &c, sizeof c);
}

rq_status rq_curve_prepare(rq_node *node) {
  const rq_math_kind kind = (rq_math_kind)node->op->variant;
  return rq_plan_curve(node, kind, kind == RQ_MATH_ELU ? rq_unary_rules_for(node)->elu : RQ_CURVE_ROUNDED);
}

rq_status rq_gelu_prepare(rq_node *node) {
  const bool approximate = rq_option_flag(node, "approximate");
  return rq_plan_curve(node, approximate ? RQ_MATH_GELU_TANH : RQ_MATH_GELU, RQ_CURVE_ROUNDED);
}
