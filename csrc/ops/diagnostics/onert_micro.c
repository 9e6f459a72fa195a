/* Bugs and refusals of onert-micro's portable kernels. */
#include "ops/diagnostics/one.h"

enum { INPUT, WEIGHTS };

/* Layers. */

/* It tells weights with a scale for each channel by there being several, so one channel is too few.
 * [onert-micro src/import/kernels/Conv2D.cpp configure_kernel_CircleConv2D] */
static const rq_tensor *single_scale(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, WEIGHTS);
  return rq_culprit_if(rq_input(node, INPUT)->dtype == RQ_INT8 && rq_holds_codes(weights, RQ_I8), weights);
}

static const rq_tensor *several_dense_scales(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, WEIGHTS);
  return rq_culprit_if(rq_input(node, INPUT)->dtype == RQ_INT8 && weights->spec->quantization.count > 1,
                       weights);
}

static const rq_tensor *unequal_dilations(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, WEIGHTS);
  const bool differ =
      rq_option_int(node, "dilation_h_factor", 1) != rq_option_int(node, "dilation_w_factor", 1);
  return rq_culprit_if(differ && weights->dtype == RQ_INT8 && rq_extent_from_end(&weights->shape, 1) > 1,
                       weights);
}

/* The padding before the first value, of a convolution over `size` values. */
static int64_t padding_for(const rq_node *node, int64_t size, int64_t kernel, int64_t stride) {
  const bool is_same = strcmp(rq_option_text(node, "padding", "SAME"), "SAME") == 0;
  const int64_t windows = (size + stride - (is_same ? 1 : kernel)) / stride;
  return rq_max(((windows - 1) * stride + kernel - size) / 2, 0);
}

/* [onert-micro src/execute/kernels/TransposeConv.cpp execute_kernel_CircleTransposeConv] */
static const rq_tensor *padding_from_input(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 2), *output = rq_output(node, 0);
  for (int back = 1; back <= 2; back++) {
    const int64_t kernel = rq_extent_from_end(&rq_input(node, WEIGHTS)->shape, back),
                  stride = rq_max(rq_option_int(node, back == 1 ? "stride_w" : "stride_h", 1), 1);
    if (padding_for(node, rq_extent_from_end(&input->shape, back), kernel, stride) !=
        padding_for(node, rq_extent_from_end(&output->shape, back), kernel, stride))
      return output;
  }
  return NULL;
}

static const rq_tensor *adjoint_operand(const rq_node *node) {
  return rq_option_flag(node, "adj_x") ? rq_input(node, 0)
                                       : rq_culprit_if(rq_option_flag(node, "adj_y"), rq_input(node, 1));
}

static const rq_tensor *repeated_matrices(const rq_node *node) {
  const rq_shape *left = &rq_input(node, 0)->shape, *right = &rq_input(node, 1)->shape;
  for (int back = 2; back < rq_max(left->rank, right->rank); back++)
    if (rq_extent_from_end(left, back) != rq_extent_from_end(right, back)) return rq_input(node, 1);
  return NULL;
}

/* Element-wise operators. */

static const rq_tensor *factor_with_zero_point(const rq_node *node) {
  for (size_t i = 0; i < 2; i++)
    if (rq_input(node, i)->dtype == RQ_INT8 && rq_input(node, i)->zero_point) return rq_input(node, i);
  return NULL;
}

/* Nor does it clamp, so even in the input's quantization the greatest result has to fit.
 * [onert-micro include/pal/common/PALLogistic.h Logistic] */
static const rq_tensor *misquantized_logistic(const rq_node *node) {
  if (!rq_maps_codes(node, RQ_I8)) return NULL;
  const rq_tensor *input = rq_input(node, INPUT), *output = rq_output(node, 0);
  const float room = (float)(INT8_MAX - input->zero_point), greatest = 1 / (1 + expf(-room * input->scale));
  return rq_culprit_if(!rq_quantized_alike(input, output) || roundf(greatest / input->scale) > room, output);
}

/* Raw codes give the right answer only where they are the real values, or proportional to them. */
static const rq_tensor *raw_rectifier(const rq_node *node) {
  if (!rq_maps_codes(node, RQ_I8)) return NULL;
  const rq_tensor *input = rq_input(node, INPUT), *output = rq_output(node, 0);
  const float alpha = rq_option_float(node, "alpha", 0);
  const bool misplaces_six = rq_op_is(node, "RELU6") && input->scale != 1, wraps = alpha > 1 || alpha <= -1;
  return rq_culprit_if(misplaces_six || wraps || input->zero_point || !rq_quantized_alike(input, output),
                       output);
}

static const rq_tensor *other_cast_result(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(!rq_dtype_in(output->dtype, RQ_I8 | RQ_I16 | RQ_I32), output);
}

static const rq_tensor *any_broadcast(const rq_node *node) {
  const bool ranks_differ = rq_input(node, 0)->shape.rank != rq_input(node, 1)->shape.rank;
  return rq_culprit_if(rq_broadcasts(node) || (ranks_differ && !rq_op_is(node, "SELECT_V2")),
                       rq_output(node, 0));
}

/* It takes operands with as many values to have one shape. */
static const rq_tensor *crosswise_broadcast(const rq_node *node) {
  return rq_culprit_if(rq_broadcasts(node) && rq_input(node, 0)->count == rq_input(node, 1)->count,
                       rq_output(node, 0));
}

/* Reductions.
 * [onert-micro include/pal/mcu/PALReduceCommon.h Reducer] */

/* The runtime's own reading of an axis: a negative one is moved by the number of axes listed, not by the
 * rank. */
static int64_t axis_as_read(const rq_tensor *axes, size_t i) {
  const int64_t axis = rq_index_at(axes, i);
  return axis < 0 ? axis + (int64_t)axes->count : axis;
}

static bool averages_pixels(const rq_node *node) {
  const rq_tensor *axes = rq_input(node, 1);
  if (!rq_op_is(node, "MEAN") || rq_input(node, INPUT)->shape.rank != 4 || rq_known_indices(axes) != 2)
    return false;
  const int64_t first = axis_as_read(axes, 0), second = axis_as_read(axes, 1);
  return rq_min(first, second) == 1 && rq_max(first, second) == 2;
}

static const rq_tensor *three_axes(const rq_node *node) {
  return rq_culprit_if(rq_input(node, 1)->count > 2, rq_input(node, 1));
}

/* It looks for a repeated axis among the positions of the earlier ones, so it drops a second axis of 0. A
 * real repeat stays, and counts twice in a mean. */
static const rq_tensor *misread_axes(const rq_node *node) {
  const rq_tensor *axes = rq_input(node, 1);
  const size_t count = rq_known_indices(axes);
  for (size_t i = 0; i < count && count != (size_t)rq_input(node, INPUT)->shape.rank; i++)
    if (rq_index_at(axes, i) < 0) return axes;
  if (count != 2) return NULL;
  const int64_t first = axis_as_read(axes, 0), second = axis_as_read(axes, 1);
  return rq_culprit_if(first == second ? first && rq_op_is(node, "MEAN") : !second, axes);
}

static const rq_tensor *rescaled_spatial_mean(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(averages_pixels(node) && rq_maps_codes(node, RQ_I8) &&
                           !rq_quantized_alike(rq_input(node, INPUT), output),
                       output);
}

static const rq_tensor *several_images(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  return rq_culprit_if(
      averages_pixels(node) && !rq_option_flag(node, "keep_dims") && input->shape.dims[0] > 1, input);
}

static const rq_tensor *long_int8_mean(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  return rq_culprit_if(input->dtype == RQ_INT8 && !averages_pixels(node) &&
                           input->count > INT8_MAX * rq_output(node, 0)->count,
                       input);
}

static const rq_tensor *values_below_start(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  return rq_culprit_if(
      rq_holds_codes(input, RQ_I8) && (float)(INT8_MIN - input->zero_point) * input->scale < INT8_MIN, input);
}

/* Movement, and the limits of all kernels. */

static const rq_tensor *negative_split_axis(const rq_node *node) {
  if (rq_op_is(node, "UNPACK"))
    return rq_culprit_if(rq_option_int(node, "axis", 0) < 0, rq_input(node, INPUT));
  const rq_tensor *axis = rq_input(node, rq_op_is(node, "SPLIT") ? 0 : 2);
  return rq_culprit_if(rq_known_indices(axis) && rq_index_at(axis, 0) < 0, axis);
}

static const rq_tensor *unequal_parts(const rq_node *node) {
  for (size_t i = 1; i < node->output_count; i++)
    if (rq_output(node, i)->count != rq_output(node, 0)->count) return rq_output(node, i);
  return NULL;
}

/* [onert-micro include/execute/OMRuntimeKernel.h maxInputSize] */
static const rq_tensor *too_many_tensors(const rq_node *node) {
  enum { MAX_INPUTS = 6, MAX_OUTPUTS = 5 };
  return node->output_count > MAX_OUTPUTS ? rq_output(node, MAX_OUTPUTS) : rq_input(node, MAX_INPUTS);
}

static const rq_tensor *int64_indices(const rq_node *node) {
  const bool gives_indices =
      rq_op_is(node, "SHAPE") || rq_op_is(node, "ARG_MAX") || rq_op_is(node, "ARG_MIN");
  return gives_indices && rq_output(node, 0)->dtype == RQ_INT64 ? rq_output(node, 0) : rq_int64_operand(node);
}

/* The runtime folds nothing, so the values have to be in the file. */
static const rq_tensor *computed_shape(const rq_node *node) {
  const size_t position = rq_op_is(node, "SPLIT") ? 0 : rq_op_is(node, "SPLIT_V") ? 2 : 1;
  const rq_tensor *given = rq_input(node, position);
  return given ? rq_culprit_if(!given->spec->data, given) : rq_input(node, INPUT);
}

static const rq_tensor *rescaled_gather(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(output->dtype == RQ_INT8 && !rq_quantized_alike(rq_input(node, INPUT), output),
                       output);
}

static const rq_tensor *too_many_axes(const rq_node *node) {
  static const rq_rank_limit limits[] = {
      {"BATCH_MATMUL PAD SLICE STRIDED_SLICE TRANSPOSE", 5, false, RQ_ANY_VALUES},
      {"ADD MUL SUB", 4, true, RQ_F32 | RQ_INDICES},
      {"DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MINIMUM NOT_EQUAL "
       "SQUARED_DIFFERENCE",
       4, true, RQ_ANY_VALUES},
      {0},
  };
  return rq_beyond_rank_limit(node, limits);
}

static const char REDUCTIONS[] = "MEAN REDUCE_MAX REDUCE_PROD SUM";
static const char FROM_THE_FIRST[] = "Count the axis from the first.";

/* clang-format off */
const rq_diagnostic rq_onert_micro_diagnostics[] = {
  {"conv-single-scale", RQ_REFUSAL, "CONV_2D DEPTHWISE_CONV_2D", single_scale,
   "refuses int8 weights", "when they have one scale, even for one channel",
   "Give them a scale for each of two or more channels."},
  {"dense-scale-count", RQ_REFUSAL, "FULLY_CONNECTED", several_dense_scales,
   "refuses weights with a scale for each channel", "with int8 activations", "Give the weights one scale."},
  {"width-dilation", RQ_BUG, "CONV_2D DEPTHWISE_CONV_2D", unequal_dilations,
   "dilates the width by the factor of the height", "on int8", "Use equal dilations."},
  {"shifted-transposed", RQ_BUG, "TRANSPOSE_CONV", padding_from_input,
   "shifts the image", "where the input's size gives another padding than the output's",
   "Use VALID padding and crop, or an input whose size is a multiple of the stride."},
  {"ignored-adjoint", RQ_BUG, "BATCH_MATMUL", adjoint_operand,
   "ignores adj_x and adj_y, and can corrupt memory,", "when either is set", "Transpose in a node of its own."},
  {"matmul-broadcast", RQ_BUG, "BATCH_MATMUL", repeated_matrices,
   "does not broadcast", "when the operands' batch axes differ", "Give both operands the same batch axes."},

  {"added-zero-points", RQ_BUG, "MUL", factor_with_zero_point,
   "adds the inputs' zero points instead of subtracting them", "on int8", "Quantize the inputs symmetrically."},
  {"logistic-input-scale", RQ_BUG, "LOGISTIC", misquantized_logistic,
   "quantizes the result as the input is, without clamping,", "on int8", "Compute it in float."},
  {"raw-rectifier", RQ_BUG, "LEAKY_RELU RELU RELU6", raw_rectifier,
   "works on raw codes, and ignores their quantization", "on int8", "Fuse the activation into the node before it."},
  {"cast-result", RQ_REFUSAL, "CAST", other_cast_result,
   "refuses the node", "unless it gives int8, int16 or int32", "Cast to one of those."},
  {"no-broadcast", RQ_BUG, "LOGICAL_AND LOGICAL_OR SELECT_V2", any_broadcast,
   "refuses or misreads the operands", "when their shapes differ", "Give the operands one shape."},
  {"crosswise-broadcast", RQ_BUG, "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", crosswise_broadcast,
   "does not broadcast", "when the operands have equally many values", "Give one operand the output's shape."},

  {"three-axes", RQ_REFUSAL, REDUCTIONS, three_axes,
   "refuses the node, or reduces only two axes,", "when it lists three or more", "Reduce in two stages."},
  {"misread-axes", RQ_BUG, REDUCTIONS, misread_axes,
   "reduces other axes", "when one is negative, or the second is 0 or repeats the first",
   "List the axes in rising order, counted from the first."},
  {"unscaled-mean", RQ_BUG, "MEAN", rescaled_spatial_mean,
   "ignores the output's quantization", "in an int8 mean over height and width",
   "Give the output the input's quantization."},
  {"first-image", RQ_BUG, "MEAN", several_images,
   "computes only the first image", "in a mean over height and width without keep_dims",
   "Keep the axes, and add a RESHAPE."},
  {"long-mean", RQ_BUG, "MEAN", long_int8_mean,
   "keeps the divisor in an int8, so that it wraps,", "for over 127 int8 values, unless they span height and width",
   "Average in two stages."},
  {"maximum-floor", RQ_BUG, "REDUCE_MAX", values_below_start,
   "can give -128 for a smaller real value", "on int8", "Narrow the input's range."},

  {"negative-split-axis", RQ_REFUSAL, "SPLIT SPLIT_V UNPACK", negative_split_axis,
   "aborts or splits another axis", "when the axis is negative", FROM_THE_FIRST},
  {"equal-parts", RQ_BUG, "SPLIT_V", unequal_parts,
   "gives every output the size of the first", "when their sizes differ", "Take each part in a SLICE."},
  {"tensor-count", RQ_REFUSAL, "ADD_N CONCATENATION PACK SPLIT SPLIT_V UNPACK WHILE", too_many_tensors,
   "refuses the node", "with over 6 inputs or over 5 outputs", "Divide the work among several nodes."},
  {"onert-int64-indices", RQ_REFUSAL,
   "ARG_MAX ARG_MIN BATCH_TO_SPACE_ND GATHER GATHER_ND MEAN PAD REDUCE_MAX REDUCE_PROD SHAPE SLICE SPACE_TO_BATCH_ND "
   "SPLIT_V STRIDED_SLICE SUM TRANSPOSE",
   int64_indices, "refuses axes, sizes and indices", "when they are int64", "Make them int32."},
  {"computed-shape", RQ_REFUSAL, "EXPAND_DIMS RESHAPE SPLIT SPLIT_V", computed_shape,
   "refuses or mistakes the node", "unless a constant input gives its shape or axis", "Make that a constant."},
  {"rescaling-gather", RQ_REFUSAL, "GATHER", rescaled_gather,
   "refuses int8", "when the output is not quantized as the input is", "Give the output the input's quantization."},
  {"onert-rank", RQ_REFUSAL,
   "ADD BATCH_MATMUL DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL MAXIMUM MINIMUM MUL NOT_EQUAL "
   "PAD SLICE SQUARED_DIFFERENCE STRIDED_SLICE SUB TRANSPOSE",
   too_many_axes, "aborts", "above rank 5, or above rank 4 if it broadcasts",
   "Merge axes in a RESHAPE."},

  {"seven-axes", RQ_REFUSAL, "", NULL,
   "corrupts memory", "when a tensor has over six axes", "Merge axes.", RQ_WARNS_OF_MODEL},
  /* [onert-micro FindInplaceOpPass.cpp checkInplaceOp] */
  {"in-place-broadcast", RQ_BUG, "ADD MUL SUB", NULL,
   "writes its result over the first computed input, and past its end,",
   "when that is broadcast, has the output's rank, and nothing else reads the inputs",
   "Put the larger operand first, or give the smaller one fewer axes.", RQ_WARNS_OF_MODEL},
  {"zero-norm", RQ_BUG, "L2_NORMALIZATION", NULL,
   "divides by zero", "for a row of zeros", "Add a small constant first."},
  {0},
};
/* clang-format on */
