/* Gathers the tensors that must share an order of axes into groups (by union-find), and gives each group the
 * order that makes a view of the first transpose into it. Only a transpose ever changes the order, so this
 * can remove copies but adds none. */
#include "runtime/axis_order.h"

#include "ops/elementwise.h"
#include "ops/movement/movement.h"

/* There is one for each tensor. Only the leader of a group has a say. */
typedef struct member {
  struct member *parent; /* NULL in the leader */
  const int *order;
  bool is_settled;
} member;

static member *leader_of(member *members, const rq_tensor *tensor) {
  member *at = &members[tensor->index];
  for (; at->parent; at = at->parent)
    if (at->parent->parent) at->parent = at->parent->parent;
  return at;
}

static void settle(member *members, rq_tensor *const *tensors, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (tensors[i]) leader_of(members, tensors[i])->is_settled = true;
}

static void unite(member *members, const rq_tensor *a, const rq_tensor *b) {
  member *kept = leader_of(members, a), *joined = leader_of(members, b);
  if (kept == joined) return;
  kept->is_settled |= joined->is_settled;
  joined->parent = kept;
}

static bool is_transpose(const rq_node *instruction) {
  return !instruction->late && instruction->op->prepare == rq_transpose_prepare;
}

static void group_operands(member *members, const rq_node *instruction) {
  if (rq_can_walk_in_any_order(instruction)) {
    for (size_t i = 0; i < instruction->input_count; i++)
      if (instruction->inputs[i] && !rq_is_line(&instruction->inputs[i]->shape))
        unite(members, instruction->outputs[0], instruction->inputs[i]);
  } else if (rq_can_move_in_any_order(instruction)) {
    const rq_op *op = instruction->op;
    const rq_tensor *main_input = instruction->inputs[op->typed_input];
    for (size_t i = 0; i < instruction->output_count; i++)
      unite(members, main_input, instruction->outputs[i]);
    for (size_t i = 0; op->max_inputs == RQ_MANY && i < instruction->input_count; i++)
      unite(members, main_input, instruction->inputs[i]);
  } else if (!is_transpose(instruction)) {
    settle(members, instruction->inputs, instruction->input_count);
    settle(members, instruction->outputs, instruction->output_count);
  }
}

static rq_status follow_transpose(rq_frame *frame, member *members, const rq_node *transpose) {
  settle(members, transpose->inputs, 1);
  member *group = leader_of(members, transpose->outputs[0]);
  if (group->is_settled) return RQ_OK;
  const rq_tensor *axes = transpose->inputs[1];
  const int *before = leader_of(members, transpose->inputs[0])->order, rank = (int)axes->count;
  int *order = rq_region_alloc(&frame->plan_memory, axes->count, sizeof *order), moved_to[RQ_MAX_RANK] = {0};
  if (!order) return RQ_NO_MEMORY;
  for (int axis = 0; axis < rank; axis++)
    moved_to[(rq_load_int(axes->dtype, axes->data, (size_t)axis) + rank) % rank] = axis;
  for (int level = 0; level < rank; level++) order[level] = moved_to[rq_axis_at(before, level)];
  group->order = order;
  group->is_settled = true;
  return RQ_OK;
}

static rq_status find_orders(rq_frame *frame) {
  const size_t tensor_count = frame->subgraph->tensor_count;
  member *members = rq_region_alloc(&frame->plan_memory, tensor_count, sizeof *members);
  if (!members) return RQ_NO_MEMORY;
  for (size_t i = 0; i < tensor_count; i++) members[i].is_settled = frame->tensors[i].origin != RQ_COMPUTED;
  settle(members, frame->inputs, frame->subgraph->inputs.count);
  settle(members, frame->outputs, frame->subgraph->outputs.count);
  for (size_t i = 0; i < frame->instruction_count; i++) group_operands(members, frame->instructions[i]);
  for (size_t i = 0; i < frame->instruction_count; i++)
    if (is_transpose(frame->instructions[i]))
      RQ_TRY(follow_transpose(frame, members, frame->instructions[i]));
  for (size_t i = 0; i < tensor_count; i++)
    frame->tensors[i].axis_order = leader_of(members, &frame->tensors[i])->order;
  return RQ_OK;
}

static rq_status plan_transpose(rq_frame *frame, rq_node **instruction) {
  static const rq_op view_op = {"TRANSPOSE", .run = rq_copy_run, .flags = RQ_OP_VIEW};
  rq_node *transpose = *instruction;
  RQ_TRY(rq_transpose_prepare(transpose));
  if (!rq_transpose_keeps_bytes(transpose)) return RQ_OK;
  rq_node *view = rq_frame_new_instruction(frame, &view_op, transpose, 1, 1);
  if (!view) return RQ_NO_MEMORY;
  view->inputs[0] = transpose->inputs[0];
  view->outputs[0] = transpose->outputs[0];
  *instruction = view;
  return RQ_OK;
}

static bool has_reordered_outputs(const rq_node *instruction) {
  return instruction->output_count && instruction->outputs[0]->axis_order;
}

rq_status rq_choose_axis_orders(rq_frame *frame) {
  RQ_TRY(find_orders(frame));
  for (size_t i = 0; i < frame->instruction_count; i++) {
    rq_node *instruction = frame->instructions[i];
    if (is_transpose(instruction))
      RQ_TRY(plan_transpose(frame, &frame->instructions[i]));
    else if (has_reordered_outputs(instruction) && rq_can_walk_in_any_order(instruction))
      rq_walk_in_output_order(instruction);
    else if (has_reordered_outputs(instruction))
      RQ_TRY(instruction->op->prepare(instruction));
  }
  return RQ_OK;
}

void rq_forget_axis_orders(rq_frame *frame) {
  for (size_t i = 0; i < frame->subgraph->tensor_count; i++) frame->tensors[i].axis_order = NULL;
}
