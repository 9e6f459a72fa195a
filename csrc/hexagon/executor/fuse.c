/* Operator fusion: merges a product, its bias and its Requantize_32to8 into one node where Qualcomm's library
 * does, since the merged kernels round differently.
 *
 * It follows fold_mul_qdown and try_make_supernode in nnlib's src/prepare.c. */
#include <string.h>

#include "hexagon/executor/graph.h"
#include "hexagon/executor/operators.h"

/* The node of kind `op` that gives `reader` its first input and the range at input `range`, if it has
 * `input_count` inputs and serves nothing else. */
static rq_nn_node *sole_source(const rq_nn_node *reader, size_t range, rq_nn_op op, size_t input_count) {
  rq_nn_node *source = reader->inputs[0]->writer;
  if (source->op != op || source->input_count != input_count || source->output_count != OUT_COUNT)
    return NULL;
  const bool chained = reader->inputs[0] == &source->outputs[OUT_DATA] &&
                       reader->inputs[range] == &source->outputs[OUT_MIN] &&
                       reader->inputs[range + 1] == &source->outputs[OUT_MAX];
  return chained && rq_nn_count_readers(source) == OUT_COUNT ? source : NULL;
}

static void copy_inputs(rq_nn_tensor **to, rq_nn_tensor *const *from, size_t count) {
  memcpy(to, from, count * sizeof(rq_nn_tensor *));
}

/* Makes a Requantize_32to8 node do the work of `product` too, and of `bias_add` unless that is NULL. */
static rq_status merge(rq_nn_graph *graph, rq_nn_node *node, rq_nn_node *product, rq_nn_node *bias_add,
                       const rq_nn_operator *merged) {
  rq_nn_tensor *const *out_range = node->inputs + REQUANTIZE_OUT_RANGE;
  RQ_TRY(rq_nn_new_inputs(graph, node, bias_add ? FUSED_INPUTS : FUSED_BIAS));
  copy_inputs(node->inputs, product->inputs, PRODUCT_INPUTS);
  copy_inputs(node->inputs + FUSED_OUT_RANGE, out_range, RANGE_ENDS);
  if (bias_add) {
    node->inputs[FUSED_BIAS] = bias_add->inputs[BIAS_ADD_BIAS];
    copy_inputs(node->inputs + FUSED_BIAS_RANGE, bias_add->inputs + BIAS_ADD_BIAS_RANGE, RANGE_ENDS);
    bias_add->idle = true;
  }
  product->idle = true;
  node->op = product->op;
  node->kind = merged;
  return RQ_OK;
}

static bool is_appended_constant(const rq_nn_tensor *tensor) { return tensor->writer->op == RQ_NN_CONST; }

/* nnlib's fused kernel, SuperFC, takes only these sizes. */
static bool suits_fully_connected(const rq_nn_tensor *weights) {
  const int32_t *dims = weights->shape.dims;
  return is_appended_constant(weights) && dims[WIDTH] % 16 == 0 && dims[DEPTH] % 16 == 0 && dims[DEPTH] >= 32;
}

static rq_status fuse_into(rq_nn_graph *graph, rq_nn_node *requantize) {
  rq_nn_node *mul = sole_source(requantize, REQUANTIZE_SUMS_RANGE, RQ_NN_MUL_8TO32, PRODUCT_INPUTS);
  if (mul) return merge(graph, requantize, mul, NULL, &rq_nn_mul);

  rq_nn_node *bias_add = sole_source(requantize, REQUANTIZE_SUMS_RANGE, RQ_NN_BIAS_ADD, BIAS_ADD_INPUTS);
  if (bias_add && !is_appended_constant(bias_add->inputs[BIAS_ADD_BIAS])) return RQ_OK;
  rq_nn_node *matmul = bias_add
                           ? sole_source(bias_add, BIAS_ADD_SUMS_RANGE, RQ_NN_MATMUL, PRODUCT_INPUTS)
                           : sole_source(requantize, REQUANTIZE_SUMS_RANGE, RQ_NN_MATMUL, PRODUCT_INPUTS);
  if (!matmul || !suits_fully_connected(matmul->inputs[PRODUCT_B])) return RQ_OK;
  return merge(graph, requantize, matmul, bias_add, &rq_nn_fully_connected);
}

rq_status rq_nn_fuse(rq_nn_graph *graph) {
  for (rq_nn_node *node = graph->first; node; node = node->next)
    if (!node->idle && node->op == RQ_NN_REQUANTIZE_32TO8 && node->input_count == REQUANTIZE_INPUTS)
      RQ_TRY(fuse_into(graph, node));
  return RQ_OK;
}
