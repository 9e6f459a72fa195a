/* Decides whether a frame gains from a stack, spreads its arena out for one, and runs it. */
#include "runtime/stack.h"

#include "ops/linear/linear.h"
#include "runtime/instruction.h"
#include "runtime/interpreter.h"

enum {
  FEW_ROWS = 2,              /* a layer with no more is bound by memory */
  PRODUCTS_PER_WEIGHT = 10,  /* the most that a model may do, for each weight of such layers */
  MAX_ARENA_BYTES = 1 << 18, /* of one sample; more would push a stack out of the cache */
};

typedef struct rq_stack {
  char **firsts;    /* by tensor: the first sample's value, or NULL if all samples share one */
  rq_node **layers; /* by instruction: its form for the whole stack, or NULL */
} rq_stack;

static bool depends_on_inputs_alone(const rq_node *instruction) {
  for (size_t i = 0; i < instruction->input_count; i++)
    if (instruction->inputs[i] && instruction->inputs[i]->origin == RQ_VARIABLE) return false;
  return !instruction->late && !(instruction->op->flags & RQ_OP_STATEFUL);
}

static const rq_conv *stackable_conv_of(const rq_node *instruction) {
  const rq_layer *layer = rq_packed_layer_of(instruction);
  return layer ? &layer->spec.conv : NULL;
}

/* The weights that `instruction` would use better in a stack. */
static size_t underused_weights(const rq_node *instruction) {
  const rq_conv *conv = stackable_conv_of(instruction);
  return conv && rq_conv_pixels(conv) <= FEW_ROWS ? rq_conv_weight_count(conv) : 0;
}

static bool gains_from_stack(const rq_frame *frame) {
  if (frame->worker->interpreter->backend || frame->arena.capacity > MAX_ARENA_BYTES) return false;
  double underused = 0, products = 0;
  for (size_t i = 0; i < frame->instruction_count; i++) {
    const rq_node *instruction = frame->instructions[i];
    if (!depends_on_inputs_alone(instruction)) return false;
    const rq_conv *conv = stackable_conv_of(instruction);
    if (conv) products += (double)rq_conv_pixels(conv) * (double)rq_conv_weight_count(conv);
    underused += (double)underused_weights(instruction);
  }
  return products < underused * PRODUCTS_PER_WEIGHT;
}

static rq_status stack_layers(rq_frame *frame, rq_node **layers) {
  rq_forget_scratch_requests(&frame->worker->host);
  for (size_t i = 0; i < frame->instruction_count; i++) {
    const rq_node *single = frame->instructions[i];
    if (!underused_weights(single)) continue;
    layers[i] = rq_frame_new_instruction(frame, single->op, single, 0, 1);
    if (!layers[i]) return RQ_NO_MEMORY;
    layers[i]->outputs[0] = single->outputs[0];
    RQ_TRY(rq_plan_stacked_linear(layers[i], single, RQ_STACK_SAMPLES));
  }
  return rq_grant_scratch(&frame->worker->host, frame->memory.budget);
}

rq_status rq_stack_frame(rq_frame *frame) {
  assert(frame->prepared && frame->mode == RQ_FRAME_FAST);
  if (frame->has_tried_stack) return RQ_OK;
  frame->has_tried_stack = true;
  if (!gains_from_stack(frame)) return RQ_OK;
  const size_t tensor_count = frame->subgraph->tensor_count;
  rq_stack *stack = rq_region_alloc(&frame->plan_memory, 1, sizeof *stack);
  char *arena = rq_region_alloc(&frame->plan_memory, RQ_STACK_SAMPLES, frame->arena.capacity);
  if (!stack || !arena) return RQ_NO_MEMORY;
  stack->firsts = rq_region_alloc(&frame->plan_memory, tensor_count, sizeof(char *));
  stack->layers = rq_region_alloc(&frame->plan_memory, frame->instruction_count, sizeof(rq_node *));
  if (!stack->firsts || !stack->layers) return RQ_NO_MEMORY;
  RQ_TRY(stack_layers(frame, stack->layers));

  /* Scaling every offset keeps apart the tensors that the arena's plan kept apart. */
  for (size_t i = 0; i < tensor_count; i++) {
    const size_t offset = (uintptr_t)frame->tensors[i].data - (uintptr_t)frame->arena.data;
    if (offset < frame->arena.capacity)
      frame->tensors[i].data = stack->firsts[i] = arena + offset * RQ_STACK_SAMPLES;
  }
  frame->stack = stack;
  return RQ_OK;
}

void rq_select_sample(const rq_frame *frame, rq_tensor *const *tensors, size_t count, size_t sample) {
  assert(sample < RQ_STACK_SAMPLES);
  for (size_t i = 0; i < count; i++) {
    char *first = tensors[i] ? frame->stack->firsts[tensors[i]->index] : NULL;
    if (first) tensors[i]->data = first + sample * rq_bytes(tensors[i]);
  }
}

static void select_operands(const rq_frame *frame, const rq_node *instruction, size_t sample) {
  rq_select_sample(frame, instruction->inputs, instruction->input_count, sample);
  rq_select_sample(frame, instruction->outputs, instruction->output_count, sample);
}

static rq_status run_on_each(const rq_frame *frame, rq_node *instruction) {
  rq_status status = RQ_OK;
  for (size_t sample = 0; sample < RQ_STACK_SAMPLES && status == RQ_OK; sample++) {
    select_operands(frame, instruction, sample);
    status = rq_run_instruction(instruction);
  }
  select_operands(frame, instruction, 0);
  return status;
}

rq_status rq_run_stack(rq_frame *frame) {
  for (size_t i = 0; i < frame->instruction_count; i++) {
    rq_node *layer = frame->stack->layers[i];
    RQ_TRY(rq_poll(&frame->worker->watch));
    RQ_TRY(layer ? rq_run_instruction(layer) : run_on_each(frame, frame->instructions[i]));
  }
  return RQ_OK;
}
