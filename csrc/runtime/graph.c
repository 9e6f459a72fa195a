/* The graph builder: copies what it is given and checks each subgraph's structure as it ends. */
#include "runtime/graph.h"

#include <string.h>

#include "ops/table.h"

enum { MAX_NAME_BYTES = 200 }; /* tensor names serve only in messages */

rq_status rq_graph_create(rq_graph **graph) {
  *graph = rq_alloc(NULL, 1, sizeof **graph);
  return *graph ? RQ_OK : RQ_NO_MEMORY;
}

void rq_graph_destroy(rq_graph *graph) {
  if (!graph) return;
  rq_region_free(&graph->memory);
  rq_buffer_free(&graph->subgraphs);
  rq_buffer_free(&graph->open_tensors);
  rq_buffer_free(&graph->open_nodes);
  rq_free(graph);
}

static rq_status append(rq_buffer *list, size_t *count, const void *item, size_t size) {
  RQ_TRY(rq_buffer_extend(list, NULL, (*count + 1) * size));
  memcpy((char *)list->data + (*count)++ * size, item, size);
  return RQ_OK;
}

static rq_status own_text(rq_graph *graph, const char **text, size_t limit) {
  const size_t length = *text ? strnlen(*text, limit) : 0;
  char *copy = rq_region_alloc(&graph->memory, length + 1, 1);
  if (!copy) return RQ_NO_MEMORY;
  *text = length ? memcpy(copy, *text, length) : copy;
  return RQ_OK;
}

static rq_status own_ints(rq_graph *graph, const int32_t **values, size_t count) {
  if (count) *values = rq_region_copy(&graph->memory, *values, count, sizeof **values);
  return !count || *values ? RQ_OK : RQ_NO_MEMORY;
}

static rq_status check_tensor(const rq_tensor_spec *tensor, size_t index) {
  if ((unsigned)tensor->dtype >= RQ_DTYPE_COUNT)
    return rq_fail(RQ_INVALID_MODEL, "tensor %zu \"%s\" has no valid type", index, tensor->name);
  if (!rq_shape_is_valid(&tensor->shape))
    return rq_fail(RQ_INVALID_MODEL,
                   "tensor %zu \"%s\" has shape %s; a tensor has up to %d axes and 0 to %d elements", index,
                   tensor->name, rq_shape_text(&tensor->shape).text, RQ_MAX_RANK, INT32_MAX);
  const size_t size = rq_dtype_size(tensor->dtype), bytes = rq_shape_count(&tensor->shape) * size;
  if (tensor->data && tensor->data_bytes != bytes)
    return rq_fail(RQ_INVALID_MODEL, "tensor %zu \"%s\" has %zu bytes of data, but its shape needs %zu",
                   index, tensor->name, tensor->data_bytes, bytes);
  if ((uintptr_t)tensor->data % (tensor->dtype == RQ_COMPLEX64 ? sizeof(float) : size))
    return rq_fail(RQ_INVALID_ARGUMENT, "the data of tensor %zu \"%s\" is not aligned", index, tensor->name);
  return RQ_OK;
}

rq_status rq_graph_add_tensor(rq_graph *graph, const rq_tensor_spec *tensor) {
  if (graph->tensor_total + graph->open_tensor_count == RQ_MAX_TENSORS)
    return rq_fail(RQ_UNSUPPORTED, "the model has more than %d tensors", RQ_MAX_TENSORS);
  rq_tensor_spec copy = *tensor;
  RQ_TRY(own_text(graph, &copy.name, MAX_NAME_BYTES));
  RQ_TRY(check_tensor(&copy, graph->open_tensor_count));
  rq_quantization *quantization = &copy.quantization;
  if (quantization->count) {
    quantization->scales =
        rq_region_copy(&graph->memory, quantization->scales, quantization->count, sizeof(float));
    if (!quantization->scales) return RQ_NO_MEMORY;
    RQ_TRY(own_ints(graph, &quantization->zero_points, quantization->count));
  }
  return append(&graph->open_tensors, &graph->open_tensor_count, &copy, sizeof copy);
}

static rq_status own_options(rq_graph *graph, rq_node_spec *node) {
  if (!node->option_count) return RQ_OK;
  rq_option *options = rq_region_copy(&graph->memory, node->options, node->option_count, sizeof *options);
  if (!options) return RQ_NO_MEMORY;
  node->options = options;
  for (rq_option *option = options; option < options + node->option_count; option++) {
    RQ_TRY(own_text(graph, &option->name, MAX_NAME_BYTES));
    if (option->kind == RQ_OPTION_TEXT) RQ_TRY(own_text(graph, &option->text, INT32_MAX));
    if (option->kind != RQ_OPTION_INTS) option->count = 0;
    RQ_TRY(own_ints(graph, &option->integers, option->count));
  }
  return RQ_OK;
}

rq_status rq_graph_add_node(rq_graph *graph, const rq_node_spec *node) {
  if (graph->node_total + graph->open_node_count == RQ_MAX_NODES)
    return rq_fail(RQ_UNSUPPORTED, "the model has more than %d nodes", RQ_MAX_NODES);
  rq_node_spec copy = *node;
  RQ_TRY(own_text(graph, &copy.op, MAX_NAME_BYTES));
  RQ_TRY(own_ints(graph, &copy.inputs.at, copy.inputs.count));
  RQ_TRY(own_ints(graph, &copy.outputs.at, copy.outputs.count));
  RQ_TRY(own_ints(graph, &copy.intermediates.at, copy.intermediates.count));
  RQ_TRY(own_options(graph, &copy));
  return append(&graph->open_nodes, &graph->open_node_count, &copy, sizeof copy);
}

/* Walks a subgraph in running order, tracking which tensors have a value. */
typedef struct {
  size_t subgraph, tensor_count;
  rq_tensor_spec *tensors;
  enum { UNSEEN, READ, WRITTEN } * state;
  const rq_node_spec *node; /* the one being checked, or NULL for the subgraph's own inputs and outputs */
  size_t node_index;
} walk;

static rq_status reject(const walk *at, const char *role, int32_t tensor, const char *cause) {
  rq_set_message("subgraph %zu", at->subgraph);
  if (at->node) rq_add_message(", node %zu (%s)", at->node_index, at->node->op);
  rq_add_message(": %s tensor %d", role, tensor);
  if (tensor >= 0 && (size_t)tensor < at->tensor_count) rq_add_message(" \"%s\"", at->tensors[tensor].name);
  rq_add_message(" %s", cause);
  return RQ_INVALID_MODEL;
}

static rq_status check_range(const walk *at, const char *role, int32_t tensor) {
  return tensor >= 0 && (size_t)tensor < at->tensor_count ? RQ_OK
                                                          : reject(at, role, tensor, "does not exist");
}

static rq_status note_read(walk *at, const char *role, int32_t index) {
  static const int64_t no_values;
  RQ_TRY(check_range(at, role, index));
  rq_tensor_spec *tensor = &at->tensors[index];
  if (at->state[index] != UNSEEN) return RQ_OK;
  at->state[index] = READ;
  if (!rq_shape_count(&tensor->shape)) tensor->data = &no_values; /* files give an empty constant no buffer */
  if (tensor->data || tensor->is_variable) return RQ_OK;
  return reject(
      at, role, index,
      "has no data and no earlier node produces it: the graph is incomplete, out of order or cyclic");
}

static rq_status note_write(walk *at, const char *role, int32_t index) {
  RQ_TRY(check_range(at, role, index));
  if (at->state[index] == WRITTEN) return reject(at, role, index, "already has a source");
  if (at->state[index] == READ)
    return reject(at, role, index, "is read before it is produced: the graph is out of order or cyclic");
  at->state[index] = WRITTEN;
  at->tensors[index].data = NULL;
  at->tensors[index].is_variable = false;
  return RQ_OK;
}

static rq_status check_flow(walk *at, const rq_subgraph *subgraph) {
  for (size_t i = 0; i < subgraph->inputs.count; i++) RQ_TRY(note_write(at, "input", subgraph->inputs.at[i]));
  for (at->node_index = 0; at->node_index < subgraph->node_count; at->node_index++) {
    const rq_node_spec *node = at->node = &subgraph->nodes[at->node_index];
    /* A vendor's operator never runs here, and may take its scratch memory as an input, as ethos-u does. */
    const bool is_foreign = node->is_custom && !rq_find_op(node->op);
    for (size_t i = 0; i < node->inputs.count; i++) {
      const int32_t input = node->inputs.at[i];
      if (input != -1) RQ_TRY(is_foreign ? check_range(at, "input", input) : note_read(at, "input", input));
    }
    for (size_t i = 0; i < node->outputs.count; i++) RQ_TRY(note_write(at, "output", node->outputs.at[i]));
    for (size_t i = 0; i < node->intermediates.count; i++)
      RQ_TRY(check_range(at, "intermediate", node->intermediates.at[i]));
  }
  at->node = NULL;
  for (size_t i = 0; i < subgraph->outputs.count; i++)
    RQ_TRY(note_read(at, "output", subgraph->outputs.at[i]));
  return RQ_OK;
}

rq_status rq_graph_end_subgraph(rq_graph *graph, rq_indices inputs, rq_indices outputs) {
  if (graph->subgraph_count == RQ_MAX_SUBGRAPHS)
    return rq_fail(RQ_UNSUPPORTED, "the model has more than %d subgraphs", RQ_MAX_SUBGRAPHS);
  RQ_TRY(own_ints(graph, &inputs.at, inputs.count));
  RQ_TRY(own_ints(graph, &outputs.at, outputs.count));
  walk at = {.subgraph = graph->subgraph_count, .tensor_count = graph->open_tensor_count};
  at.tensors = rq_region_copy(&graph->memory, graph->open_tensors.data, at.tensor_count, sizeof *at.tensors);
  at.state = rq_region_alloc(&graph->memory, at.tensor_count, sizeof *at.state);
  const rq_subgraph subgraph = {
      .tensor_count = at.tensor_count,
      .node_count = graph->open_node_count,
      .tensors = at.tensors,
      .nodes = rq_region_copy(&graph->memory, graph->open_nodes.data, graph->open_node_count,
                              sizeof(rq_node_spec)),
      .inputs = inputs,
      .outputs = outputs,
      .first_node = graph->node_total,
  };
  if (!at.tensors || !at.state || !subgraph.nodes) return RQ_NO_MEMORY;
  RQ_TRY(check_flow(&at, &subgraph));
  RQ_TRY(append(&graph->subgraphs, &graph->subgraph_count, &subgraph, sizeof subgraph));
  graph->tensor_total += subgraph.tensor_count;
  graph->node_total += subgraph.node_count;
  graph->open_tensor_count = graph->open_node_count = 0;
  return RQ_OK;
}
