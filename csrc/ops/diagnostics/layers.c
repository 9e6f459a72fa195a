/* Bugs and refusals in the operators that have weights. */
#include <stdlib.h>

#include "ops/diagnostics/conditions.h"
#include "ops/linear/linear.h"

/* The weights, if the activations and the weights have these types. */
static const rq_tensor *weights_of(const rq_node *node, rq_dtypes input, rq_dtypes weights) {
  const rq_operands layer = rq_operands_of(node);
  return rq_culprit_if(rq_dtype_in(layer.input->dtype, input) && rq_dtype_in(layer.weights->dtype, weights),
                       layer.weights);
}

static const rq_tensor *hybrid_weights(const rq_node *node) {
  return weights_of(node, RQ_F32, RQ_I4 | RQ_BYTES);
}
static const rq_tensor *integer_weights(const rq_node *node) {
  return weights_of(node, RQ_CODES, RQ_I4 | RQ_CODES);
}
static const rq_tensor *int16_weights(const rq_node *node) { return weights_of(node, RQ_I16, RQ_I16); }
static const rq_tensor *int4_weights(const rq_node *node) {
  return weights_of(node, RQ_F32 | RQ_CODES, RQ_I4);
}
static const rq_tensor *int4_beside_int16(const rq_node *node) { return weights_of(node, RQ_I16, RQ_I4); }
static const rq_tensor *hybrid_uint8(const rq_node *node) { return weights_of(node, RQ_F32, RQ_U8); }

/* Of the axes from `first` on, counted from the end, those that are longer than 1. */
static int long_axes(const rq_shape *shape, int first) {
  int count = 0;
  for (int back = first; back < shape->rank; back++) count += rq_extent_from_end(shape, back) > 1;
  return count;
}

/* The kernel steps through the input's scales and the weights' row sums alike along every batch axis, and has
 * no sums along a third. Before that, the input's last batch axis joins its rows if the weights' has
 * length 1. [LiteRT internal/reference/batch_matmul.h BatchMatMul] */
static const rq_tensor *broadcast_scales(const rq_node *node) {
  const rq_shape *left = &rq_input(node, 0)->shape, *right = &rq_input(node, 1)->shape;
  const bool joins = right->rank > 2 && rq_extent_from_end(right, 2) == 1 && !rq_option_flag(node, "adj_x");
  const bool misses_sums =
      rq_option_flag(node, "asymmetric_quantize_inputs") && (long_axes(right, 2) > 1 || long_axes(right, 4));
  return rq_culprit_if(long_axes(left, joins ? 3 : 2) > 1 || misses_sums, hybrid_weights(node));
}

static const rq_tensor *channel_scales(const rq_node *node) {
  const rq_tensor *weights = integer_weights(node);
  return rq_culprit_if(weights && rq_is_per_channel(weights), weights);
}

static const rq_tensor *hybrid_with_one_scale(const rq_node *node) {
  const rq_tensor *weights = hybrid_weights(node);
  return rq_culprit_if(weights && !rq_is_per_channel(weights) && rq_extent_from_end(&weights->shape, 0) > 1,
                       weights);
}

static const rq_tensor *least_weight(const rq_node *node) {
  const rq_tensor *weights = weights_of(node, RQ_F32, RQ_I8);
  return rq_culprit_if(
      weights && weights->origin == RQ_CONSTANT && memchr(weights->data, 0x80, weights->count), weights);
}

static const rq_tensor *narrow_bias(const rq_node *node) {
  const rq_operands layer = rq_operands_of(node);
  return rq_culprit_if(layer.input->dtype == RQ_INT16 && layer.bias && layer.bias->dtype == RQ_INT32,
                       layer.bias);
}

static const rq_tensor *no_bias(const rq_node *node) {
  const rq_operands layer = rq_operands_of(node);
  return rq_culprit_if(!layer.bias, layer.weights);
}

static const rq_tensor *undeclared_bias(const rq_node *node) {
  return rq_culprit_if(strcmp(rq_option_text(node, "quantized_bias_type", ""), "int32") != 0,
                       narrow_bias(node));
}

static const rq_tensor *wide_output(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(rq_input(node, 0)->dtype == RQ_INT8 && output->dtype == RQ_INT16, output);
}

/* Converters usually fit the output's range to the activation, which then clamps nothing. */
static const rq_tensor *integer_activation(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  rq_bounds bounds;
  if (!integer_weights(node) || !rq_holds_codes(output, RQ_CODES) ||
      !rq_find_activation(rq_option_text(node, "fused_activation_function", "NONE"), &bounds))
    return NULL;
  const rq_code_range range = rq_activation_range(bounds, output->dtype, output->scale, output->zero_point,
                                                  &(rq_activation_rules){0});
  return rq_culprit_if(range.min > rq_dtype_min(output->dtype) || range.max < rq_dtype_max(output->dtype),
                       output);
}

/* XNNPACK's qc4w kernels for NEON, AVX-VNNI and AVX-512 VNNI keep each weight in the high half of a byte. So
 * they sum 16 times the true value, bias included, and shift that back at the end. Those for AVX2 and plain
 * AVX-512 do not. */
static const rq_tensor *sixteenfold_overflow(const rq_node *node) {
  enum { GREATEST_PRODUCT = 255 * 8, LIMIT = 1 << 27 };
  const rq_operands layer = rq_operands_of(node);
  if (!weights_of(node, RQ_F32 | RQ_I8, RQ_I4) || layer.weights->shape.rank != 2 ||
      !rq_is_delegated(node, &layer))
    return NULL;
  const int32_t block = layer.weights->spec->quantization.block_size;
  const int64_t room = LIMIT - (int64_t)GREATEST_PRODUCT * (block ? block : layer.weights->shape.dims[1]);
  if (room <= 0) return layer.weights;
  for (size_t i = 0; layer.bias && layer.bias->dtype == RQ_INT32 && i < layer.bias->count; i++)
    if (llabs(rq_load_int(RQ_INT32, layer.bias->data, i)) >= room) return layer.bias;
  return NULL;
}

static const rq_tensor *other_scale_axis(const rq_node *node) {
  const rq_operands layer = rq_operands_of(node);
  const rq_quantization *scales = &layer.weights->spec->quantization;
  return rq_culprit_if(layer.weights->dtype != RQ_FLOAT32 && scales->count > 1 && !scales->block_size &&
                           scales->axis != layer.channel_axis,
                       layer.weights);
}

static const rq_tensor *signed_zero_points(const rq_node *node) {
  const rq_operands layer = rq_operands_of(node);
  return rq_culprit_if(rq_takes_symmetric_weights(&layer) && rq_has_zero_points(layer.weights),
                       integer_weights(node));
}

static const rq_tensor *hybrid_zero_points(const rq_node *node) {
  const rq_tensor *weights = hybrid_weights(node);
  return rq_culprit_if(weights && rq_has_zero_points(weights), weights);
}

static const char INT8_WEIGHTS[] = "Use int8 weights.";
static const char ONE_SCALE[] = "Give the weights one scale.";
static const char SYMMETRIC[] = "Quantize the weights symmetrically.";

/* clang-format off */
const rq_diagnostic rq_layer_diagnostics[] = {
  {"broadcast-scales", RQ_BUG, "BATCH_MATMUL", broadcast_scales,
   "can mix up the scales of rows", "for a float input with several batch axes, or such weights if it quantizes asymmetrically",
   "Reshape both to one batch axis."},
  {"matmul-channel-scales", RQ_BUG, "BATCH_MATMUL", channel_scales,
   "loses the weights' scales", "when an integer layer has one for each channel", ONE_SCALE},
  {"hybrid-depthwise", RQ_BUG, "DEPTHWISE_CONV_2D", hybrid_with_one_scale,
   "gives garbage", "for a float input and weights with one scale", "Give the weights a scale for each channel."},
  {"least-weight", RQ_BUG, "CONV_2D FULLY_CONNECTED", least_weight,
   "misreads a weight of -128", "with float activations, on x86-64", "Quantize the weights to [-127, 127]."},
  {"int16-conv-weights", RQ_BUG, "CONV_2D DEPTHWISE_CONV_2D", int16_weights,
   "misreads or refuses the weights", "when they are int16", INT8_WEIGHTS},
  {"int16-transposed-weights", RQ_BUG, "TRANSPOSE_CONV", int16_weights,
   "misreads the weights", "when they are int16", INT8_WEIGHTS},
  {"int4-depthwise", RQ_BUG, "DEPTHWISE_CONV_2D", int4_beside_int16,
   "misreads int4 weights", "with int16 activations", INT8_WEIGHTS},
  {"int4-transposed", RQ_BUG, "TRANSPOSE_CONV", int4_weights,
   "misreads the weights", "when they are int4", INT8_WEIGHTS},
  {"hybrid-uint8-transposed", RQ_BUG, "TRANSPOSE_CONV", hybrid_uint8,
   "misreads uint8 weights", "with float activations", INT8_WEIGHTS},
  {"int4-vnni-overflow", RQ_BUG, "FULLY_CONNECTED", sixteenfold_overflow,
   "wraps around on CPUs with VNNI", "when a sum over int4 weights reaches 2^27",
   "Coarsen the weights' scale until the bias is smaller, or use int8 weights."},
  {"int4-neon-overflow", RQ_BUG, "FULLY_CONNECTED", sixteenfold_overflow,
   "wraps around", "when a sum over int4 weights reaches 2^27",
   "Coarsen the weights' scale until the bias is smaller, or use int8 weights."},
  {"narrow-bias", RQ_BUG, "DEPTHWISE_CONV_2D TRANSPOSE_CONV", narrow_bias,
   "reads an int32 bias as int64", "with int16 activations", "Use an int64 bias."},
  {"narrow-depthwise-bias", RQ_REFUSAL, "DEPTHWISE_CONV_2D", narrow_bias,
   "refuses an int32 bias", "with int16 activations", "Use an int64 bias."},
  {"conv-no-bias", RQ_REFUSAL, "CONV_2D", no_bias, "refuses the node", "without a bias", "Give it a bias of zeros."},
  {"depthwise-no-bias", RQ_REFUSAL, "DEPTHWISE_CONV_2D", no_bias,
   "can crash", "without a bias", "Give it a bias of zeros."},
  {"undeclared-bias", RQ_BUG, "CONV_2D FULLY_CONNECTED TRANSPOSE_CONV", undeclared_bias,
   "reads an int32 bias as int64", "with int16 activations, unless the option quantized_bias_type says int32",
   "Set the option quantized_bias_type to int32."},
  {"wide-output", RQ_BUG, "FULLY_CONNECTED", wide_output,
   "gives garbage", "for an int8 input and an int16 output", "Put a QUANTIZE to int16 before the node."},
  {"transposed-activation", RQ_BUG, "TRANSPOSE_CONV", integer_activation,
   "does not apply the fused activation", "on quantized tensors", "Make the activation a node of its own."},

  {"scale-axis", RQ_QUIRK, RQ_LAYERS, other_scale_axis,
   "applies its weights' scales to the output channels", "whatever axis they name",
   "Quantize the weights along their output channels."},
  {"weight-zero-points", RQ_QUIRK, "BATCH_MATMUL DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV", signed_zero_points,
   "ignores the zero points of its signed weights", "unless it is a matrix product with one scale", SYMMETRIC},
  {"hybrid-zero-points", RQ_QUIRK, RQ_LAYERS, hybrid_zero_points,
   "reads its weights as int8, and ignores their zero points", "with float activations", SYMMETRIC},

  {"depth-multiplier", RQ_BUG, "DEPTHWISE_CONV_2D", NULL,
   "trusts the option depth_multiplier", "when the shapes say otherwise", "Correct the option."},
  {"hybrid-variable-weights", RQ_BUG, "BATCH_MATMUL", NULL,
   "gives zeros", "for a float input and quantized weights that are not constant", "Make the weights constant."},
  {"blockwise-weights", RQ_BUG, "DEQUANTIZE FULLY_CONNECTED", NULL,
   "crashes or gives garbage", "for weights quantized in blocks", "Give the weights a scale for each channel."},
  {"adjoint-broadcast", RQ_BUG, "BATCH_MATMUL", NULL,
   "gives wrong results", "with adj_x when it broadcasts over several axes", "Transpose in a node of its own."},
  {0},
};
/* clang-format on */
