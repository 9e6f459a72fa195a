/* Which types the operators with weights take, and how the target multiplies them. */
#include <math.h>
#include <string.h>

#include "ops/expect.h"
#include "ops/linear/linear.h"
#include "ops/options.h"
#include "ops/warnings.h"

static bool is_matrix_product(rq_linear_op op) {
  return op == RQ_LINEAR_FULLY_CONNECTED || op == RQ_LINEAR_MATMUL;
}

static bool is_per_channel(const rq_tensor *weights) { return weights->spec->quantization.count > 1; }

static bool has_zero_points(const rq_tensor *weights) {
  const rq_quantization *quantization = &weights->spec->quantization;
  for (size_t i = 0; i < quantization->count; i++)
    if (quantization->zero_points[i]) return true;
  return false;
}

static bool has_one_scale(const rq_tensor *weights) {
  const rq_quantization *quantization = &weights->spec->quantization;
  for (size_t i = 1; i < quantization->count; i++)
    if (quantization->scales[i] != weights->scale) return false;
  return true;
}

static rq_status expect_types(const rq_node *node, const rq_operands *operands) {
  const rq_dtype input = operands->input->dtype;
  rq_dtypes weights = RQ_I4 | RQ_I8, bias = RQ_I32, output = 1U << input;
  if (input == RQ_FLOAT32) weights |= RQ_U8 | RQ_F32, bias = RQ_F32;
  if (input == RQ_UINT8) weights = RQ_U8;
  if (input == RQ_INT16) weights |= RQ_I16, bias |= RQ_I64;
  if (input != RQ_FLOAT32 && operands->op == RQ_LINEAR_FULLY_CONNECTED) output |= RQ_I16;
  if (input == RQ_INT8 && operands->op == RQ_LINEAR_MATMUL) output |= RQ_I32;
  RQ_TRY(rq_expect_dtype(node, operands->weights, weights));
  if (operands->bias) RQ_TRY(rq_expect_dtype(node, operands->bias, bias));
  return rq_expect_dtype(node, rq_output(node, 0), output);
}

static rq_status expect_scale_count(const rq_node *node, const rq_operands *operands, size_t channels) {
  const rq_tensor *weights = operands->weights;
  const rq_quantization *quantization = &weights->spec->quantization;
  const int32_t block = quantization->block_size;
  if (!quantization->count) return rq_expect_quantized(node, weights);
  if (block) {
    if (operands->op != RQ_LINEAR_FULLY_CONNECTED || operands->input->dtype != RQ_FLOAT32)
      return rq_unsupported(node, weights,
                            "only a FULLY_CONNECTED on float32 takes weights quantized in blocks");
    if (block < 0 || weights->shape.dims[1] % block || quantization->count != weights->count / (size_t)block)
      return rq_invalid(node, weights, "%zu blocks of %d do not tile its rows", quantization->count, block);
    return RQ_OK;
  }
  if (quantization->count == 1) return RQ_OK;
  if (quantization->count != channels)
    return rq_invalid(node, weights, "it has %zu scales for %zu output channels", quantization->count,
                      channels);
  if (quantization->axis == operands->channel_axis) return RQ_OK;
  return rq_warn(node, "%s applies its weights' scales to the output channels, whatever axis they name",
                 node->op->name);
}

/* Looser than for activations: converters give a scale of 0 to a channel whose weights are all 0. */
static rq_status expect_weight_quantization(const rq_node *node, const rq_operands *operands,
                                            size_t channels) {
  RQ_TRY(expect_scale_count(node, operands, channels));
  const rq_tensor *weights = operands->weights;
  const rq_quantization *quantization = &weights->spec->quantization;
  for (size_t i = 0; i < quantization->count; i++) {
    const float scale = quantization->scales[i];
    const int32_t zero_point = quantization->zero_points[i];
    if (!(scale >= 0) || isinf(scale))
      return rq_invalid(node, weights, "scale %zu is %g; it must be finite and not negative", i, scale);
    if (zero_point < rq_dtype_min(weights->dtype) || zero_point > rq_dtype_max(weights->dtype))
      return rq_invalid(node, weights, "zero point %zu is %d, which its type cannot hold", i, zero_point);
  }
  return RQ_OK;
}

/* Signed weights are symmetric, but for the matrix products' with one scale. */
static rq_status choose_weight_zero_points(const rq_node *node, const rq_operands *operands,
                                           rq_layer_spec *spec) {
  const rq_tensor *weights = operands->weights;
  spec->subtract_weight_zero_points =
      weights->dtype == RQ_UINT8 || (is_matrix_product(operands->op) && !is_per_channel(weights));
  if (spec->subtract_weight_zero_points || !has_zero_points(weights)) return RQ_OK;
  if (operands->op == RQ_LINEAR_CONV)
    return rq_invalid(node, weights, "signed weights must have zero points of 0");
  return rq_warn(node, "%s ignores the zero points of its signed weights", node->op->name);
}

/* int16 sums take 64 bits unless the node asks for 32, by its bias or by an option. */
static bool has_wide_accumulator(const rq_node *node, const rq_operands *operands) {
  if (operands->input->dtype != RQ_INT16) return false;
  if (operands->weights->dtype == RQ_INT16) return true;
  if (operands->bias) return operands->bias->dtype == RQ_INT64;
  return strcmp(rq_option_text(node, "quantized_bias_type", ""), "INT32") != 0;
}

static bool xnnpack_takes(const rq_node *node, const rq_operands *operands) {
  (void)node;
  return operands->input->dtype != RQ_INT16;
}

static void choose_rescaling(const rq_node *node, const rq_operands *operands, rq_layer_spec *spec) {
  const rq_linear_rules *target = &rq_linear_rules_of[node->target];
  const rq_rescale_rules *rules = &target->ops[operands->op];
  const rq_tensor *weights = operands->weights;
  rq_rounding *rounding = &spec->conv.requant.rounding;
  spec->conv.wide_accumulator = has_wide_accumulator(node, operands);
  *rounding = spec->conv.wide_accumulator ? rules->wide : rules->narrow;
  spec->recipe = is_per_channel(weights)      ? rules->per_channel
                 : weights->dtype == RQ_UINT8 ? rules->uint8
                                              : rules->per_tensor;
  if (weights->dtype == RQ_INT16) *rounding = RQ_ROUND_WIDE;
  if (*rounding == RQ_ROUND_FLOAT64) spec->recipe = RQ_RECIPE_DOUBLE;
  if (target->delegates && xnnpack_takes(node, operands)) {
    *rounding = RQ_ROUND_FLOAT32;
    spec->recipe = RQ_RECIPE_FLOAT;
  }
}

static rq_status choose_integer(const rq_node *node, const rq_operands *operands, rq_layer_spec *spec) {
  const rq_tensor *input = operands->input, *output = rq_output(node, 0);
  if (output->dtype == RQ_INT32) { /* the plain product of the codes */
    spec->conv.requant = (rq_requant){.min = INT32_MIN, .max = INT32_MAX};
    return RQ_OK;
  }
  RQ_TRY(rq_expect_quantized(node, input));
  RQ_TRY(rq_expect_quantized(node, output));
  RQ_TRY(expect_weight_quantization(node, operands, spec->conv.out_channels));
  RQ_TRY(choose_weight_zero_points(node, operands, spec));
  rq_code_range range;
  RQ_TRY(rq_fused_range(node, output, &range));
  spec->input_scale = input->scale;
  spec->output_scale = output->scale;
  spec->conv.input_zero_point = input->zero_point;
  spec->conv.requant = (rq_requant){.zero_point = output->zero_point, .min = range.min, .max = range.max};
  choose_rescaling(node, operands, spec);
  return RQ_OK;
}

static rq_dynamic_mode dynamic_mode(const rq_node *node, const rq_operands *operands, const rq_conv *conv) {
  const rq_linear_rules *target = &rq_linear_rules_of[node->target];
  if (target->dequantizes_matrices && operands->op == RQ_LINEAR_FULLY_CONNECTED) return RQ_DYNAMIC_NONE;
  if (target->delegates && xnnpack_takes(node, operands)) return RQ_DYNAMIC_ASYMMETRIC_EVEN;
  bool symmetric = false;
  if (operands->op == RQ_LINEAR_CONV) symmetric = has_one_scale(operands->weights) && conv->groups == 1;
  if (is_matrix_product(operands->op))
    symmetric = !rq_option_flag(node, "asymmetric_quantize_inputs") &&
                !operands->weights->spec->quantization.block_size;
  return symmetric ? RQ_DYNAMIC_SYMMETRIC : RQ_DYNAMIC_ASYMMETRIC;
}

static rq_status choose_float(const rq_node *node, const rq_operands *operands, rq_layer_spec *spec) {
  rq_bounds bounds;
  RQ_TRY(rq_fused_bounds(node, &bounds));
  spec->conv.float_min = bounds.min;
  spec->conv.float_max = bounds.max;
  if (operands->weights->dtype == RQ_FLOAT32) return RQ_OK;
  RQ_TRY(expect_weight_quantization(node, operands, spec->conv.out_channels));
  spec->dynamic = dynamic_mode(node, operands, &spec->conv);
  if (!spec->dynamic || operands->weights->spec->quantization.block_size)
    spec->to_float = rq_dequantize_weights;
  return RQ_OK;
}

rq_status rq_choose_arithmetic(const rq_node *node, const rq_operands *operands, rq_layer_spec *spec) {
  RQ_TRY(expect_types(node, operands));
  if (operands->bias) RQ_TRY(rq_expect_count(node, operands->bias, spec->conv.out_channels));
  spec->weights = operands->weights;
  spec->bias = operands->bias;
  spec->conv.input_type = operands->input->dtype;
  spec->conv.output_type = rq_output(node, 0)->dtype;
  return operands->input->dtype == RQ_FLOAT32 ? choose_float(node, operands, spec)
                                              : choose_integer(node, operands, spec);
}
