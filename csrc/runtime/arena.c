/* Plans the arena by simulating a best-fit allocator over the run. A tensor lives from the instruction
 * that writes it to the last that reads it. A view, such as a reshape's output, has no place of its own
 * and extends its source's life.
 *
 * Placing the largest tensors first can pack tighter, but compares lifetimes pair by pair. And here a
 * place that was just given back is still in cache. */
#include "runtime/arena.h"

#include "base/spans.h"
#include "runtime/instruction.h"

typedef struct slot {
  struct slot *home; /* the slot whose memory this tensor uses: its own unless it is a view; NULL if not in
                        the arena */
  size_t last_instruction; /* counted from 1; 0 once its place is given back */
  rq_span *place;
  size_t offset;
} slot;

typedef struct {
  slot *slots; /* one per tensor */
  rq_spans spans;
} planner;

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
      frame->nodes[instruction->index].kernel = "view";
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
    if (!home) continue;
    home->place = rq_take_span(&plan->spans, rq_size_aligned(rq_max_size(rq_bytes(tensors[i]), 1)));
    home->offset = home->place->offset;
  }
}

static void give_back_places(planner *plan, rq_tensor *const *tensors, size_t count, size_t instruction) {
  for (size_t i = 0; i < count; i++) {
    slot *home = home_of(plan, tensors[i]);
    if (!home || home->last_instruction != instruction) continue;
    rq_give_span_back(&plan->spans, home->place);
    home->last_instruction = 0;
  }
}

rq_status rq_place_in_arena(rq_frame *frame) {
  const size_t tensor_count = frame->subgraph->tensor_count;
  planner plan = {
      .slots = rq_region_alloc(&frame->plan_memory, tensor_count, sizeof(slot)),
      .spans.store = rq_region_alloc(&frame->plan_memory, tensor_count, sizeof(rq_span)),
  };
  if (!plan.slots || !plan.spans.store) return RQ_NO_MEMORY;
  find_lifetimes(&plan, frame);
  take_places(&plan, frame->inputs, frame->subgraph->inputs.count);
  for (size_t i = 0; i < frame->instruction_count; i++) {
    const rq_node *instruction = frame->instructions[i];
    take_places(&plan, instruction->outputs, instruction->output_count);
    give_back_places(&plan, instruction->inputs, instruction->input_count, i + 1);
    give_back_places(&plan, instruction->outputs, instruction->output_count, i + 1);
  }
  RQ_TRY(rq_buffer_reserve(&frame->arena, frame->memory.budget, plan.spans.top));
  for (size_t i = 0; i < tensor_count; i++)
    if (plan.slots[i].home) frame->tensors[i].data = (char *)frame->arena.data + plan.slots[i].home->offset;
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
