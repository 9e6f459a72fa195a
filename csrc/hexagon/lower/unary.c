/* Lowering of activations, normalizations and QUANTIZE. Most leave the output's range to Hexagon NN, and
 * their codes are then read as if they had the tensor's own.
 *
 * Follows PopulateSubGraph in the delegate's builders/activation_builder.cc, neg_op_builder.cc,
 * l2_normalization_builder.cc, softmax_builder.cc, hardswish_builder.cc, quantize_builder.cc and
 * rsqrt_builder.cc. */
#include "hexagon/lower/rules.h"

void rq_build_unary(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_operand x = rq_emit_operand(e, rq_input(node, 0));
  rq_emit_result(e, (rq_emitted){op, RQ_WIRES(x.data, x.min, x.max)}, rq_output(node, 0));
}

void rq_build_unary_to_range(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  rq_emit_requantized(e, op, rq_emit_operand(e, rq_input(node, 0)), rq_output(node, 0));
}

static void build_with_number(rq_emitter *e, const rq_node *node, rq_nn_op op, float number) {
  const rq_operand x = rq_emit_operand(e, rq_input(node, 0));
  rq_emit_result(e, (rq_emitted){op, RQ_WIRES(x.data, x.min, x.max, rq_emit_float(e, number))},
                 rq_output(node, 0));
}

void rq_build_relu6(rq_emitter *e, const rq_node *node, rq_nn_op op) { build_with_number(e, node, op, 6); }

void rq_build_softmax(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  build_with_number(e, node, op, rq_option_float(node, "beta", 1));
}

rq_status rq_rsqrt_failure(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  if (input->zero_point == INT8_MIN) return RQ_OK;
  return rq_would_fail(
      "the input's zero point is %d, not -128, and Sqrt refuses a range with negative values",
      input->zero_point);
}

static rq_wire emit_reshape(rq_emitter *e, rq_wire data, rq_shape shape) {
  const rq_nn_output output = rq_declare_output(&shape, 1);
  const rq_wire extents = rq_emit_const(e, RQ_INT32, rq_row_shape(RQ_NN_RANK), output.max_sizes);
  return rq_emit_node(e, (rq_emitted){RQ_NN_RESHAPE, RQ_WIRES(data, extents)}, 1, &output);
}

/* Div takes its shape from the dividend, so that is a whole row of ones: codes 0 in the range 1 to 1. */
void rq_build_rsqrt(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *output = rq_output(node, 0);
  const rq_shape row = rq_row_shape(output->count);
  const rq_operand x = rq_emit_operand(e, rq_input(node, 0));
  const rq_operand root = rq_emit_codes(e, (rq_emitted){op, RQ_WIRES(x.data, x.min, x.max)}, &output->shape);
  const rq_wire divisors = emit_reshape(e, root.data, row);

  void *zeros = rq_emit_staging(e, output->count);
  if (zeros) memset(zeros, 0, output->count);
  const rq_wire ones = rq_emit_const(e, RQ_UINT8, row, zeros), one = rq_emit_float(e, 1);
  const rq_limits out = rq_emit_range(e, output);
  const rq_emitted divide = {RQ_NN_DIV,
                             RQ_WIRES(ones, divisors, one, one, root.min, root.max, out.min, out.max)};
  rq_bind_tensor(e, output, emit_reshape(e, rq_emit_codes(e, divide, &row).data, output->shape));
}
