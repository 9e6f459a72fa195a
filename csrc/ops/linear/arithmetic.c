/* Which types the operators with weights take, and how the target multiplies them.
 *
 * [LiteRT kernel_util.cc PopulateConvolutionQuantizationParams] */
#include <math.h>

#include "ops/expect.h"
#include "ops/linear/linear.h"
#include "ops/options.h"

static rq_status expect_types(const rq_node *node, const rq_operands *operands) {
  const rq_dtype input = operands->input->dtype;
  rq_dtypes weights = RQ_I4 | RQ_I8, bias = RQ_I32, output = 1U << input;
  if (input == RQ_FLOAT32) weights |= RQ_U8 | RQ_F32, bias = RQ_F32;
  if (operands->op == RQ_LINEAR_FULLY_CONNECTED) weights |= RQ_I2;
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
    if (weights->dtype == RQ_INT2) return rq_unsupported(node, weights, "no runtime takes int2 in blocks");
    if (block < 0 || weights->shape.dims[1] % block || quantization->count != weights->count / (size_t)block)
      return rq_invalid(node, weights, "%zu blocks of %d do not tile its rows", quantization->count, block);
    return RQ_OK;
  }
  if (quantization->count != 1 && quantization->count != channels)
    return rq_invalid(node, weights, "it has %zu scales for %zu output channels", quantization->count,
                      channels);
  return RQ_OK;
}

/* Looser than for activations: converters give a scale of 0 to a channel whose weights are all 0. */
static rq_status expect_weight_scales(const rq_node *node, const rq_operands *operands, size_t channels) {
  RQ_TRY(expect_scale_count(node, operands, channels));
  const rq_tensor *weights = operands->weights;
  const rq_quantization *quantization = &weights->spec->quantization;
  for (size_t i = 0; i < quantization->count; i++) {
    const float scale = quantization->scales[i];
    if (!(scale >= 0) || isinf(scale))
      return rq_invalid(node, weights, "scale %zu is %g; it must be finite and not negative", i, scale);
  }
  return RQ_OK;
}

static rq_status choose_weight_zero_points(const rq_node *node, const rq_operands *operands,
                                           rq_layer_spec *spec) {
  const rq_tensor *weights = operands->weights;
  if (!rq_has_zero_points(weights)) return RQ_OK;
  if (rq_takes_symmetric_weights(operands)) {
    if (operands->op == RQ_LINEAR_CONV && !node->target->linear.skips_weight_checks)
      return rq_invalid(node, weights, "signed weights must have zero points of 0");
    return RQ_OK;
  }
  const rq_quantization *quantization = &weights->spec->quantization;
  for (size_t i = 0; i < quantization->count; i++) {
    const int32_t zero_point = quantization->zero_points[i];
    if (zero_point < rq_dtype_min(weights->dtype) || zero_point > rq_dtype_max(weights->dtype))
      return rq_invalid(node, weights, "zero point %zu is %d, which its type cannot hold", i, zero_point);
  }
  spec->subtract_weight_zero_points = true;
  return RQ_OK;
}

static bool has_wide_accumulator(const rq_node *node, const rq_operands *operands) {
  return operands->input->dtype == RQ_INT16 &&
         rq_sums_in_64_bits(&node->target->linear.ops[operands->op], operands->weights->dtype,
                            operands->bias ? &operands->bias->dtype : NULL,
                            rq_option_text(node, "quantized_bias_type", ""));
}

static rq_status choose_integer(const rq_node *node, const rq_operands *operands, rq_bounds bounds,
                                rq_layer_spec *spec) {
  const rq_tensor *input = operands->input, *output = rq_output(node, 0);
  if (output->dtype == RQ_INT32) { /* the plain product of the codes */
    spec->conv.requant = (rq_requant){.min = INT32_MIN, .max = INT32_MAX};
    return RQ_OK;
  }
  RQ_TRY(rq_expect_quantized(node, input));
  RQ_TRY(rq_expect_quantized(node, output));
  RQ_TRY(expect_weight_scales(node, operands, spec->conv.out_channels));
  RQ_TRY(choose_weight_zero_points(node, operands, spec));
  const rq_target *target = rq_is_delegated(node, operands) ? node->target : rq_undelegated(node->target);
  const rq_code_range range =
      rq_activation_range(bounds, output->dtype, output->scale, output->zero_point, &target->activation);
  spec->input_scale = input->scale;
  spec->output_scale = output->scale;
  spec->conv.input_zero_point = input->zero_point;
  spec->conv.wide_accumulator = has_wide_accumulator(node, operands);
  spec->conv.requant = (rq_requant){.zero_point = output->zero_point, .min = range.min, .max = range.max};
  rq_choose_rounding(node, operands, spec);
  return RQ_OK;
}

static rq_dynamic_mode dynamic_mode(const rq_node *node, const rq_operands *operands, const rq_conv *conv) {
  const rq_linear_rules *target = &node->target->linear;
  if (operands->op == RQ_LINEAR_FULLY_CONNECTED && rq_dtype_in(operands->weights->dtype, target->weight_only))
    return RQ_DYNAMIC_NONE;
  if (rq_is_delegated(node, operands)) return RQ_DYNAMIC_ASYMMETRIC_EVEN;
  bool symmetric = false;
  if (operands->op == RQ_LINEAR_CONV) symmetric = rq_has_one_scale(operands->weights) && conv->groups == 1;
  if (rq_is_matrix_product(operands->op))
    symmetric = !rq_option_flag(node, "asymmetric_quantize_inputs") &&
                !operands->weights->spec->quantization.block_size;
  return symmetric ? RQ_DYNAMIC_SYMMETRIC : RQ_DYNAMIC_ASYMMETRIC;
}

/* XNNPACK runs a pointwise convolution as a matrix product, and so quantizes each pixel on its own. */
static void split_pixels(rq_conv *conv) {
  const rq_window *rows = &conv->rows, *cols = &conv->cols;
  if (conv->kind != RQ_CONV_DENSE || conv->groups > 1 || rows->kernel > 1 || cols->kernel > 1) return;
  if (rows->stride > 1 || cols->stride > 1 || rows->in != rows->out || cols->in != cols->out) return;
  conv->batch *= (size_t)rows->in * (size_t)cols->in;
  conv->rows = conv->cols = rq_matrix_product(0, 0, 0).rows;
}

static rq_status choose_float(const rq_node *node, const rq_operands *operands, rq_bounds bounds,
                              rq_layer_spec *spec) {
  spec->conv.float_min = bounds.min;
  spec->conv.float_max = bounds.max;
  if (operands->weights->dtype == RQ_FLOAT32) return RQ_OK;
  RQ_TRY(expect_weight_scales(node, operands, spec->conv.out_channels));
  spec->dynamic = dynamic_mode(node, operands, &spec->conv);
  if (spec->dynamic == RQ_DYNAMIC_ASYMMETRIC_EVEN) split_pixels(&spec->conv);
  if (!spec->dynamic || operands->weights->spec->quantization.block_size)
    spec->to_float = rq_dequantize_weights;
  return RQ_OK;
}

rq_status rq_choose_arithmetic(const rq_node *node, const rq_operands *operands, rq_layer_spec *spec) {
  RQ_TRY(expect_types(node, operands));
  if (operands->bias) RQ_TRY(rq_expect_count(node, operands->bias, spec->conv.out_channels));
  rq_bounds bounds;
  RQ_TRY(rq_fused_bounds(node, &bounds));
  spec->weights = operands->weights;
  spec->bias = operands->bias;
  spec->conv.input_type = operands->input->dtype;
  spec->conv.output_type = rq_output(node, 0)->dtype;
  return operands->input->dtype == RQ_FLOAT32
             ? choose_float(node, operands, rq_float_range(bounds, &node->target->activation), spec)
             : choose_integer(node, operands, bounds, spec);
}
