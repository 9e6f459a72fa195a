/* Bugs and refusals that the two runtimes of Samsung's ONE share. */
#include "ops/diagnostics/one.h"

const rq_tensor *rq_int64_operand(const rq_node *node) {
  for (size_t i = 0; i < node->input_count; i++) {
    const rq_tensor *input = rq_input(node, i);
    if (input && i != (size_t)node->op->typed_input && input->dtype == RQ_INT64) return input;
  }
  return NULL;
}

const rq_tensor *rq_beyond_rank_limit(const rq_node *node, const rq_rank_limit *limits) {
  while (limits->ops && !rq_lists_op(limits->ops, node->op->name)) limits++;
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  if (!limits->ops || !rq_dtype_in(input->dtype, limits->types)) return NULL;
  if (limits->only_in_broadcasts && !rq_broadcasts(node)) return NULL;
  return rq_culprit_if(rq_max(input->shape.rank, output->shape.rank) > limits->rank, output);
}

static const rq_tensor *grouped_weights(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, 1);
  return rq_culprit_if(rq_depth_of(rq_input(node, 0)) != rq_depth_of(weights), weights);
}

static const rq_tensor *other_multiplier(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, 1);
  const int64_t stated = rq_depth_of(rq_input(node, 0)) * rq_option_int(node, "depth_multiplier", 0);
  return rq_culprit_if(stated != rq_depth_of(weights), weights);
}

static const rq_tensor *other_output_type(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(output->dtype != rq_input(node, 0)->dtype, output);
}

static const rq_tensor *codes_with_several_scales(const rq_node *node) {
  const rq_tensor *codes = rq_op_is(node, "QUANTIZE") ? rq_output(node, 0) : rq_input(node, 0);
  return rq_culprit_if(codes->spec->quantization.count > 1, codes);
}

static const rq_tensor *rescaled_int8_input(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  for (size_t i = 0; i < node->input_count; i++)
    if (rq_input(node, i)->dtype == RQ_INT8 && !rq_quantized_alike(rq_input(node, i), output))
      return rq_input(node, i);
  return NULL;
}

static const rq_tensor *abridged_slice(const rq_node *node) {
  const rq_tensor *begin = rq_input(node, 1);
  return rq_culprit_if(rq_option_flag(node, "ellipsis_mask") || rq_option_flag(node, "new_axis_mask") ||
                           rq_option_flag(node, "offset") ||
                           begin->count < (size_t)rq_input(node, 0)->shape.rank,
                       begin);
}

static const rq_tensor *negative_order(const rq_node *node) {
  const rq_tensor *order = rq_input(node, 1);
  for (size_t i = 0; i < rq_known_indices(order); i++)
    if (rq_index_at(order, i) < 0) return order;
  return NULL;
}

static const rq_tensor *all_time_steps(const rq_node *node) {
  const bool has_several = rq_extent_from_end(&rq_input(node, 0)->shape, 2) > 1;
  return rq_culprit_if(has_several && rq_option_flag(node, "return_sequences"), rq_output(node, 0));
}

static const rq_tensor *several_sequences(const rq_node *node) {
  return rq_culprit_if(rq_extent_from_end(&rq_input(node, 0)->shape, 1) > 1, rq_input(node, 0));
}

/* clang-format off */
const rq_diagnostic rq_one_diagnostics[] = {
  {"no-groups", RQ_REFUSAL, "CONV_2D", grouped_weights,
   "refuses the node", "when it has groups", "Make each group a node of its own."},
  {"stated-multiplier", RQ_REFUSAL, "DEPTHWISE_CONV_2D", other_multiplier,
   "refuses the node", "when the option depth_multiplier does not follow from the shapes", "Correct the option."},
  {"changed-type", RQ_REFUSAL, "CONV_2D FULLY_CONNECTED MUL SOFTMAX", other_output_type,
   "refuses the node or gives garbage", "when the output's type is not the input's",
   "Change the type in a QUANTIZE of its own."},
  {"converted-channels", RQ_REFUSAL, "DEQUANTIZE QUANTIZE", codes_with_several_scales,
   "refuses the codes", "when they have several scales", "Give the codes one scale."},
  {"rescaling-join", RQ_REFUSAL, "CONCATENATION", rescaled_int8_input,
   "refuses int8 inputs", "unless they are quantized as the output is", "Give the inputs the output's quantization."},
  {"activated-join", RQ_REFUSAL, "CONCATENATION", rq_activated_output,
   "refuses the node", "with a fused activation", "Make the activation a node of its own."},
  {"abridged-slice", RQ_BUG, "STRIDED_SLICE", abridged_slice,
   "refuses or misreads the slice", "with an ellipsis, a new axis, the option offset, or fewer ranges than axes",
   "Give a plain range for each axis, and add axes in a RESHAPE."},
  {"negative-permutation", RQ_REFUSAL, "TRANSPOSE", negative_order,
   "aborts", "when an axis is negative", "Count the axes from the first."},
  {"gru-sequences", RQ_BUG, "GRU", all_time_steps,
   "returns only the last time step", "even with return_sequences", "Run one time step in each node."},
  {"gru-batch", RQ_BUG, "GRU", several_sequences,
   "aborts or gives garbage", "for a batch of more than one sequence", "Run one sequence at a time."},

  {"wide-types", RQ_REFUSAL, "", NULL,
   "refuses the model", "when it has a tensor of float64, uint16, uint32 or uint64",
   "Use float32, int32 or int64.", RQ_WARNS_OF_MODEL},
  {0},
};
/* clang-format on */
