#include "runtime/partition.h"

#include <string.h>

#include "runtime/worker.h"

/* A node is bound for the accelerator for as long as it has no reason not to be. */
static bool is_offloaded(const rq_place *place) { return !place->reason; }

/* A copy of this thread's message, after `prefix`. */
static const char *keep_message(rq_placement *placement, const char *prefix) {
  const size_t start = strlen(prefix), length = strlen(rq_error_message());
  char *text = rq_region_alloc(&placement->memory, start + length + 1, 1);
  if (!text) return NULL;
  memcpy(text, prefix, start + 1);
  memcpy(text + start, rq_error_message(), length + 1);
  return text;
}

static rq_status give_reason(rq_placement *placement, rq_place *place, const char *prefix) {
  place->reason = keep_message(placement, prefix);
  return place->reason ? RQ_OK : RQ_NO_MEMORY;
}

static rq_status record_verdict(rq_status verdict, bool avoid_hazards, rq_placement *placement,
                                rq_place *place) {
  if (verdict == RQ_UNSUPPORTED) return give_reason(placement, place, "");
  if (verdict == RQ_DEVICE_FAILED) {
    RQ_TRY(give_reason(placement, place, ""));
    place->hazard = place->reason;
    return RQ_OK;
  }
  if (verdict != RQ_OK || !place->hazard || !avoid_hazards) return verdict;
  rq_set_message("%s", place->hazard);
  return give_reason(placement, place, "it is a hazard: ");
}

static bool touches_state(const rq_node *node) {
  for (size_t i = 0; i < node->input_count; i++)
    if (node->inputs[i] && node->inputs[i]->origin == RQ_VARIABLE) return true;
  return node->op->flags & RQ_OP_STATEFUL;
}

/* Phase 0 is of the first node's kind. Nodes that touch state stay in their order. `made_in` has room for the
 * phase of each tensor, and is 0 for those that no node makes. */
static void assign_phases(const rq_frame *frame, rq_placement *placement, size_t *made_in) {
  size_t state_phase = 0;
  placement->phase_count = 0;
  for (size_t n = 0; n < placement->node_count; n++) {
    const rq_node *node = &frame->nodes[n];
    rq_place *place = &placement->places[n];
    size_t phase = touches_state(node) ? state_phase : 0;
    for (size_t i = 0; i < node->input_count; i++)
      if (node->inputs[i]) phase = rq_max_size(phase, made_in[node->inputs[i]->index]);
    const bool needs_even_phase = is_offloaded(place) == is_offloaded(&placement->places[0]);
    if (needs_even_phase != (phase % 2 == 0)) phase++;
    for (size_t i = 0; i < node->output_count; i++) made_in[node->outputs[i]->index] = phase;
    if (touches_state(node)) state_phase = phase;
    place->phase = phase;
    placement->phase_count = rq_max_size(placement->phase_count, phase + 1);
  }
}

typedef struct {
  size_t size;
  bool kept;
} candidate;

/* Of two that are equally large, the earlier wins. */
static void keep_largest(candidate *candidates, size_t count, size_t limit, size_t min_nodes) {
  for (size_t kept = 0; kept < limit; kept++) {
    candidate *best = NULL;
    for (candidate *c = candidates; c < candidates + count; c++)
      if (!c->kept && c->size >= min_nodes && (!best || c->size > best->size)) best = c;
    if (!best) return;
    best->kept = true;
  }
}

static rq_status drop_small_partitions(rq_frame *frame, const rq_partition_settings *settings,
                                       rq_placement *placement) {
  rq_place *const places = placement->places, *const end = places + placement->node_count;
  candidate *candidates = rq_region_alloc(&frame->plan_memory, placement->phase_count, sizeof *candidates);
  if (!candidates) return RQ_NO_MEMORY;
  for (const rq_place *place = places; place < end; place++)
    if (is_offloaded(place)) candidates[place->phase].size++;
  const size_t limit = settings->max_partitions;
  keep_largest(candidates, placement->phase_count, limit, rq_max_size(settings->min_nodes, 1));

  for (rq_place *place = places; place < end; place++) {
    const candidate *own = &candidates[place->phase];
    if (!is_offloaded(place) || own->kept) continue;
    rq_set_message("its partition of %zu node%s is ", own->size, own->size == 1 ? "" : "s");
    if (own->size < settings->min_nodes)
      rq_add_message("smaller than min_nodes, %zu", settings->min_nodes);
    else
      rq_add_message("not among the largest, and max_partitions allows %zu", limit);
    place->hazard = NULL;
    RQ_TRY(give_reason(placement, place, ""));
  }
  return RQ_OK;
}

/* A folded node has counted towards its partition, as it does for the delegate, but has nothing to run. */
static void number_partitions(const rq_frame *frame, rq_placement *placement) {
  for (size_t n = 0; n < placement->node_count; n++) {
    rq_place *place = &placement->places[n];
    place->partition = RQ_ON_CPU;
    if (is_offloaded(place) && rq_is_folded(&frame->nodes[n]))
      place->reason = "its inputs are constants, so it is computed once, when the model is prepared";
  }
  for (size_t phase = 0; phase < placement->phase_count; phase++) {
    bool used = false;
    for (rq_place *place = placement->places; place < placement->places + placement->node_count; place++) {
      if (place->phase != phase || !is_offloaded(place)) continue;
      place->partition = (int)placement->partition_count;
      used = true;
    }
    if (used) placement->partition_count++;
  }
}

rq_status rq_place_nodes(rq_frame *frame, const rq_partition_settings *settings, rq_judge_fn *judge,
                         void *context, rq_placement *placement) {
  placement->node_count = frame->subgraph->node_count;
  placement->places = rq_region_alloc(&placement->memory, placement->node_count, sizeof(rq_place));
  size_t *made_in = rq_region_alloc(&frame->plan_memory, frame->subgraph->tensor_count, sizeof *made_in);
  if (!placement->places || !made_in) return RQ_NO_MEMORY;
  for (size_t i = 0; i < placement->node_count; i++) {
    RQ_TRY(rq_poll(&frame->worker->watch));
    rq_place *place = &placement->places[i];
    const rq_status verdict = judge(context, &frame->nodes[i], &place->hazard);
    RQ_TRY(record_verdict(verdict, settings->avoid_hazards, placement, place));
  }
  assign_phases(frame, placement, made_in);
  RQ_TRY(drop_small_partitions(frame, settings, placement));
  /* The nodes that are left may now fall into fewer partitions, but never into more. */
  assign_phases(frame, placement, made_in);
  number_partitions(frame, placement);
  return RQ_OK;
}

static int partition_of(const rq_placement *placement, const rq_node *node) {
  return placement->places[node->index].partition;
}

rq_status rq_list_partition(rq_frame *frame, const rq_placement *placement, int partition,
                            rq_node_list *nodes) {
  *nodes = (rq_node_list){rq_region_alloc(&frame->plan_memory, placement->node_count, sizeof(rq_node *))};
  if (!nodes->at) return RQ_NO_MEMORY;
  for (size_t i = 0; i < placement->node_count; i++)
    if (placement->places[i].partition == partition) nodes->at[nodes->count++] = &frame->nodes[i];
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

/* How many of `nodes` are in the same partition as the first. */
static size_t run_length(const rq_placement *placement, rq_node *const *nodes, size_t count) {
  size_t length = 1;
  while (length < count && partition_of(placement, nodes[length]) == partition_of(placement, nodes[0]))
    length++;
  return length;
}

rq_status rq_replace_partitions(rq_frame *frame, const rq_placement *placement, rq_offload_fn *offload,
                                void *context) {
  const bool isolated = frame->mode == RQ_FRAME_ISOLATED;
  const size_t count = frame->instruction_count;
  rq_node **nodes = isolated ? frame->instructions : order_by_phase(frame, placement);
  if (!nodes) return RQ_NO_MEMORY;
  frame->instruction_count = 0;
  for (size_t i = 0, length; i < count; i += length) {
    rq_node *instruction = nodes[i];
    const bool offloaded = partition_of(placement, instruction) != RQ_ON_CPU;
    length = offloaded && !isolated ? run_length(placement, nodes + i, count - i) : 1;
    if (offloaded) RQ_TRY(offload(context, (rq_node_list){nodes + i, length}, &instruction));
    frame->instructions[frame->instruction_count++] = instruction;
  }
  return RQ_OK;
}
