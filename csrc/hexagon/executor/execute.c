/* Running a prepared graph, and the three operators that connect it to its caller: INPUT, OUTPUT and
 * BatchSeqConfig.
 *
 * With a BatchSeqConfig node the caller may pass any number of samples. They go through the graph in
 * rounds of at most the declared batch size. A short round repeats its last sample, so that a range which
 * an operator takes from its data stays as it is. */
#include <string.h>

#include "hexagon/executor/graph.h"
#include "hexagon/executor/operators.h"

enum { BATCH_SIZES, INPUT_AXES, OUTPUT_AXES };
enum { NOT_BATCHED = -1 };

static rq_status prepare_input(rq_nn_node *node) {
  (void)node;
  return RQ_OK;
}

static rq_status prepare_output(rq_nn_node *node) {
  for (size_t i = 0; i < node->input_count; i++)
    if (!node->inputs[i]->bytes || node->inputs[i]->bytes % rq_nn_count(node->inputs[i]->shape))
      return rq_nn_fail(node, "input %zu has no data for its shape", i);
  return node->output_count ? rq_nn_fail(node, "can have no outputs") : RQ_OK;
}

static rq_status prepare_batching(rq_nn_node *node) {
  for (size_t input = INPUT_AXES; input <= OUTPUT_AXES; input++) {
    const int32_t *axes = node->inputs[input]->data;
    for (size_t i = 0; i < rq_nn_count(node->inputs[input]->shape); i++)
      if (axes[i] < NOT_BATCHED || axes[i] >= RQ_NN_RANK)
        return rq_nn_fail(node, "there is no axis %d", axes[i]);
  }
  return node->output_count ? rq_nn_fail(node, "can have no outputs") : RQ_OK;
}

const rq_nn_operator rq_nn_graph_input = {prepare_input, NULL, .outputs = ANY_OUTPUTS};
const rq_nn_operator rq_nn_graph_output = {prepare_output, NULL, .variadic = true, .outputs = ANY_OUTPUTS};
const rq_nn_operator rq_nn_batching = {
    prepare_batching, NULL,
    .inputs = {[BATCH_SIZES] = CONST_VALUES, [INPUT_AXES] = CONST_VALUES, [OUTPUT_AXES] = CONST_VALUES},
    .outputs = ANY_OUTPUTS};

/* The last entry of a list of axes holds for all later tensors. */
static int batch_axis(const rq_nn_graph *graph, size_t list, size_t index) {
  if (!graph->batching) return NOT_BATCHED;
  const rq_nn_tensor *axes = graph->batching->inputs[list];
  return ((const int32_t *)axes->data)[rq_min_size(index, rq_nn_count(axes->shape) - 1)];
}

typedef struct {
  size_t total, per_round; /* the caller's, and the graph's declared batch */
  size_t first, count;     /* those of this round */
} samples;

/* Rounds are equal if they can be. Otherwise they are full, but for the last two, which are equal if they can
 * be. Follows set_batch_slicing in nnlib's ops/src/op_input.c, which may also put the short rounds first. */
static size_t round_size(const samples *batch) {
  const size_t rounds = rq_divide_up(batch->total, batch->per_round), left = batch->total - batch->first;
  if (batch->total % rounds == 0) return batch->total / rounds;
  if (left <= batch->per_round) return left;
  return left < 2 * batch->per_round && left % 2 == 0 ? left / 2 : batch->per_round;
}

/* The bytes that the caller's side of `tensor` takes; 0 if the tensor does not hold one round. */
static size_t outside_bytes(const rq_nn_tensor *tensor, int axis, const samples *batch) {
  if (axis == NOT_BATCHED) return tensor->bytes;
  if ((size_t)tensor->shape.dims[axis] != batch->per_round) return 0;
  return rq_size_product(tensor->bytes / batch->per_round, batch->total);
}

static uint32_t outside_extent(const rq_nn_tensor *tensor, int at, int axis, const samples *batch) {
  return at == axis ? (uint32_t)batch->total : (uint32_t)tensor->shape.dims[at];
}

static rq_status check_inputs(const rq_nn_graph *graph, const rq_nn_arguments *arguments, samples *batch) {
  const size_t count = graph->input ? graph->input->output_count : 0;
  if (arguments->input_count != count)
    return rq_fail(RQ_DEVICE_FAILED, "the graph has %zu inputs, not %zu", count, arguments->input_count);
  bool batched = false;
  for (size_t i = 0; i < count; i++) {
    const rq_nn_tensordef *given = &arguments->inputs[i];
    const rq_nn_tensor *tensor = &graph->input->outputs[i];
    const int axis = batch_axis(graph, INPUT_AXES, i);
    if (axis != NOT_BATCHED && !batched)
      *batch = (samples){.total = given->shape[axis], .per_round = (size_t)tensor->shape.dims[axis]};
    batched |= axis != NOT_BATCHED;
    const size_t bytes = outside_bytes(tensor, axis, batch);
    bool fits = bytes && given->data && given->data_len > 0 && (size_t)given->data_len >= bytes;
    for (int at = 0; at < RQ_NN_RANK; at++)
      fits &= given->shape[at] == outside_extent(tensor, at, axis, batch);
    const int32_t *dims = tensor->shape.dims;
    if (!fits)
      return rq_nn_fail(graph->input, "input %zu is [%u,%u,%u,%u] in %d bytes, but [%d,%d,%d,%d] is declared",
                        i, given->shape[0], given->shape[1], given->shape[2], given->shape[3],
                        given->data_len, dims[0], dims[1], dims[2], dims[3]);
  }
  return RQ_OK;
}

static rq_status size_outputs(const rq_nn_graph *graph, const rq_nn_arguments *arguments,
                              const samples *batch) {
  if (arguments->output_count != graph->output->input_count)
    return rq_fail(RQ_DEVICE_FAILED, "the graph has %zu outputs, not %zu", graph->output->input_count,
                   arguments->output_count);
  for (size_t i = 0; i < arguments->output_count; i++) {
    rq_nn_tensordef *given = &arguments->outputs[i];
    const rq_nn_tensor *tensor = graph->output->inputs[i];
    const int axis = batch_axis(graph, OUTPUT_AXES, i);
    const size_t bytes = outside_bytes(tensor, axis, batch);
    if (!bytes) return rq_nn_fail(graph->output, "output %zu has another batch size than the inputs", i);
    if (!given->data || given->data_len < 0 || (size_t)given->data_len < bytes)
      return rq_nn_fail(graph->output, "output %zu needs %zu bytes and has %d", i, bytes, given->data_len);
    for (int at = 0; at < RQ_NN_RANK; at++) given->shape[at] = outside_extent(tensor, at, axis, batch);
    given->data_valid_len = (uint32_t)bytes;
  }
  return RQ_OK;
}

/* Moves this round's samples between a tensor and the caller's memory. */
static void exchange(const rq_nn_tensor *tensor, uint8_t *outside, int axis, samples batch, bool inwards) {
  if (axis == NOT_BATCHED) batch = (samples){.total = 1, .per_round = 1, .count = 1};
  const size_t outer = rq_nn_span(tensor->shape, 0, axis), bytes = tensor->bytes / outer / batch.per_round;
  for (size_t i = 0; i < outer; i++)
    for (size_t s = 0; s < (inwards ? batch.per_round : batch.count); s++) {
      uint8_t *ours = (uint8_t *)tensor->data + (i * batch.per_round + s) * bytes;
      uint8_t *theirs = outside + (i * batch.total + batch.first + rq_min_size(s, batch.count - 1)) * bytes;
      memcpy(inwards ? ours : theirs, inwards ? theirs : ours, bytes);
    }
}

static rq_status run_nodes(rq_nn_graph *graph, const rq_nn_call *call) {
  for (rq_nn_node *node = graph->first; node; node = node->next) {
    if (node->idle || !node->kind->run) continue;
    if (call->cancelled && call->cancelled(call->context)) return rq_fail(RQ_CANCELLED, "cancelled");
    if (node->late) RQ_TRY(rq_nn_prepare_node(node));
    RQ_TRY(node->kind->run(node));
    node->runs++;
  }
  return RQ_OK;
}

rq_status rq_nn_execute(rq_nn_graph *graph, const rq_nn_arguments *arguments, const rq_nn_call *call) {
  if (graph->state != RQ_NN_READY) return rq_fail(RQ_DEVICE_FAILED, "the graph is not prepared");
  if (rq_pool_threads(call->pool) > graph->context.settings.threads)
    return rq_fail(RQ_INVALID_ARGUMENT, "the pool has more threads than the graph was prepared for");
  graph->context.pool = call->pool;
  samples batch = {.total = 1, .per_round = 1};
  RQ_TRY(check_inputs(graph, arguments, &batch));
  RQ_TRY(size_outputs(graph, arguments, &batch));
  for (; batch.first < batch.total; batch.first += batch.count) {
    batch.count = round_size(&batch);
    for (size_t i = 0; i < arguments->input_count; i++)
      exchange(&graph->input->outputs[i], arguments->inputs[i].data, batch_axis(graph, INPUT_AXES, i), batch,
               true);
    RQ_TRY(run_nodes(graph, call));
    for (size_t i = 0; i < arguments->output_count; i++)
      exchange(graph->output->inputs[i], arguments->outputs[i].data, batch_axis(graph, OUTPUT_AXES, i), batch,
               false);
  }
  return RQ_OK;
}
