/* Memory planning: places all tensors in one arena, where a place is reused after its last reader. */
#include "base/spans.h"
#include "hexagon/executor/graph.h"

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

static void place_outputs(rq_spans *spans, const rq_nn_node *node) {
  for (rq_nn_tensor *tensor = node->outputs; tensor < node->outputs + node->output_count; tensor++) {
    if (tensor->data) continue;
    tensor->place = rq_take_span(spans, rq_round_up(tensor->bytes, RQ_HVX_BYTES));
    tensor->offset = tensor->place->offset;
  }
}

static void give_back_if_done(rq_spans *spans, rq_nn_tensor *tensor, size_t time) {
  if (!tensor->place || tensor->last_use != time) return;
  rq_give_span_back(spans, tensor->place);
  tensor->place = NULL;
}

static rq_status find_offsets(rq_nn_graph *graph, size_t *arena_bytes) {
  size_t tensor_count = 0, time = 1;
  for (rq_nn_node *node = graph->first; node; node = node->next) tensor_count += node->output_count;
  rq_spans spans = {.store = rq_alloc(graph->memory.budget, tensor_count, sizeof(rq_span))};
  if (!spans.store) return RQ_NO_MEMORY;
  if (graph->input) place_outputs(&spans, graph->input);
  for (rq_nn_node *node = graph->first; node; node = node->next, time++) {
    if (node->idle) continue;
    if (node != graph->input) place_outputs(&spans, node);
    for (size_t i = 0; i < node->input_count; i++) give_back_if_done(&spans, node->inputs[i]->owner, time);
    for (size_t i = 0; i < node->output_count; i++) give_back_if_done(&spans, &node->outputs[i], time);
  }
  *arena_bytes = spans.top;
  rq_free(spans.store);
  return RQ_OK;
}

rq_status rq_nn_place_tensors(rq_nn_graph *graph) {
  size_t bytes;
  find_last_uses(graph);
  RQ_TRY(find_offsets(graph, &bytes));
  uint8_t *arena = rq_region_alloc(&graph->memory, bytes, 1);
  if (!arena) return RQ_NO_MEMORY;
  for (rq_nn_node *node = graph->first; node; node = node->next)
    for (rq_nn_tensor *tensor = node->outputs; tensor < node->outputs + node->output_count; tensor++)
      if (!tensor->data) tensor->data = arena + tensor->owner->offset;
  return RQ_OK;
}
