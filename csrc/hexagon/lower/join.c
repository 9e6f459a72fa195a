/* Lowering of CONCATENATION, PACK and SPLIT. Follows PopulateSubGraph in the delegate's
 * builders/concat_builder.cc, pack_builder.cc and split_builder.cc. */
#include <math.h>

#include "hexagon/lower/rules.h"

static rq_operand join_inputs(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *output = rq_output(node, 0);
  rq_operand *parts = rq_emit_memory(e, node->input_count, sizeof *parts);
  for (size_t i = 0; parts && i < node->input_count; i++) parts[i] = rq_emit_operand(e, rq_input(node, i));
  const int32_t axis = rq_axis_of_four(output, rq_option_int(node, "axis", 0));
  return rq_emit_join(e, op, axis, node->input_count, parts, NULL, &output->shape);
}

static rq_bounds joint_range(const rq_node *node) {
  rq_bounds joint = {0, 0};
  for (size_t i = 0; i < node->input_count; i++) {
    const rq_bounds part = rq_real_range(rq_input(node, i));
    joint = (rq_bounds){fminf(joint.min, part.min), fmaxf(joint.max, part.max)};
  }
  return joint;
}

static bool inputs_span_output(const rq_node *node) {
  const rq_bounds joint = joint_range(node), out = rq_real_range(rq_output(node, 0));
  return joint.min == out.min && joint.max == out.max;
}

/* An input that has the joint range already loses nothing by it. */
const char *rq_concat_hazard(const rq_node *node) {
  const rq_bounds joint = joint_range(node);
  for (size_t i = 0; i < node->input_count; i++) {
    const rq_bounds part = rq_real_range(rq_input(node, i));
    if (part.min != joint.min || part.max != joint.max)
      return rq_coarse_range_hazard(node, joint.max - joint.min);
  }
  return NULL;
}

void rq_build_concat(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_operand joined = join_inputs(e, node, op);
  if (inputs_span_output(node))
    rq_bind_tensor(e, rq_output(node, 0), joined.data);
  else
    rq_emit_requantized(e, RQ_NN_REQUANTIZE_8TO8, joined, rq_output(node, 0));
}

void rq_build_pack(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  rq_emit_requantized(e, RQ_NN_REQUANTIZE_8TO8, join_inputs(e, node, op), rq_output(node, 0));
}

void rq_build_split(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  (void)op;
  enum { AXIS, INPUT };
  const rq_tensor *input = rq_input(node, INPUT);
  const int32_t axis = rq_axis_of_four(input, *(const int32_t *)rq_input(node, AXIS)->data);
  const rq_operand x = rq_emit_operand(e, input);
  rq_wire part = rq_emit_split(e, x, axis, node->output_count, &rq_output(node, 0)->shape).data;
  for (size_t i = 0; i < node->output_count; i++, part.output_idx++)
    rq_bind_tensor(e, rq_output(node, i), part);
}
