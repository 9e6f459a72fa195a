/* Plans the arena by simulating a best-fit allocator over the run. A tensor lives from the instruction
 * that writes it to the last that reads it. Each output takes the smallest hole, or free span, that holds
 * it, and grows the arena only if none does; after its last reader its place becomes a hole and merges
 * with its neighbours. A view, such as a reshape's output, has no place of its own and extends its
 * source's life.
 *
 * Placing the largest tensors first can pack tighter, but compares lifetimes pair by pair. Holes are few,
 * so this is near-linear, and a place that was just given back is still in cache. */
#include "runtime/arena.h"

#include <assert.h>
#include <string.h>

#include "runtime/instruction.h"

typedef struct {
  size_t offset, bytes;
} span;

typedef struct slot {
  struct slot *home; /* the slot whose memory this tensor uses: its own unless it is a view; NULL if not in
                        the arena */
  size_t last_instruction; /* counted from 1; 0 once its place is given back */
  span place;
} slot;

typedef struct {
  slot *slots; /* one per tensor */
  span *holes; /* by offset; no two touch */
  size_t hole_count, top;
} planner;

static void remove_hole(planner *plan, span *hole) {
  memmove(hole, hole + 1, (size_t)(plan->holes + --plan->hole_count - hole) * sizeof *hole);
}

static span take(planner *plan, size_t bytes) {
  span *best = NULL, *end = plan->holes + plan->hole_count;
  for (span *hole = plan->holes; hole < end; hole++)
    if (hole->bytes >= bytes && (!best || hole->bytes < best->bytes)) best = hole;
  if (best) {
    const span place = {best->offset, bytes};
    *best = (span){best->offset + bytes, best->bytes - bytes};
    if (!best->bytes) remove_hole(plan, best);
    return place;
  }
  if (plan->hole_count && end[-1].offset + end[-1].bytes == plan->top)
    plan->top = plan->holes[--plan->hole_count].offset;
  plan->top += bytes;
  return (span){plan->top - bytes, bytes};
}

static void give_back(planner *plan, span place) {
  assert(place.bytes && place.offset + place.bytes <= plan->top);
  span *hole = plan->holes + plan->hole_count++;
  for (; hole > plan->holes && hole[-1].offset > place.offset; hole--) *hole = hole[-1];
  assert(hole == plan->holes || hole[-1].offset + hole[-1].bytes <= place.offset); /* not already free */
  *hole = place;
  if (hole + 1 < plan->holes + plan->hole_count && hole->offset + hole->bytes == hole[1].offset) {
    hole->bytes += hole[1].bytes;
    remove_hole(plan, hole + 1);
  }
  if (hole > plan->holes && hole[-1].offset + hole[-1].bytes == hole->offset) {
    hole[-1].bytes += hole->bytes;
    remove_hole(plan, hole);
  }
}

static slot *home_of(const planner *plan, const rq_tensor *tensor) {
  return tensor ? plan->slots[tensor->index].home : NULL;
}

static void note_uses(planner *plan, rq_tensor *const *tensors, size_t count, size_t instruction) {
  for (size_t i = 0; i < count; i++)
    if (home_of(plan, tensors[i])) home_of(plan, tensors[i])->last_instruction = instruction;
}

static void note_definitions(planner *plan, rq_tensor *const *tensors, size_t count, size_t instruction) {
  for (size_t i = 0; i < count; i++) {
    slot *own = &plan->slots[tensors[i]->index];
    if (tensors[i]->origin == RQ_COMPUTED) *own = (slot){.home = own, .last_instruction = instruction};
  }
}

static void find_lifetimes(planner *plan, rq_frame *frame) {
  note_definitions(plan, frame->inputs, frame->subgraph->inputs.count, 1);
  size_t kept = 0;
  for (size_t i = 0; i < frame->instruction_count; i++) {
    rq_node *instruction = frame->instructions[i];
    if (instruction->op->flags & RQ_OP_VIEW && !instruction->late && home_of(plan, instruction->inputs[0])) {
      plan->slots[instruction->outputs[0]->index].home = home_of(plan, instruction->inputs[0]);
      instruction->kernel = "view";
      continue;
    }
    frame->instructions[kept++] = instruction;
    note_uses(plan, instruction->inputs, instruction->input_count, kept);
    note_definitions(plan, instruction->outputs, instruction->output_count, kept);
  }
  frame->instruction_count = kept;
  note_uses(plan, frame->outputs, frame->subgraph->outputs.count, SIZE_MAX);
}

static void take_places(planner *plan, rq_tensor *const *tensors, size_t count) {
  for (size_t i = 0; i < count; i++) {
    slot *home = home_of(plan, tensors[i]);
    if (home) home->place = take(plan, rq_size_aligned(rq_max_size(rq_bytes(tensors[i]), 1)));
  }
}

static void give_back_places(planner *plan, rq_tensor *const *tensors, size_t count, size_t instruction) {
  for (size_t i = 0; i < count; i++) {
    slot *home = home_of(plan, tensors[i]);
    if (!home || home->last_instruction != instruction) continue;
    give_back(plan, home->place);
    home->last_instruction = 0;
  }
}

rq_status rq_place_in_arena(rq_frame *frame) {
  const size_t tensor_count = frame->subgraph->tensor_count;
  planner plan = {
      .slots = rq_region_alloc(&frame->plan_memory, tensor_count, sizeof(slot)),
      .holes = rq_region_alloc(&frame->plan_memory, tensor_count, sizeof(span)),
  };
  if (!plan.slots || !plan.holes) return RQ_NO_MEMORY;
  find_lifetimes(&plan, frame);
  take_places(&plan, frame->inputs, frame->subgraph->inputs.count);
  for (size_t i = 0; i < frame->instruction_count; i++) {
    const rq_node *instruction = frame->instructions[i];
    take_places(&plan, instruction->outputs, instruction->output_count);
    give_back_places(&plan, instruction->inputs, instruction->input_count, i + 1);
    give_back_places(&plan, instruction->outputs, instruction->output_count, i + 1);
  }
  RQ_TRY(rq_buffer_reserve(&frame->arena, frame->memory.budget, plan.top));
  for (size_t i = 0; i < tensor_count; i++)
    if (plan.slots[i].home)
      frame->tensors[i].data = (char *)frame->arena.data + plan.slots[i].home->place.offset;
  return RQ_OK;
}

static rq_status place_apart(const rq_frame *frame, rq_tensor *const *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (tensors[i]->origin == RQ_COMPUTED) RQ_TRY(rq_give_own_memory(tensors[i], frame->memory.budget));
  return RQ_OK;
}

rq_status rq_place_apart(rq_frame *frame) {
  RQ_TRY(place_apart(frame, frame->inputs, frame->subgraph->inputs.count));
  for (size_t i = 0; i < frame->instruction_count; i++)
    RQ_TRY(place_apart(frame, frame->instructions[i]->outputs, frame->instructions[i]->output_count));
  return RQ_OK;
}
