/* Bugs and refusals of luci-interpreter and of the importer that feeds it. Most are checks in a kernel's
 * `configure`, or in `validate` under compiler/luci/import/src/Nodes. */
#include "ops/diagnostics/one.h"
#include "ops/image/image.h"

enum { INPUT, WEIGHTS, BIAS };

static size_t scale_count(const rq_tensor *tensor) { return tensor->spec->quantization.count; }

/* [luci Conv2D.cpp configure] */
static const rq_tensor *too_few_scales(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, WEIGHTS);
  const int64_t channels = rq_extent_from_end(&weights->shape, rq_op_is(node, "CONV_2D") ? 3 : 0);
  return rq_culprit_if(rq_holds_codes(rq_input(node, INPUT), RQ_I8) && weights->dtype == RQ_INT8 &&
                           (int64_t)scale_count(weights) != channels,
                       weights);
}

static const rq_tensor *several_dense_scales(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, WEIGHTS);
  return rq_culprit_if(rq_dtype_in(rq_input(node, INPUT)->dtype, RQ_BYTES) && scale_count(weights) > 1,
                       weights);
}

/* [luci PRelu.cpp configure] */
static const rq_tensor *slopes_not_by_channel(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT), *slopes = rq_input(node, WEIGHTS);
  const size_t channels = (size_t)rq_depth_of(input);
  const bool is_by_channel = slopes->count == channels && scale_count(slopes) == channels &&
                             slopes->spec->quantization.axis == slopes->shape.rank - 1;
  return rq_culprit_if(input->dtype == RQ_INT16 && !is_by_channel, slopes);
}

/* A float convolution that gathers its windows first goes to a kernel that always reads the bias.
 * [luci ../../pal/linux/PALConv2d.h SetupScratchpadTensor] */
static bool gathers_windows(const rq_node *node) {
  static const char *const steps[] = {"stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor"};
  const rq_shape *kernel = &rq_input(node, WEIGHTS)->shape;
  bool gathers = rq_extent_from_end(kernel, 1) != 1 || rq_extent_from_end(kernel, 2) != 1;
  for (size_t i = 0; i < RQ_COUNT_OF(steps); i++) gathers |= rq_option_int(node, steps[i], 1) != 1;
  return gathers;
}

static const rq_tensor *needed_bias(const rq_node *node) {
  if (rq_input(node, BIAS)) return NULL;
  const bool is_float_conv = rq_op_is(node, "CONV_2D") && rq_input(node, INPUT)->dtype == RQ_FLOAT32;
  return rq_culprit_if(node->input_count <= BIAS || rq_op_is(node, "DEPTHWISE_CONV_2D") ||
                           (is_float_conv && gathers_windows(node)),
                       rq_input(node, WEIGHTS));
}

static const rq_tensor *narrow_int16_bias(const rq_node *node) {
  const bool is_transposed = rq_op_is(node, "TRANSPOSE_CONV");
  const rq_tensor *bias = rq_input(node, is_transposed ? 3 : BIAS);
  return rq_culprit_if(rq_input(node, WEIGHTS)->dtype == RQ_INT16 && bias && bias->dtype == RQ_INT32, bias);
}

/* [luci Mean.cpp evalQuantizedS16] */
static const rq_tensor *other_int16_mean(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT), *axes = rq_input(node, 1);
  if (input->dtype != RQ_INT16) return NULL;
  bool is_spatial = input->shape.rank == 4 && axes->count == 2 && rq_option_flag(node, "keep_dims");
  if (is_spatial && rq_known_indices(axes)) {
    const int64_t first = rq_index_at(axes, 0), second = rq_index_at(axes, 1);
    is_spatial = rq_min(first, second) == 1 && rq_max(first, second) == 2;
  }
  return rq_culprit_if(!is_spatial, axes);
}

/* The sums of up to six outputs still fit the smallest block that glibc hands out.
 * [luci ../loader/nodes/Mean.cpp build_kernel_CircleMean] */
static const rq_tensor *overrun_sums(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(output->dtype == RQ_UINT8 && output->count > 6, output);
}

static const rq_tensor *other_cast_types(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT), *output = rq_output(node, 0);
  const char *from = rq_dtype_name(input->dtype), *to = rq_dtype_name(output->dtype);
  return rq_culprit_if(strcmp(rq_option_text(node, "in_data_type", from), from) != 0 ||
                           strcmp(rq_option_text(node, "out_data_type", to), to) != 0,
                       output);
}

static const rq_tensor *cast_to_other_floats(const rq_node *node) {
  return rq_culprit_if(rq_dtype_in(rq_output(node, 0)->dtype, RQ_F16 | RQ_C64), rq_output(node, 0));
}

/* [luci ../loader/nodes/ResizeNearestNeighbor.cpp build_kernel_CircleResizeNearestNeighbor] */
static const rq_tensor *moved_by_half_pixels(const rq_node *node) {
  return rq_culprit_if(rq_half_pixels_matter(node), rq_output(node, 0));
}

static const rq_tensor *rescaled_input(const rq_node *node) {
  const bool is_pool = rq_op_is(node, "AVERAGE_POOL_2D") || rq_op_is(node, "MAX_POOL_2D");
  for (size_t i = 0; i < node->input_count; i++)
    if (rq_quantized_apart(rq_input(node, i), rq_output(node, 0), is_pool ? 1e-6F : 0))
      return rq_input(node, i);
  return NULL;
}

/* Unlike LiteRT, it has int16 weights with several scales, and makes no exception for QUANTIZE. */
static const rq_tensor *any_int16_zero_point(const rq_node *node) {
  for (size_t i = 0; i <= node->input_count; i++) {
    const rq_tensor *tensor = i < node->input_count ? rq_input(node, i) : rq_output(node, 0);
    if (tensor && tensor->dtype == RQ_INT16 && tensor->zero_point) return tensor;
  }
  return NULL;
}

static const rq_tensor *unusual_probabilities(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(rq_holds_codes(output, RQ_BYTES) && output->zero_point != rq_dtype_min(output->dtype),
                       output);
}

static const rq_tensor *too_many_axes(const rq_node *node) {
  static const rq_rank_limit limits[] = {
      {"BATCH_MATMUL L2_NORMALIZATION MIRROR_PAD PAD PADV2 RMS_NORM SLICE", 4, false, RQ_ANY_VALUES},
      {"BROADCAST_TO SELECT_V2 STRIDED_SLICE TRANSPOSE", 5, false, RQ_ANY_VALUES},
      {"EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL POW PRELU", 4, true,
       RQ_ANY_VALUES},
      {"DIV LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM SQUARED_DIFFERENCE", 5, true, RQ_ANY_VALUES},
      {"ADD MUL", 5, true, RQ_I16},
      {0},
  };
  return rq_beyond_rank_limit(node, limits);
}

/* rq.ops gives these two operators a constant input, since any rank will do where there is no file to load.
 */
static bool is_from_file(const rq_node *node) { return rq_input(node, INPUT)->origin != RQ_CONSTANT; }

static const rq_tensor *other_norm_operands(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  return rq_culprit_if(is_from_file(node) && (input->shape.rank < 3 || node->input_count > 2), input);
}

static const rq_tensor *scalar_with_axes(const rq_node *node) {
  for (size_t i = 1; i < node->input_count; i++)
    if (rq_input(node, i)->shape.rank) return rq_input(node, i);
  return NULL;
}

static const rq_tensor *other_reversed_axes(const rq_node *node) {
  const rq_tensor *axes = rq_input(node, 1);
  return rq_culprit_if(axes->count != 1 || (rq_known_indices(axes) && rq_index_at(axes, 0) < 0), axes);
}

/* The importer adds the number of inputs to a negative axis, not the rank. */
static const rq_tensor *far_negative_axis(const rq_node *node) {
  return rq_culprit_if(rq_option_int(node, "axis", 0) < -2, rq_input(node, INPUT));
}

static const rq_tensor *scalar_index(const rq_node *node) {
  return rq_culprit_if(!rq_input(node, 1)->shape.rank, rq_input(node, 1));
}

/* [luci SplitV.cpp configure] */
static const rq_tensor *early_free_size(const rq_node *node) {
  const rq_tensor *sizes = rq_input(node, 1);
  for (size_t i = 0; i + 1 < rq_known_indices(sizes); i++)
    if (rq_index_at(sizes, i) == -1) return sizes;
  return NULL;
}

static const rq_tensor *other_integer_svdf(const rq_node *node) {
  const bool has_relu = strcmp(rq_option_text(node, "fused_activation_function", "NONE"), "RELU") == 0;
  return rq_culprit_if(
      rq_input(node, INPUT)->dtype == RQ_INT8 && (!has_relu || rq_input(node, 2)->dtype != RQ_INT16),
      rq_input(node, INPUT));
}

/* [luci RoPE.cpp evalFloat] */
static const rq_tensor *several_positions(const rq_node *node) {
  for (size_t i = 1; i <= 2; i++)
    if (rq_input(node, i)->count > (size_t)rq_depth_of(rq_input(node, i))) return rq_input(node, i);
  return NULL;
}

static const rq_tensor *rope_not_of_rank_4(const rq_node *node) {
  for (size_t i = 0; i <= 2 && is_from_file(node); i++)
    if (rq_input(node, i)->shape.rank != 4) return rq_input(node, i);
  return NULL;
}

static const char BY_CHANNEL[] = "Give them a scale for each channel.";

/* clang-format off */
const rq_diagnostic rq_luci_diagnostics[] = {
  {"conv-scale-count", RQ_REFUSAL, "CONV_2D DEPTHWISE_CONV_2D", too_few_scales,
   "refuses int8 weights", "unless they have a scale for each channel", BY_CHANNEL},
  {"channel-scales", RQ_BUG, "FULLY_CONNECTED", several_dense_scales,
   "aborts, or without assertions gives every channel the first scale,",
   "when the weights of an integer layer have several", "Give the weights one scale."},
  {"prelu-scale-count", RQ_REFUSAL, "PRELU", slopes_not_by_channel,
   "refuses int16 slopes", "unless there is one for each channel, with a scale of its own", BY_CHANNEL},
  {"no-transposed-activation", RQ_REFUSAL, "TRANSPOSE_CONV", rq_activated_output,
   "refuses the node", "with a fused activation", "Make the activation a node of its own."},
  {"needed-bias", RQ_REFUSAL, "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED", needed_bias,
   "refuses the node or crashes", "without a bias (index -1 is accepted in FULLY_CONNECTED, and in an integer or pointwise CONV_2D)",
   "Give it a bias of zeros."},
  {"int16-bias", RQ_REFUSAL, "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV", narrow_int16_bias,
   "refuses or misreads an int32 bias", "with int16 weights", "Use an int64 bias."},
  {"int16-mean-axes", RQ_REFUSAL, "MEAN", other_int16_mean,
   "refuses int16", "unless it reduces axes 1 and 2 of a 4-D input, with keep_dims",
   "Keep the axes and add a RESHAPE, or average in float."},
  {"mean-buffer", RQ_REFUSAL, "MEAN", overrun_sums,
   "can crash", "on uint8 with the default memory manager, since it keeps each 32-bit sum in one byte",
   "Use AVERAGE_POOL_2D, or average in float.", RQ_LINT_ONLY},
  {"cast-options", RQ_REFUSAL, "CAST", other_cast_types,
   "refuses the node", "when its options name other types than its tensors have",
   "Set in_data_type and out_data_type."},
  {"cast-to-float", RQ_REFUSAL, "CAST", cast_to_other_floats,
   "refuses the node", "when it gives float16 or complex64", "Keep the values in float32."},
  {"ignored-half-pixels", RQ_BUG, "RESIZE_NEAREST_NEIGHBOR", moved_by_half_pixels,
   "ignores half_pixel_centers", "where that picks other pixels", "Enlarge by a whole factor, or turn the option off."},
  {"kept-quantization", RQ_REFUSAL, "AVERAGE_POOL_2D FILL MAX_POOL_2D PACK STRIDED_SLICE", rescaled_input,
   "refuses the node", "when the output is not quantized as the input is", "Give the output the input's quantization."},
  {"int16-zero-point", RQ_REFUSAL,
   "ADD AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE MAX_POOL_2D MEAN MUL PRELU QUANTIZE RELU TRANSPOSE_CONV",
   any_int16_zero_point, "refuses or ignores a zero point", "on int16", "Quantize int16 symmetrically."},
  {"softmax-zero-point", RQ_REFUSAL, "SOFTMAX", unusual_probabilities,
   "refuses an 8-bit output", "unless its zero point is the least code", "Give the output that zero point."},
  {"luci-rank", RQ_REFUSAL,
   "ADD BATCH_MATMUL BROADCAST_TO DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL L2_NORMALIZATION LESS LESS_EQUAL "
   "LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MIRROR_PAD MUL NOT_EQUAL PAD PADV2 POW PRELU RMS_NORM SELECT_V2 SLICE "
   "SQUARED_DIFFERENCE STRIDED_SLICE TRANSPOSE",
   too_many_axes, "refuses the node", "above the rank that its kernel handles, which is 4 or 5",
   "Merge axes in a RESHAPE."},
  {"luci-int64-indices", RQ_REFUSAL,
   "BATCH_TO_SPACE_ND CUMSUM EXPAND_DIMS MEAN MIRROR_PAD ONE_HOT PAD PADV2 REDUCE_MAX REDUCE_PROD REVERSE_V2 "
   "SPACE_TO_BATCH_ND SPLIT_V STRIDED_SLICE SUM TILE TRANSPOSE",
   rq_int64_operand, "refuses or misreads axes, sizes and indices", "when they are int64", "Make them int32."},
  {"norm-operands", RQ_REFUSAL, "RMS_NORM", other_norm_operands,
   "refuses the node", "with a beta, or fewer than three axes", "Add beta in a node of its own, and axes in a RESHAPE."},
  {"scalar-operands", RQ_REFUSAL, "CUMSUM FILL ONE_HOT", scalar_with_axes,
   "refuses a single value", "unless it has no axes", "Make it a scalar."},
  {"reversed-axes", RQ_REFUSAL, "REVERSE_V2", other_reversed_axes,
   "refuses the node", "with several axes or a negative one", "Reverse one axis in each node, counted from the first."},
  {"gather-axis", RQ_REFUSAL, "GATHER", far_negative_axis,
   "refuses the node", "when its axis is below -2", "Count the axis from the first."},
  {"gather-scalar", RQ_BUG, "GATHER", scalar_index,
   "keeps the gathered axis, with a size of 1,", "when the index is a scalar",
   "Give the index an axis, and drop that in a RESHAPE."},
  {"split-free-size", RQ_BUG, "SPLIT_V", early_free_size,
   "makes a size of -1 too large", "unless it is the last", "State every size."},
  {"integer-svdf", RQ_REFUSAL, "SVDF", other_integer_svdf,
   "refuses or misreads an int8 node", "unless it has a fused RELU and int16 time weights",
   "Quantize the state and the time weights to int16, and fuse a RELU."},
  {"rope-positions", RQ_BUG, "ROPE", several_positions,
   "rotates everything by the first row of its tables", "when they have several", "Rotate one position in each call."},
  {"rope-rank", RQ_REFUSAL, "ROPE", rope_not_of_rank_4,
   "refuses the node", "unless the input and the tables have four axes", "Add axes in a RESHAPE."},

  {"free-input-size", RQ_REFUSAL, "", NULL,
   "takes a size to be 0, and so refuses the input,", "where an input's shape signature has -1",
   "Fix the input's shape, as quantize does for the batch size of a circle model.", RQ_WARNS_OF_MODEL},
  {0},
};
/* clang-format on */
