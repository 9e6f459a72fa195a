#include "runtime/frame.h"

#include <string.h>

#include "ops/diagnostics/diagnose.h"
#include "runtime/arena.h"
#include "runtime/axis_order.h"
#include "runtime/fuse.h"
#include "runtime/instruction.h"
#include "runtime/interpreter.h"

static const double SECONDS_BETWEEN_POLLS = 1e-3;

typedef struct rq_extra_instruction {
  rq_node node;
  struct rq_extra_instruction *next;
} rq_extra_instruction;

static rq_tensor **point_at(rq_frame *frame, rq_indices indices) {
  rq_tensor **tensors = rq_region_alloc(&frame->memory, indices.count, sizeof(rq_tensor *));
  for (size_t i = 0; tensors && i < indices.count; i++)
    tensors[i] = indices.at[i] < 0 ? NULL : &frame->tensors[indices.at[i]];
  return tensors;
}

static void create_tensor(rq_tensor *tensor, const rq_tensor_spec *spec, int32_t index, void *variable) {
  const bool quantized = spec->quantization.count;
  *tensor = (rq_tensor){
      .spec = spec,
      .index = index,
      .dtype = spec->dtype,
      .shape = spec->shape,
      .count = rq_shape_count(&spec->shape),
      .scale = quantized ? spec->quantization.scales[0] : 0,
      .zero_point = quantized ? spec->quantization.zero_points[0] : 0,
      .origin = variable     ? RQ_VARIABLE
                : spec->data ? RQ_CONSTANT
                             : RQ_COMPUTED,
      .data = variable ? variable : (void *)spec->data,
  };
}

static rq_status create_node(rq_frame *frame, size_t subgraph, size_t index) {
  rq_interpreter *interpreter = frame->worker->interpreter;
  const rq_node_spec *spec = &frame->subgraph->nodes[index];
  rq_node *node = &frame->nodes[index];
  *node = (rq_node){
      .op = rq_runnable_op(frame->subgraph, spec),
      .spec = spec,
      .subgraph = subgraph,
      .index = index,
      .input_count = spec->inputs.count,
      .output_count = spec->outputs.count,
      .inputs = point_at(frame, spec->inputs),
      .outputs = point_at(frame, spec->outputs),
      .tensors = frame->tensors,
      .target = interpreter->target,
      .host = &frame->worker->host,
      .memory.budget = &interpreter->budget,
      .shared = &interpreter->shared[frame->subgraph->first_node + index],
  };
  if (!node->inputs || !node->outputs) return RQ_NO_MEMORY;
  return node->op ? rq_settle_target(node) : RQ_OK; /* only a survey gets here without an operator */
}

static rq_status populate(rq_frame *frame, size_t index) {
  const rq_subgraph *subgraph = frame->subgraph;
  void **variables;
  RQ_TRY(rq_worker_variables(frame->worker, index, &variables));
  frame->tensors = rq_region_alloc(&frame->memory, subgraph->tensor_count, sizeof(rq_tensor));
  frame->nodes = rq_region_alloc(&frame->memory, subgraph->node_count, sizeof(rq_node));
  frame->instructions = rq_region_alloc(&frame->memory, subgraph->node_count, sizeof(rq_node *));
  if (!frame->tensors || !frame->nodes || !frame->instructions) return RQ_NO_MEMORY;
  for (size_t i = 0; i < subgraph->tensor_count; i++)
    create_tensor(&frame->tensors[i], &subgraph->tensors[i], (int32_t)i, variables ? variables[i] : NULL);
  for (size_t i = 0; i < subgraph->node_count; i++) RQ_TRY(create_node(frame, index, i));
  frame->inputs = point_at(frame, subgraph->inputs);
  frame->outputs = point_at(frame, subgraph->outputs);
  return frame->inputs && frame->outputs ? RQ_OK : RQ_NO_MEMORY;
}

rq_status rq_frame_create(rq_worker *worker, size_t subgraph, rq_frame_mode mode, rq_frame **frame) {
  rq_budget *budget = &worker->interpreter->budget;
  rq_frame *new = rq_alloc(budget, 1, sizeof *new);
  if (!new) return RQ_NO_MEMORY;
  *new = (rq_frame){
      .worker = worker,
      .subgraph = rq_subgraph_at(worker->interpreter->graph, subgraph),
      .mode = mode,
      .memory.budget = budget,
      .plan_memory.budget = budget,
  };
  const rq_status status = populate(new, subgraph);
  if (status == RQ_OK)
    *frame = new;
  else
    rq_frame_destroy(new);
  return status;
}

static void drop_extra_instructions(rq_frame *frame) {
  for (; frame->extra_instructions; frame->extra_instructions = frame->extra_instructions->next)
    rq_destroy_instruction(&frame->extra_instructions->node);
  rq_region_rewind(&frame->plan_memory);
}

void rq_frame_destroy(rq_frame *frame) {
  if (!frame) return;
  drop_extra_instructions(frame);
  for (size_t i = 0; frame->nodes && i < frame->subgraph->node_count; i++)
    rq_destroy_instruction(&frame->nodes[i]);
  for (size_t i = 0; frame->tensors && i < frame->subgraph->tensor_count; i++)
    rq_buffer_free(&frame->tensors[i].own);
  rq_buffer_free(&frame->arena);
  rq_region_free(&frame->plan_memory);
  rq_region_free(&frame->memory);
  rq_free(frame);
}

rq_node *rq_frame_new_instruction(rq_frame *frame, const rq_op *op, const rq_node *first, size_t input_count,
                                  size_t output_count) {
  rq_extra_instruction *instruction = rq_region_alloc(&frame->plan_memory, 1, sizeof *instruction);
  rq_tensor **tensors = rq_region_alloc(&frame->plan_memory, input_count + output_count, sizeof(rq_tensor *));
  if (!instruction || !tensors) return NULL;
  instruction->node = (rq_node){
      .op = op,
      .subgraph = first->subgraph,
      .index = first->index,
      .input_count = input_count,
      .output_count = output_count,
      .inputs = tensors,
      .outputs = tensors + input_count,
      .tensors = frame->tensors,
      .target = first->target,
      .host = first->host,
      .memory.budget = first->memory.budget,
      .shared = first->shared,
  };
  instruction->next = frame->extra_instructions;
  frame->extra_instructions = instruction;
  return &instruction->node;
}

rq_status rq_frame_expect_inputs(const rq_frame *frame, size_t count) {
  const size_t expected = frame->subgraph->inputs.count;
  if (count == expected) return RQ_OK;
  return rq_fail(RQ_INVALID_ARGUMENT, "the subgraph takes %zu inputs, but was given %zu", expected, count);
}

rq_status rq_frame_shape_input(rq_frame *frame, size_t position, rq_dtype dtype, const rq_shape *shape) {
  rq_tensor *input = frame->inputs[position];
  if (dtype != input->dtype)
    return rq_fail(RQ_INVALID_ARGUMENT, "input %zu \"%s\" must be %s", position, input->spec->name,
                   rq_dtype_name(input->dtype));
  if (!rq_shape_is_valid(shape))
    return rq_fail(RQ_INVALID_ARGUMENT,
                   "input %zu \"%s\" has shape %s; a tensor has up to %d axes and %d elements", position,
                   input->spec->name, rq_shape_text(shape).text, RQ_MAX_RANK, INT32_MAX);
  if (!rq_shapes_equal(shape, &input->shape)) frame->prepared = false;
  rq_reshape_tensor(&frame->worker->host, input, shape);
  return RQ_OK;
}

rq_status rq_frame_prepare(rq_frame *frame) {
  if (frame->prepared) return RQ_OK;
  drop_extra_instructions(frame);
  rq_forget_axis_orders(frame);
  rq_forget_scratch_requests(&frame->worker->host);
  frame->stack = NULL;
  frame->has_tried_stack = false;
  frame->instruction_count = 0;
  for (size_t i = 0; i < frame->subgraph->node_count; i++) {
    bool must_run;
    RQ_TRY(rq_poll(&frame->worker->watch));
    RQ_TRY(rq_prepare_instruction(&frame->nodes[i], &must_run));
    if (must_run) frame->instructions[frame->instruction_count++] = &frame->nodes[i];
  }
  const rq_backend *backend = frame->worker->interpreter->backend;
  if (backend) RQ_TRY(backend->take_over(backend, frame));
  if (frame->mode == RQ_FRAME_FAST) {
    RQ_TRY(rq_choose_axis_orders(frame));
    RQ_TRY(rq_fuse_instructions(frame));
  }
  RQ_TRY(frame->mode == RQ_FRAME_FAST ? rq_place_in_arena(frame) : rq_place_apart(frame));
  RQ_TRY(rq_grant_scratch(&frame->worker->host, frame->memory.budget));
  frame->prepared = true;
  return RQ_OK;
}

rq_status rq_frame_run(rq_frame *frame, rq_observer *observer) {
  const rq_watch *watch = &frame->worker->watch;
  RQ_TRY(rq_poll(watch)); /* even with no instructions, or a loop of empty subgraphs could not be stopped */
  double unwatched =
      0; /* an estimate, since the smallest instructions take little longer than reading the clock */
  for (size_t i = 0; i < frame->instruction_count; i++) {
    RQ_TRY(rq_run_instruction(frame->instructions[i]));
    if (observer) observer->after_instruction(observer, frame->instructions[i]);
    unwatched += frame->instructions[i]->seconds;
    if (unwatched < SECONDS_BETWEEN_POLLS) continue;
    RQ_TRY(rq_poll(watch));
    unwatched = 0;
  }
  return RQ_OK;
}
