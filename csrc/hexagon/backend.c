#include "hexagon/backend.h"

#include <string.h>

#include "hexagon/offload.h"
#include "runtime/interpreter.h"

typedef struct {
  rq_backend base;
  rq_hexagon_settings settings;
  _Atomic(rq_placement *) latest;
  int32_t versions[];
} hexagon;

static rq_status warn_of_hazards(const rq_frame *frame, const rq_placement *placement) {
  for (size_t i = 0; i < placement->node_count; i++) {
    const rq_place *place = &placement->places[i];
    const rq_node *node = &frame->nodes[i];
    if (!place->hazard) continue;
    if (place->partition == RQ_ON_CPU)
      RQ_TRY(rq_warn(node, "%s stays on the CPU, but the Hexagon delegate would take it, and %s",
                     node->op->name, place->hazard));
    else
      RQ_TRY(
          rq_warn(node,
                  "the Hexagon delegate computes %s wrongly: %s. Interpreter.offload shows each such hazard, "
                  "and Hexagon(hazards=\"cpu\") keeps them on the CPU",
                  node->op->name, place->hazard));
  }
  return RQ_OK;
}

/* The frame's instructions, phase after phase. */
static rq_node **order_by_phase(rq_frame *frame, const rq_placement *placement) {
  rq_node **ordered = rq_region_alloc(&frame->plan_memory, frame->instruction_count, sizeof(rq_node *));
  for (size_t phase = 0, count = 0; ordered && phase < placement->phase_count; phase++)
    for (size_t i = 0; i < frame->instruction_count; i++)
      if (placement->places[frame->instructions[i]->index].phase == phase)
        ordered[count++] = frame->instructions[i];
  return ordered;
}

static int partition_of(const rq_placement *placement, const rq_node *node) {
  return placement->places[node->index].partition;
}

/* How many of `nodes` are in the same partition as the first. */
static size_t run_length(const rq_placement *placement, rq_node *const *nodes, size_t count) {
  size_t length = 1;
  while (length < count && partition_of(placement, nodes[length]) == partition_of(placement, nodes[0]))
    length++;
  return length;
}

static rq_status keep_listings(const rq_lowering *lowering, rq_placement *placement) {
  const size_t count = lowering->frame->instruction_count;
  rq_node **nodes = order_by_phase(lowering->frame, placement);
  if (!nodes) return RQ_NO_MEMORY;
  for (size_t i = 0, length; i < count; i += length) {
    const int partition = partition_of(placement, nodes[i]);
    length = run_length(placement, nodes + i, count - i);
    if (partition != RQ_ON_CPU)
      RQ_TRY(rq_lower(lowering, nodes + i, length, false, &placement->listings[partition]));
  }
  return RQ_OK;
}

/* An isolated frame keeps the model's own order, and each of its nodes is a graph. */
static rq_status rewrite_instructions(const rq_lowering *lowering, const rq_placement *placement,
                                      rq_nn_driver *driver) {
  rq_frame *frame = lowering->frame;
  const bool isolated = frame->mode == RQ_FRAME_ISOLATED;
  const size_t count = frame->instruction_count;
  rq_node **nodes = isolated ? frame->instructions : order_by_phase(frame, placement);
  if (!nodes) return RQ_NO_MEMORY;
  frame->instruction_count = 0;
  for (size_t i = 0, length; i < count; i += length) {
    rq_node *instruction = nodes[i];
    const bool offloaded = partition_of(placement, instruction) != RQ_ON_CPU;
    length = offloaded && !isolated ? run_length(placement, nodes + i, count - i) : 1;
    if (offloaded) RQ_TRY(rq_offload(lowering, driver, nodes + i, length, &instruction));
    frame->instructions[frame->instruction_count++] = instruction;
  }
  return RQ_OK;
}

static rq_status apply(const rq_hexagon_settings *settings, const rq_lowering *lowering,
                       rq_placement *placement) {
  if (settings->keep_listings) RQ_TRY(keep_listings(lowering, placement));
  if (!settings->driver) return RQ_OK;
  if (!settings->partitions.avoid_hazards) RQ_TRY(warn_of_hazards(lowering->frame, placement));
  return rewrite_instructions(lowering, placement, settings->driver);
}

static rq_status take_over(const rq_backend *backend, rq_frame *frame) {
  hexagon *self = (hexagon *)backend;
  const rq_subgraph *subgraph = frame->subgraph;
  if (subgraph->first_node + subgraph->node_count > self->settings.version_count)
    return rq_fail(RQ_INVALID_ARGUMENT, "the Hexagon backend was made for a model with fewer nodes");
  rq_lowering lowering;
  rq_placement *placement;
  RQ_TRY(rq_start_lowering(frame, &lowering));
  RQ_TRY(rq_place_nodes(&lowering, &self->settings.partitions, self->versions + subgraph->first_node,
                        &placement));
  const rq_status status = apply(&self->settings, &lowering, placement);
  if (status == RQ_OK && subgraph == rq_subgraph_at(frame->worker->interpreter->graph, 0))
    placement = atomic_exchange(&self->latest, placement);
  rq_free_placement(placement);
  return status;
}

rq_status rq_hexagon_create(const rq_hexagon_settings *settings, rq_backend **backend) {
  const size_t bytes = rq_size_product(settings->version_count, sizeof(int32_t));
  hexagon *new = rq_alloc(NULL, 1, rq_size_sum(sizeof *new, bytes));
  if (!new) {
    if (settings->driver) settings->driver->close(settings->driver);
    return RQ_NO_MEMORY;
  }
  new->base.take_over = take_over;
  new->settings = *settings;
  new->settings.versions = bytes ? memcpy(new->versions, settings->versions, bytes) : NULL;
  *backend = &new->base;
  return RQ_OK;
}

void rq_hexagon_destroy(rq_backend *backend) {
  if (!backend) return;
  rq_nn_driver *driver = ((hexagon *)backend)->settings.driver;
  if (driver) driver->close(driver);
  rq_free_placement(rq_hexagon_take_placement(backend));
  rq_free(backend);
}

rq_placement *rq_hexagon_take_placement(rq_backend *backend) {
  return atomic_exchange(&((hexagon *)backend)->latest, NULL);
}
