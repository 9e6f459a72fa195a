/* Lowering of the element-wise operators on two tensors. Follows PopulateSubGraph in the delegate's
 * builders/arithmetic_builder.cc, min_max_builder.cc and squared_difference.cc. */
#include "hexagon/lower/rules.h"

rq_status rq_broadcast_failure(const rq_node *node) {
  const size_t count = rq_output(node, 0)->count;
  if (rq_input(node, 0)->count == count || rq_input(node, 1)->count == count) return RQ_OK;
  return rq_would_fail("both inputs are broadcast, and Hexagon NN broadcasts only one");
}

/* Unless it is `given_range`, the operator chooses the range of its result. */
static rq_operand combine(rq_emitter *e, const rq_node *node, rq_nn_op op, rq_operand a, rq_operand b,
                          bool given_range) {
  const rq_tensor *output = rq_output(node, 0);
  const rq_limits out = rq_emit_range(e, output);
  rq_wires inputs = RQ_WIRES(a.data, b.data, a.min, a.max, b.min, b.max, out.min, out.max);
  if (!given_range) inputs.count -= 2;
  return rq_emit_sized(e, (rq_emitted){op, inputs}, &output->shape,
                       op == RQ_NN_MUL_8TO32 ? sizeof(int32_t) : 1);
}

static rq_operand combine_inputs(rq_emitter *e, const rq_node *node, rq_nn_op op, bool given_range) {
  const rq_operand a = rq_emit_operand(e, rq_input(node, 0)), b = rq_emit_operand(e, rq_input(node, 1));
  return combine(e, node, op, a, b, given_range);
}

void rq_build_add(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *output = rq_output(node, 0);
  const bool given_range = op == RQ_NN_ADD && rq_real_range(output).max != 0;
  rq_emit_requantized(e, RQ_NN_REQUANTIZE_8TO8, combine_inputs(e, node, op, given_range), output);
}

void rq_build_mul(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  rq_emit_requantized(e, RQ_NN_REQUANTIZE_32TO8, combine_inputs(e, node, op, false), rq_output(node, 0));
}

void rq_build_extremum(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  rq_bind_tensor(e, rq_output(node, 0), combine_inputs(e, node, op, true).data);
}

void rq_build_squared_difference(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_operand difference = combine_inputs(e, node, RQ_NN_SUB, false);
  rq_bind_tensor(e, rq_output(node, 0), combine(e, node, op, difference, difference, true).data);
}
