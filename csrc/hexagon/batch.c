#include "hexagon/batch.h"

#include <string.h>

#include "hexagon/nn.h"
#include "ops/warnings.h"

static int32_t batch_of(const rq_tensor *tensor) { return tensor->shape.rank ? tensor->shape.dims[0] : 0; }

static rq_status expect_batch(const rq_node *node, rq_tensor *const *tensors, size_t count, int32_t batch) {
  for (size_t i = 0; i < count; i++) {
    const rq_tensor *tensor = tensors[i];
    if (!tensor || rq_is_known(tensor) || (batch && batch_of(tensor) == batch)) continue;
    return rq_fail(
        RQ_UNSUPPORTED,
        "max_batch_size needs the batch as the first axis of every tensor, but tensor %d \"%s\" of "
        "node %zu (%s) does not have the first input's batch there",
        tensor->index, tensor->spec->name, node->index, node->op->name);
  }
  return RQ_OK;
}

static int32_t frame_batch(const rq_frame *frame) {
  return frame->subgraph->inputs.count ? batch_of(frame->inputs[0]) : 0;
}

rq_status rq_check_dynamic_batch(const rq_frame *frame, const rq_placement *placement) {
  for (size_t i = 0; i < frame->instruction_count; i++) {
    const rq_node *node = frame->instructions[i];
    const rq_place *place = &placement->places[node->index];
    if (place->partition == RQ_ON_CPU)
      return rq_fail(
          RQ_UNSUPPORTED,
          "max_batch_size needs the whole graph on the DSP, but node %zu (%s) stays on the CPU: %s",
          node->index, node->op->name, place->reason);
    RQ_TRY(expect_batch(node, node->inputs, node->input_count, frame_batch(frame)));
    RQ_TRY(expect_batch(node, node->outputs, node->output_count, frame_batch(frame)));
  }
  return RQ_OK;
}

static bool is_listed(rq_indices list, const rq_tensor *tensor) {
  for (size_t i = 0; i < list.count; i++)
    if (list.at[i] == tensor->index) return true;
  return false;
}

/* The delegate uses one number for an axis both of the tensor and of Hexagon NN's four. */
static bool has_low_rank(rq_indices border, rq_tensor *const *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (tensors[i] && tensors[i]->shape.rank < RQ_NN_RANK && is_listed(border, tensors[i])) return true;
  return false;
}

static const char *batch_hazard(const rq_subgraph *subgraph, const rq_node *node) {
  if (has_low_rank(subgraph->inputs, node->inputs, node->input_count) ||
      has_low_rank(subgraph->outputs, node->outputs, node->output_count))
    return "it misplaces the batch axis of a model's input or output below rank 4";
  if (strcmp(node->op->name, "RSQRT") == 0) return "it builds RSQRT for the model's own batch size alone";
  return NULL;
}

rq_status rq_warn_of_dynamic_batch(const rq_frame *frame) {
  for (size_t i = 0; frame_batch(frame) > 1 && i < frame->instruction_count; i++) {
    const rq_node *node = frame->instructions[i];
    const char *hazard = batch_hazard(frame->subgraph, node);
    if (hazard)
      RQ_TRY(rq_warn(node, "with a dynamic batch the Hexagon delegate would fail, since %s", hazard));
  }
  return RQ_OK;
}
