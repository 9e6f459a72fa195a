/* Validation and planning common to the unary element-wise operators. */
#include "ops/unary/unary.h"

#include "base/reals.h"
#include "kernels/loops.h"
#include "ops/expect.h"

static rq_status start(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  return rq_start_elementwise(node, &input->shape);
}

rq_status rq_plan_unary(rq_node *node, rq_span_fn *apply, const void *params, size_t size) {
  RQ_TRY(start(node));
  rq_add_tensor_operand(node, rq_input(node, 0), &rq_input(node, 0)->shape);
  return rq_set_span_function(node, apply, params, size);
}

typedef struct {
  rq_math math;
  rq_math_fn *kernel;
} float_function;

static void map_floats(const void *params, size_t count, const void *const *in, void *out) {
  const float_function *function = params;
  function->kernel(&function->math, count, in[0], out);
}

static void map_halves(const void *params, size_t count, const void *const *in, void *out) {
  const uint16_t *from = in[0];
  uint16_t *to = out;
  for (size_t i = 0; i < count; i++) to[i] = rq_half_of_float(rq_math_at(params, rq_float_of_half(from[i])));
}

rq_status rq_plan_float_function(rq_node *node, const rq_math *math) {
  if (rq_input(node, 0)->dtype == RQ_FLOAT16) return rq_plan_unary(node, map_halves, math, sizeof *math);
  const rq_loops *loops = rq_choose_loops(node->host->cpu);
  const float_function function = {*math, loops->math};
  node->kernel = loops->name;
  return rq_plan_unary(node, map_floats, &function, sizeof function);
}

rq_status rq_float_function_prepare(rq_node *node) {
  return rq_plan_float_function(node, &(rq_math){.kind = (rq_math_kind)node->op->variant});
}

rq_status rq_start_unary_codes(rq_node *node, rq_unary_codes *codes) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  *codes =
      (rq_unary_codes){output->dtype, input->scale, output->scale, input->zero_point, output->zero_point};
  RQ_TRY(start(node));
  RQ_TRY(rq_expect_quantized(node, input));
  return rq_expect_quantized(node, output);
}

static int32_t rescaled_code(const void *binary, int32_t code) { return rq_binary_code_at(binary, code, 0); }

rq_binary rq_describe_rescaling(const rq_node *node, rq_multiplier multiplier, rq_rounding rounding,
                                int32_t zero_point, rq_code_range range) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  return (rq_binary){
      .kind = RQ_BINARY_FIRST,
      .a = {input->dtype, input->zero_point},
      .output_type = output->dtype,
      .quantized = true,
      .multiplier = multiplier,
      .rounding = rounding,
      .zero_point = zero_point,
      .min = range.min,
      .max = range.max,
  };
}

rq_status rq_plan_rescaling(rq_node *node, rq_multiplier multiplier, rq_rounding rounding, int32_t zero_point,
                            rq_code_range range) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  const rq_binary binary = rq_describe_rescaling(node, multiplier, rounding, zero_point, range);
  if (rq_dtype_size(input->dtype) == 1 && rq_dtype_size(output->dtype) == 1)
    return rq_plan_code_map(node, input, rescaled_code, &binary, sizeof binary);
  rq_binary_plan plan;
  rq_plan_binary(&binary, node->host->cpu, &plan);
  node->kernel = plan.kernel;
  rq_add_tensor_operand(node, input, &input->shape);
  return rq_set_span_function(node, plan.apply, &plan, sizeof plan);
}

rq_status rq_plan_two_slopes(rq_node *node, rq_multiplier above, rq_multiplier below, int sign,
                             rq_rounding rounding) {
  static const int8_t slopes[] = {1, -1};
  const rq_tensor *input = rq_input(node, 0);
  rq_binary binary = rq_describe_rescaling(node, above, rounding, rq_output(node, 0)->zero_point,
                                           (rq_code_range){INT16_MIN, INT16_MAX});
  binary.kind = RQ_BINARY_PRELU;
  binary.b.dtype = RQ_INT8;
  binary.negative_multiplier = below;
  rq_binary_plan plan;
  rq_plan_binary(&binary, node->host->cpu, &plan);
  node->kernel = plan.kernel;
  rq_add_tensor_operand(node, input, &input->shape);
  rq_add_fixed_operand(node, &slopes[sign < 0], &(rq_shape){0}, sizeof *slopes);
  return rq_set_span_function(node, plan.apply, &plan, sizeof plan);
}

bool rq_coarse_multiplier(float factor, rq_multiplier *multiplier) {
  if (!(fabsf(factor) >= 0x1p-8F && factor <= 128 && factor >= -128 + 0x1p-8F)) return false;
  *multiplier = rq_make_multiplier(rintf(256 * factor) / 256);
  return true;
}
