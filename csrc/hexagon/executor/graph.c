/* Building a Hexagon NN graph from appended constants and nodes, and preparing it: linking, fusion, shape
 * inference, constant folding and memory planning, in that order. */
#include "hexagon/executor/graph.h"

#include <string.h>

rq_status rq_nn_create(const rq_nn_settings *settings, rq_nn_graph **graph) {
  *graph = rq_alloc(settings->budget, 1, sizeof **graph);
  if (!*graph) return RQ_NO_MEMORY;
  (*graph)->context = (rq_nn_context){.settings = *settings, .kernels = rq_nn_choose_kernels(settings->cpu)};
  (*graph)->context.settings.threads = rq_max_size(settings->threads, 1);
  (*graph)->memory.budget = settings->budget;
  return RQ_OK;
}

void rq_nn_destroy(rq_nn_graph *graph) {
  if (!graph) return;
  for (rq_nn_node *node = graph->first; node; node = node->next) rq_region_free(&node->memory);
  rq_region_free(&graph->memory);
  rq_buffer_free(&graph->context.scratch);
  rq_free(graph);
}

static rq_status declare(rq_nn_node *node, size_t output, const uint32_t *dims, size_t rank) {
  rq_nn_tensor *tensor = &node->outputs[output];
  *tensor = (rq_nn_tensor){.shape = {{1, 1, 1, 1}}, .writer = node, .owner = tensor};
  if (rank > RQ_NN_RANK) return rq_nn_fail(node, "output %zu has %zu axes", output, rank);
  for (size_t axis = 0; axis < rank; axis++) {
    if (dims[axis] < 1 || dims[axis] > RQ_NN_MAX_BYTES)
      return rq_nn_fail(node, "output %zu has an extent of %u", output, dims[axis]);
    tensor->shape.dims[RQ_NN_RANK - rank + axis] = (int32_t)dims[axis];
  }
  return RQ_OK;
}

static rq_status set_capacity(rq_nn_node *node, size_t output, size_t bytes) {
  if (bytes < 1 || bytes > RQ_NN_MAX_BYTES)
    return rq_nn_fail(node, "output %zu is empty or has more than %d bytes", output, RQ_NN_MAX_BYTES);
  node->outputs[output].bytes = node->outputs[output].capacity = bytes;
  return RQ_OK;
}

/* Leaves the graph refused, until the caller has filled in graph->last. */
static rq_status append(rq_nn_graph *graph, const rq_nn_node_def *def) {
  if (graph->state != RQ_NN_BUILDING)
    return rq_fail(RQ_DEVICE_FAILED, "node %u comes after prepare or after a failure", def->id);
  graph->state = RQ_NN_REFUSED;
  if (!def->id) return rq_fail(RQ_DEVICE_FAILED, "node id 0 is reserved");
  if (def->op != RQ_NN_CONST && !rq_nn_find_operator(def->op))
    return rq_fail(RQ_DEVICE_FAILED, "node %u has the unknown operator %u", def->id, def->op);
  const size_t bytes =
      rq_size_sum(rq_size_product(def->output_count, sizeof(rq_nn_tensor)), sizeof(rq_nn_node));
  rq_nn_node *node = rq_region_alloc(&graph->memory, 1, bytes);
  if (!node) return RQ_NO_MEMORY;
  *node = (rq_nn_node){.id = def->id,
                       .op = def->op,
                       .padding = def->padding,
                       .kind = rq_nn_find_operator(def->op),
                       .input_count = def->input_count,
                       .output_count = def->output_count,
                       .outputs = (rq_nn_tensor *)(node + 1),
                       .context = &graph->context,
                       .memory = {.budget = graph->memory.budget}};
  *(graph->last ? &graph->last->next : &graph->first) = node;
  graph->last = node;
  graph->node_count++;
  return RQ_OK;
}

rq_status rq_nn_append_const(rq_nn_graph *graph, const rq_nn_const_def *constant) {
  RQ_TRY(append(graph, &(rq_nn_node_def){.id = constant->id, .op = RQ_NN_CONST, .output_count = 1}));
  rq_nn_node *node = graph->last;
  RQ_TRY(declare(node, 0, constant->shape, RQ_NN_RANK));
  if (constant->bytes) RQ_TRY(set_capacity(node, 0, constant->bytes));
  node->outputs->data = rq_region_copy(&graph->memory, constant->data, constant->bytes, 1);
  if (!node->outputs->data) return RQ_NO_MEMORY;
  node->idle = node->outputs->constant = true;
  graph->state = RQ_NN_BUILDING;
  return RQ_OK;
}

rq_status rq_nn_append_node(rq_nn_graph *graph, const rq_nn_node_def *def) {
  RQ_TRY(append(graph, def));
  rq_nn_node *node = graph->last;
  if (def->op == RQ_NN_CONST) return rq_nn_fail(node, "a constant needs data");
  for (size_t i = 0; i < def->output_count; i++) {
    const rq_nn_output *output = &def->outputs[i];
    RQ_TRY(declare(node, i, output->max_sizes, output->rank));
    RQ_TRY(set_capacity(node, i, rq_size_product(rq_nn_count(node->outputs[i].shape), output->elementsize)));
  }
  node->sources = rq_region_copy(&graph->memory, def->inputs, def->input_count, sizeof *def->inputs);
  if (!node->sources) return RQ_NO_MEMORY;

  rq_nn_node **only = def->op == RQ_NN_INPUT              ? &graph->input
                      : def->op == RQ_NN_OUTPUT           ? &graph->output
                      : def->op == RQ_NN_BATCH_SEQ_CONFIG ? &graph->batching
                                                          : NULL;
  if (only && *only) return rq_nn_fail(node, "the graph already has such a node");
  if (only) *only = node;
  graph->state = RQ_NN_BUILDING;
  return RQ_OK;
}

static rq_nn_input_kind kind_of_input(const rq_nn_operator *op, size_t input) {
  if (input >= RQ_NN_MAX_INPUTS) return NO_INPUT;
  const bool in_range = op->inputs[input] == RANGE || (input > 0 && op->inputs[input - 1] == RANGE);
  return in_range ? SCALAR : op->inputs[input];
}

static rq_status check_inputs(rq_nn_node *node) {
  const rq_nn_operator *op = node->kind;
  const size_t count = node->input_count;
  for (size_t i = 0; i < count; i++) {
    if (kind_of_input(op, i) == NO_INPUT) return rq_nn_fail(node, "%zu inputs are too many", count);
    RQ_TRY(rq_nn_expect(node, i, kind_of_input(op, i)));
  }
  const bool rest_is_optional = op->first_optional && count >= op->first_optional;
  if (kind_of_input(op, count) == NO_INPUT || rest_is_optional) return RQ_OK;
  return rq_nn_fail(node, "%zu inputs are too few", count);
}

rq_status rq_nn_prepare_node(rq_nn_node *node) {
  const rq_nn_operator *kind = node->kind;
  if (!kind->variadic) RQ_TRY(check_inputs(node));
  const size_t outputs = kind->outputs == DATA_ONLY ? 1 : OUT_COUNT;
  if (kind->outputs != ANY_OUTPUTS && node->output_count != outputs)
    return rq_nn_fail(node, "has %zu outputs where %zu are needed", node->output_count, outputs);
  rq_region_rewind(&node->memory);
  return kind->prepare(node);
}

/* Runs a node of constants now, so that cast or transposed weights are constants too. */
static rq_status fold(rq_nn_graph *graph, rq_nn_node *node) {
  if (node->idle || !node->kind->run) return RQ_OK;
  for (size_t i = 0; i < node->input_count; i++)
    if (!node->inputs[i]->constant) return RQ_OK;
  for (rq_nn_tensor *output = node->outputs; output < node->outputs + node->output_count; output++) {
    if (!output->data) output->data = rq_region_alloc(&graph->memory, output->bytes, 1);
    if (!output->data) return RQ_NO_MEMORY;
    output->constant = true;
  }
  node->idle = true;
  return node->kind->run(node);
}

rq_status rq_nn_prepare(rq_nn_graph *graph) {
  if (graph->state != RQ_NN_BUILDING)
    return rq_fail(RQ_DEVICE_FAILED, "prepare comes after prepare or after a failure");
  graph->state = RQ_NN_REFUSED;
  if (!graph->output) return rq_fail(RQ_DEVICE_FAILED, "the graph has no OUTPUT node");
  RQ_TRY(rq_nn_link(graph));
  RQ_TRY(rq_nn_fuse(graph));
  for (rq_nn_node *node = graph->first; node; node = node->next) {
    if (node->idle) continue;
    RQ_TRY(rq_nn_prepare_node(node));
    RQ_TRY(fold(graph, node));
  }
  RQ_TRY(rq_nn_place_tensors(graph));
  graph->state = RQ_NN_READY;
  return RQ_OK;
}

void rq_nn_describe(const rq_nn_graph *graph) {
  rq_set_message("%zu nodes\n", graph->node_count);
  for (const rq_nn_node *node = graph->first; node; node = node->next)
    if (node->op != RQ_NN_CONST)
      rq_add_message("node %u (%s): %zu inputs, %zu outputs\n", node->id, rq_nn_op_name(node->op),
                     node->input_count, node->output_count);
}

size_t rq_nn_count_runs(const rq_nn_graph *graph, rq_nn_perfinfo *entries, size_t capacity) {
  size_t count = 0;
  for (const rq_nn_node *node = graph->first; node && count < capacity; node = node->next)
    if (node->op != RQ_NN_CONST)
      entries[count++] = (rq_nn_perfinfo){.node_id = node->id, .executions = node->runs};
  return count;
}

void rq_nn_reset_runs(rq_nn_graph *graph) {
  for (rq_nn_node *node = graph->first; node; node = node->next) node->runs = 0;
}
