/* Memory planning: places all tensors in one arena by first fit, each in the first gap among those that
 * are live. */
#include "hexagon/executor/graph.h"

static size_t end_of(const rq_nn_tensor *tensor) {
  return rq_size_sum(tensor->offset, rq_round_up(tensor->bytes, RQ_HVX_BYTES));
}

/* `live` is a list in order of offset. Tensors last read before `time` leave it on the way. */
static void place(rq_nn_tensor **live, rq_nn_tensor *tensor, size_t time) {
  tensor->offset = 0;
  while (*live) {
    if ((*live)->last_use < time) {
      *live = (*live)->next_live;
      continue;
    }
    if (end_of(tensor) <= (*live)->offset) break;
    tensor->offset = end_of(*live);
    live = &(*live)->next_live;
  }
  tensor->next_live = *live;
  *live = tensor;
}

/* Time counts nodes. Time 0 is the copying in of the inputs, and the last the copying out, wherever those
 * nodes stand. */
static void find_last_uses(rq_nn_graph *graph) {
  size_t time = 1;
  for (rq_nn_node *node = graph->first; node; node = node->next, time++) {
    if (node->idle) continue;
    for (size_t i = 0; i < node->output_count; i++) node->outputs[i].last_use = time;
    for (size_t i = 0; i < node->input_count; i++) node->inputs[i]->owner->last_use = time;
  }
  for (size_t i = 0; i < graph->output->input_count; i++) graph->output->inputs[i]->owner->last_use = time;
}

static size_t place_outputs(rq_nn_tensor **live, const rq_nn_node *node, size_t time) {
  size_t end = 0;
  for (rq_nn_tensor *tensor = node->outputs; tensor < node->outputs + node->output_count; tensor++) {
    if (tensor->data) continue;
    place(live, tensor, time);
    end = rq_max_size(end, end_of(tensor));
  }
  return end;
}

rq_status rq_nn_place_tensors(rq_nn_graph *graph) {
  find_last_uses(graph);
  rq_nn_tensor *live = NULL;
  size_t time = 1, bytes = graph->input ? place_outputs(&live, graph->input, 0) : 0;
  for (rq_nn_node *node = graph->first; node; node = node->next, time++)
    if (!node->idle && node != graph->input) bytes = rq_max_size(bytes, place_outputs(&live, node, time));

  uint8_t *arena = rq_region_alloc(&graph->memory, bytes, 1);
  if (!arena) return RQ_NO_MEMORY;
  for (rq_nn_node *node = graph->first; node; node = node->next)
    for (rq_nn_tensor *tensor = node->outputs; tensor < node->outputs + node->output_count; tensor++)
      if (!tensor->data) tensor->data = arena + tensor->owner->offset;
  return RQ_OK;
}
