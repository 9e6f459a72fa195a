/* Connecting a graph's nodes, and merging some. */
#include <string.h>

#include "hexagon/executor/graph.h"
#include "hexagon/executor/operators.h"

/* Nodes by id, with open addressing. */
typedef struct {
  rq_nn_node **slots;
  size_t mask;
} node_index;

static rq_nn_node **slot_of(const node_index *index, uint32_t id) {
  size_t at = (size_t)(id * UINT64_C(0x9E3779B97F4A7C15) >> 32) & index->mask;
  while (index->slots[at] && index->slots[at]->id != id) at = (at + 1) & index->mask;
  return &index->slots[at];
}

static rq_status enter(const node_index *index, rq_nn_node *node) {
  rq_nn_node **slot = slot_of(index, node->id);
  if (*slot) return rq_nn_fail(node, "its id is used twice");
  *slot = node;
  return RQ_OK;
}

static rq_status new_inputs(rq_nn_graph *graph, rq_nn_node *node, size_t count) {
  node->input_count = count;
  node->inputs = rq_region_alloc(&graph->memory, count, sizeof(rq_nn_tensor *));
  return node->inputs ? RQ_OK : RQ_NO_MEMORY;
}

/* A constant may be appended at any time; a node, only before its readers. So there can be no cycle. */
static rq_status connect(rq_nn_graph *graph, const node_index *index) {
  for (rq_nn_node *node = graph->first; node; node = node->next)
    if (node->op == RQ_NN_CONST) RQ_TRY(enter(index, node));
  for (rq_nn_node *node = graph->first; node; node = node->next) {
    if (node->op == RQ_NN_CONST) continue;
    RQ_TRY(new_inputs(graph, node, node->input_count));
    for (size_t i = 0; i < node->input_count; i++) {
      const rq_nn_input source = node->sources[i];
      const rq_nn_node *writer = *slot_of(index, source.src_id);
      if (!writer || source.output_idx >= writer->output_count)
        return rq_nn_fail(node, "input %zu is output %u of node %u, which nothing before it makes", i,
                          source.output_idx, source.src_id);
      node->inputs[i] = &writer->outputs[source.output_idx];
    }
    RQ_TRY(enter(index, node));
  }
  return RQ_OK;
}

static size_t readers_of(const rq_nn_node *node) {
  size_t readers = 0;
  for (size_t i = 0; i < node->output_count; i++) readers += node->outputs[i].readers;
  return readers;
}

/* Goes backwards, so that all of a node's readers are known when it is reached. `order` has room for all. */
static void drop_unread(rq_nn_graph *graph, rq_nn_node **order) {
  size_t count = 0;
  for (rq_nn_node *node = graph->first; node; node = node->next) order[count++] = node;
  while (count--) {
    rq_nn_node *node = order[count];
    if (node != graph->input && node != graph->output && node != graph->batching && !readers_of(node))
      node->idle = true;
    for (size_t i = 0; !node->idle && i < node->input_count; i++) node->inputs[i]->readers++;
  }
}

rq_status rq_nn_link(rq_nn_graph *graph) {
  size_t slots = 2;
  while (slots < 2 * graph->node_count) slots *= 2;
  const node_index index = {rq_alloc(graph->memory.budget, slots, sizeof(rq_nn_node *)), slots - 1};
  if (!index.slots) return RQ_NO_MEMORY;
  const rq_status status = connect(graph, &index);
  if (status == RQ_OK) drop_unread(graph, index.slots);
  rq_free(index.slots);
  return status;
}

/* The node of kind `op` that gives `reader` its first input and the range at input `range`, if it serves
 * nothing else. */
static rq_nn_node *sole_source(const rq_nn_node *reader, size_t range, rq_nn_op op) {
  rq_nn_node *source = reader->inputs[0]->writer;
  if (source->op != op || source->input_count != 6 || source->output_count != 3) return NULL;
  const bool chained = reader->inputs[0] == &source->outputs[0] &&
                       reader->inputs[range] == &source->outputs[1] &&
                       reader->inputs[range + 1] == &source->outputs[2];
  return chained && readers_of(source) == 3 ? source : NULL;
}

/* Makes a Requantize_32to8 node do the work of `product` and `bias_add` too. Its inputs become the product's,
 * its own output range, and any bias with its range. */
static rq_status merge(rq_nn_graph *graph, rq_nn_node *node, rq_nn_node *product, rq_nn_node *bias_add,
                       const rq_nn_operator *merged) {
  rq_nn_tensor *const *own = node->inputs;
  RQ_TRY(new_inputs(graph, node, bias_add ? 11 : 8));
  memcpy(node->inputs, product->inputs, 6 * sizeof(rq_nn_tensor *));
  node->inputs[6] = own[3];
  node->inputs[7] = own[4];
  if (bias_add) {
    node->inputs[8] = bias_add->inputs[1];
    node->inputs[9] = bias_add->inputs[4];
    node->inputs[10] = bias_add->inputs[5];
    bias_add->idle = true;
  }
  product->idle = true;
  node->op = product->op;
  node->kind = merged;
  return RQ_OK;
}

static bool is_appended_constant(const rq_nn_tensor *tensor) { return tensor->writer->op == RQ_NN_CONST; }

/* Qualcomm's library has a fused kernel only for these sizes. */
static bool suits_fully_connected(const rq_nn_tensor *weights) {
  const int32_t *dims = weights->shape.dims;
  return is_appended_constant(weights) && dims[WIDTH] % 16 == 0 && dims[DEPTH] % 16 == 0 && dims[DEPTH] >= 32;
}

rq_status rq_nn_fuse(rq_nn_graph *graph) {
  for (rq_nn_node *node = graph->first; node; node = node->next) {
    if (node->idle || node->op != RQ_NN_REQUANTIZE_32TO8 || node->input_count != 5) continue;
    rq_nn_node *mul = sole_source(node, 1, RQ_NN_MUL_8TO32);
    rq_nn_node *bias_add = sole_source(node, 1, RQ_NN_BIAS_ADD);
    rq_nn_node *matmul =
        bias_add ? sole_source(bias_add, 2, RQ_NN_MATMUL) : sole_source(node, 1, RQ_NN_MATMUL);
    if (mul) RQ_TRY(merge(graph, node, mul, NULL, &rq_nn_mul));
    if (matmul && suits_fully_connected(matmul->inputs[1]) &&
        (!bias_add || is_appended_constant(bias_add->inputs[1])))
      RQ_TRY(merge(graph, node, matmul, bias_add, &rq_nn_fully_connected));
  }
  return RQ_OK;
}
