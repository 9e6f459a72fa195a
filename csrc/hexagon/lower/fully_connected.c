/* Lowering of FULLY_CONNECTED, to a matrix product in int32, a bias addition and a requantization. Follows
 * AddFullyConnectedHelper and both builders in the delegate's builders/matmul_builder.cc. */
#include "hexagon/lower/rules.h"
#include "hexagon/lower/weights.h"

enum { INPUT, WEIGHTS, BIAS };

rq_status rq_check_fully_connected(const rq_node *node) {
  if (node->input_count <= BIAS)
    return rq_refuse("it has two inputs, and needs a third even if that is omitted");
  const rq_quantization *q = &rq_input(node, WEIGHTS)->spec->quantization;
  if (q->count > 1 || q->block_size)
    return rq_refuse("input 1 is quantized per %s, and must have one scale",
                     q->block_size ? "block" : "channel");
  if (rq_option_flag(node, "keep_num_dims")) return rq_refuse("keep_num_dims is set");
  const char *format = rq_option_text(node, "weights_format", "DEFAULT");
  if (strcmp(format, "DEFAULT") != 0) return rq_refuse("the weights have the format %s", format);
  return rq_check_activation(node);
}

/* As [inputs, outputs]. */
static rq_operand emit_matrix(rq_emitter *e, const rq_tensor *weights) {
  if (rq_is_known(weights)) {
    const rq_limits range = rq_emit_range(e, weights);
    return (rq_operand){rq_emit_channels_last(e, weights), range.min, range.max};
  }
  const rq_operand w = rq_emit_operand(e, weights);
  const rq_wire order = rq_emit_ints(e, RQ_NN_RANK, (int32_t[]){0, 1, 3, 2});
  const rq_shape shape = {2, {weights->shape.dims[1], weights->shape.dims[0]}};
  return rq_emit_codes(e, (rq_emitted){RQ_NN_TRANSPOSE, RQ_WIRES(w.data, order, w.min, w.max)}, &shape);
}

void rq_build_fully_connected(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *bias = rq_input(node, BIAS), *output = rq_output(node, 0);
  const rq_operand x = rq_emit_operand(e, rq_input(node, INPUT));
  const rq_operand w = emit_matrix(e, rq_input(node, WEIGHTS));
  const rq_emitted product = {op, RQ_WIRES(x.data, w.data, x.min, x.max, w.min, w.max)};
  rq_operand sums = rq_emit_sized(e, product, &output->shape, sizeof(int32_t));
  if (bias) {
    const rq_wire values = rq_emit_ints(e, bias->count, bias->data);
    const rq_limits b = rq_emit_range(e, bias);
    const rq_emitted add = {RQ_NN_BIAS_ADD, RQ_WIRES(sums.data, values, sums.min, sums.max, b.min, b.max)};
    sums = rq_emit_sized(e, add, &output->shape, sizeof(int32_t));
  }
  rq_emit_requantized(e, RQ_NN_REQUANTIZE_32TO8, sums, output);
}
