/* Linking a graph: resolves the node ids that inputs name, and eliminates dead nodes. */
#include "hexagon/executor/graph.h"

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

rq_status rq_nn_new_inputs(rq_nn_graph *graph, rq_nn_node *node, size_t count) {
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
    RQ_TRY(rq_nn_new_inputs(graph, node, node->input_count));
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

size_t rq_nn_count_readers(const rq_nn_node *node) {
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
    if (node != graph->input && node != graph->output && node != graph->batching &&
        !rq_nn_count_readers(node))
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
