/* Creates a worker's frames on first use, runs the subgraphs that control flow calls, and keeps variables. */
#include "runtime/worker.h"

#include <string.h>

#include "runtime/interpreter.h"

typedef struct rq_subgraph_state {
  rq_frame *frames[RQ_FRAME_MODES];
  void **variables;
} rq_subgraph_state;

static rq_status frame_for(rq_worker *worker, size_t subgraph, rq_frame_mode mode, rq_frame **frame) {
  rq_frame **kept = &worker->subgraphs[subgraph].frames[mode];
  if (!*kept) RQ_TRY(rq_frame_create(worker, subgraph, mode, kept));
  *frame = *kept;
  return RQ_OK;
}

rq_status rq_worker_frame(rq_worker *worker, size_t subgraph, rq_frame_mode mode, rq_frame **frame) {
  const rq_interpreter *interpreter = worker->interpreter;
  if (mode == RQ_FRAME_ISOLATED && !interpreter->backend) mode = RQ_FRAME_TRACED;
  if (subgraph >= interpreter->graph->subgraph_count || !worker->subgraphs[subgraph].frames[mode])
    RQ_TRY(rq_check_runnable(interpreter->graph, subgraph));
  return frame_for(worker, subgraph, mode, frame);
}

static rq_status pass_arguments(rq_frame *frame, size_t count, rq_tensor *const *arguments) {
  RQ_TRY(rq_frame_expect_inputs(frame, count));
  for (size_t i = 0; i < count; i++)
    RQ_TRY(rq_frame_shape_input(frame, i, arguments[i]->dtype, &arguments[i]->shape));
  return RQ_OK;
}

static rq_status run_subgraph(rq_worker *worker, size_t subgraph, size_t input_count,
                              rq_tensor *const *inputs, size_t *output_count, rq_tensor *const **outputs) {
  rq_call_observer *observer = worker->call_observer;
  rq_frame *frame;
  RQ_TRY(frame_for(worker, subgraph, observer ? RQ_FRAME_TRACED : RQ_FRAME_FAST, &frame));
  if (pass_arguments(frame, input_count, inputs) != RQ_OK) {
    rq_add_message(", in a call to subgraph %zu", subgraph);
    return RQ_INVALID_MODEL;
  }
  RQ_TRY(rq_frame_prepare(frame));
  for (size_t i = 0; i < input_count; i++)
    memcpy(frame->inputs[i]->data, inputs[i]->data, rq_bytes(inputs[i]));
  *output_count = frame->subgraph->outputs.count;
  *outputs = frame->outputs;
  RQ_TRY(rq_frame_run(frame, NULL));
  return observer ? observer->after_call(observer, subgraph, frame) : RQ_OK;
}

/* The callee watches its own instructions. The caller's interrupt would cut the quick ones short unnoticed,
 * and their unfinished results could reach a variable. */
static rq_status call_subgraph(rq_host *host, size_t subgraph, size_t input_count, rq_tensor *const *inputs,
                               size_t *output_count, rq_tensor *const **outputs) {
  rq_interrupt *outer = rq_set_interrupt(NULL);
  const rq_status status = run_subgraph(host->worker, subgraph, input_count, inputs, output_count, outputs);
  rq_set_interrupt(outer);
  return status;
}

rq_status rq_worker_create(rq_interpreter *interpreter, rq_pool *pool, rq_worker **worker) {
  rq_worker *new = rq_alloc(&interpreter->budget, 1, sizeof *new);
  if (!new) return RQ_NO_MEMORY;
  *new = (rq_worker){
      .host = {.cpu = interpreter->cpu,
               .pool = pool,
               .worker = new,
               .warnings = &interpreter->warnings,
               .resources = &new->resources,
               .call = call_subgraph},
      .interpreter = interpreter,
      .watch = interpreter->watch,
      .memory.budget = &interpreter->budget,
  };
  new->subgraphs = rq_region_alloc(&new->memory, interpreter->graph->subgraph_count, sizeof *new->subgraphs);
  if (!new->subgraphs) {
    rq_free(new);
    return RQ_NO_MEMORY;
  }
  *worker = new;
  return RQ_OK;
}

void rq_worker_destroy(rq_worker *worker) {
  if (!worker) return;
  for (size_t i = 0; i < worker->interpreter->graph->subgraph_count; i++)
    for (size_t mode = 0; mode < RQ_FRAME_MODES; mode++) rq_frame_destroy(worker->subgraphs[i].frames[mode]);
  for (size_t i = 0; i < worker->held_count; i++) rq_buffer_free(&worker->held[i].memory);
  rq_free_resources(&worker->resources);
  rq_buffer_free(&worker->host.scratch);
  rq_region_free(&worker->memory);
  rq_free(worker);
}

rq_status rq_worker_reserve_held(rq_worker *worker, size_t count) {
  if (count <= worker->held_count) return RQ_OK;
  rq_held_input *held = rq_region_alloc(&worker->memory, count, sizeof *held);
  if (!held) return RQ_NO_MEMORY;
  for (size_t i = 0; i < worker->held_count; i++) held[i] = worker->held[i];
  worker->held = held;
  worker->held_count = count;
  return RQ_OK;
}

static size_t variable_bytes(const rq_tensor_spec *spec) {
  return rq_shape_count(&spec->shape) * rq_dtype_size(spec->dtype);
}

/* A variable starts from its data if the file has any, else from zero: for int8, from the code of zero. */
static void reset_variables(const rq_subgraph *subgraph, void **variables) {
  for (size_t i = 0; i < subgraph->tensor_count; i++) {
    const rq_tensor_spec *spec = &subgraph->tensors[i];
    if (!spec->is_variable) continue;
    const bool offset = spec->dtype == RQ_INT8 && spec->quantization.count;
    if (spec->data)
      memcpy(variables[i], spec->data, variable_bytes(spec));
    else
      memset(variables[i], offset ? spec->quantization.zero_points[0] : 0, variable_bytes(spec));
  }
}

void rq_worker_reset(rq_worker *worker) {
  for (size_t i = 0; i < worker->held_count; i++) worker->held[i].is_held = false;
  rq_reset_resources(&worker->resources);
  rq_worker_reset_variable_tensors(worker);
}

void rq_worker_reset_variable_tensors(rq_worker *worker) {
  const rq_graph *graph = worker->interpreter->graph;
  for (size_t i = 0; i < graph->subgraph_count; i++)
    if (worker->subgraphs[i].variables)
      reset_variables(rq_subgraph_at(graph, i), worker->subgraphs[i].variables);
}

rq_status rq_worker_variables(rq_worker *worker, size_t index, void ***variables) {
  const rq_subgraph *subgraph = rq_subgraph_at(worker->interpreter->graph, index);
  *variables = worker->subgraphs[index].variables;
  if (*variables) return RQ_OK;
  void **made = NULL;
  for (size_t i = 0; i < subgraph->tensor_count; i++) {
    if (!subgraph->tensors[i].is_variable) continue;
    if (!made) made = rq_region_alloc(&worker->memory, subgraph->tensor_count, sizeof *made);
    if (made) made[i] = rq_region_alloc(&worker->memory, variable_bytes(&subgraph->tensors[i]), 1);
    if (!made || !made[i]) return RQ_NO_MEMORY;
  }
  if (made) reset_variables(subgraph, made);
  *variables = worker->subgraphs[index].variables = made;
  return RQ_OK;
}
