#include "runtime/interpreter.h"

#include <stdlib.h>
#include <string.h>

static rq_status set_up(rq_interpreter *interpreter, const rq_settings *settings) {
  if (settings->threads > RQ_MAX_THREADS)
    return rq_fail(RQ_INVALID_ARGUMENT, "%zu threads are more than the limit of %d", settings->threads,
                   RQ_MAX_THREADS);
  interpreter->target = rq_target_at(0);
  if (settings->target) RQ_TRY(rq_find_target(settings->target, &interpreter->target));
  RQ_TRY(rq_cpu_capped(settings->isa ? settings->isa : getenv("REQUANT_ISA"), &interpreter->cpu));
  interpreter->shared = rq_alloc(&interpreter->budget, interpreter->graph->node_total, sizeof(void *));
  if (!interpreter->shared) return RQ_NO_MEMORY;
  RQ_TRY(rq_pool_create(settings->threads, &interpreter->pool));
  return rq_worker_create(interpreter, interpreter->pool, &interpreter->main);
}

rq_status rq_interpreter_create_unchecked(const rq_graph *graph, const rq_settings *settings,
                                          rq_interpreter **interpreter) {
  rq_interpreter *new = *interpreter = rq_alloc(NULL, 1, sizeof *new);
  if (!new) return RQ_NO_MEMORY;
  new->graph = graph;
  new->backend = settings->backend;
  new->watch = (rq_watch){.cancelled = settings->cancelled, .context = settings->context};
  new->budget.limit = settings->max_memory ? settings->max_memory : SIZE_MAX;
  rq_mutex_init(&new->warnings.mutex);
  const rq_status status = set_up(new, settings);
  if (status != RQ_OK) {
    rq_interpreter_destroy(new);
    *interpreter = NULL;
  }
  return status;
}

rq_status rq_interpreter_create(const rq_graph *graph, const rq_settings *settings,
                                rq_interpreter **interpreter) {
  *interpreter = NULL;
  RQ_TRY(rq_check_runnable(graph, 0));
  return rq_interpreter_create_unchecked(graph, settings, interpreter);
}

void rq_interpreter_destroy(rq_interpreter *interpreter) {
  if (!interpreter) return;
  rq_worker_destroy(interpreter->main);
  for (size_t i = 0; i < RQ_SLOTS; i++) {
    rq_worker_destroy(interpreter->sample_workers.at[i]);
    rq_worker_destroy(interpreter->isolated_workers.at[i]);
  }
  rq_pool_destroy(interpreter->pool);
  for (size_t i = 0; interpreter->shared && i < interpreter->graph->node_total; i++)
    rq_free_shared_buffers(interpreter->shared[i]);
  rq_free((void *)interpreter->shared);
  rq_region_free(&interpreter->warnings.memory);
  rq_mutex_destroy(&interpreter->warnings.mutex);
  rq_free(interpreter);
}

rq_status rq_enter(rq_worker *worker, const rq_call *call, bool load, rq_frame **frame) {
  RQ_TRY(
      rq_worker_frame(worker, call->subgraph, call->keep_tensors ? RQ_FRAME_TRACED : RQ_FRAME_FAST, frame));
  RQ_TRY(rq_frame_expect_inputs(*frame, call->input_count));
  for (size_t i = 0; i < call->input_count; i++)
    RQ_TRY(rq_frame_shape_input(*frame, i, call->inputs[i].dtype, &call->inputs[i].shape));
  RQ_TRY(rq_frame_prepare(*frame));
  for (size_t i = 0; load && i < call->input_count; i++) {
    const rq_tensor *input = (*frame)->inputs[i];
    if (input->count) memcpy(input->data, call->inputs[i].data, rq_bytes(input));
  }
  return RQ_OK;
}

static rq_status serve(rq_interpreter *interpreter, const rq_call *call, bool run) {
  rq_frame *frame;
  interpreter->last = NULL;
  RQ_TRY(rq_enter(interpreter->main, call, run, &frame));
  if (run) RQ_TRY(rq_frame_run(frame, NULL));
  interpreter->last = frame;
  interpreter->last_has_run = run;
  return RQ_OK;
}

rq_status rq_prepare(rq_interpreter *interpreter, const rq_call *call) {
  return serve(interpreter, call, false);
}
rq_status rq_invoke(rq_interpreter *interpreter, const rq_call *call) {
  return serve(interpreter, call, true);
}
void rq_reset(rq_interpreter *interpreter) { rq_worker_reset(interpreter->main); }

static rq_array view(const rq_interpreter *interpreter, const rq_tensor *tensor) {
  return (rq_array){tensor->dtype, tensor->shape, interpreter->last_has_run ? tensor->data : NULL};
}

rq_status rq_get_output(const rq_interpreter *interpreter, size_t position, rq_array *output) {
  const rq_frame *frame = interpreter->last;
  if (!frame || position >= frame->subgraph->outputs.count)
    return rq_fail(RQ_INVALID_ARGUMENT, "the last call left no output %zu", position);
  *output = view(interpreter, frame->outputs[position]);
  return RQ_OK;
}

rq_status rq_get_tensor(const rq_interpreter *interpreter, size_t index, rq_array *tensor) {
  const rq_frame *frame = interpreter->last;
  if (!frame || index >= frame->subgraph->tensor_count)
    return rq_fail(RQ_INVALID_ARGUMENT, "the last call left no tensor %zu", index);
  *tensor = view(interpreter, &frame->tensors[index]);
  if (frame->mode == RQ_FRAME_FAST && frame->tensors[index].origin == RQ_COMPUTED) tensor->data = NULL;
  return RQ_OK;
}

const char *rq_warning(const rq_interpreter *interpreter, size_t position) {
  return position < interpreter->warnings.count ? interpreter->warnings.texts[position] : NULL;
}
