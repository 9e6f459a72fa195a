/* The parallel loop over a batch's samples, the loading of one sample, and the gathering of outputs. */
#include "runtime/batch.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "kernels/encode.h"
#include "kernels/statistics.h"
#include "runtime/stack.h"

typedef struct {
  const rq_interpreter *interpreter;
  const rq_batch *batch;
  rq_sample_fn *work;
  void *context;
  atomic_size_t next, busy_helpers;
  atomic_bool stop, failed;
  /* Written by the first thread to fail. */
  rq_status status;
  size_t failed_sample;
  char message[RQ_MESSAGE_BYTES];
} job;

static void note_failure(job *shared, rq_status status, size_t sample) {
  if (atomic_exchange(&shared->failed, true)) return;
  shared->status = status;
  shared->failed_sample = sample;
  snprintf(shared->message, sizeof shared->message, "%s", rq_error_message());
  shared->stop = true;
}

/* Only the calling thread may ask whether to cancel, so it keeps asking until the others are done. */
static void watch_helpers(job *shared, const rq_watch *watch) {
  while (shared->busy_helpers && !shared->stop) {
    if (rq_poll(watch) != RQ_OK) note_failure(shared, RQ_CANCELLED, 0);
    rq_thread_nap();
  }
}

static bool continues_sequence(const rq_batch *batch, size_t sample) {
  return batch->positions && batch->positions[sample] != 0;
}

/* The end of the sequence that holds `sample`, or of the batch if that comes first. */
static size_t sequence_end(const rq_batch *batch, size_t sample) {
  do sample++;
  while (sample < batch->count && continues_sequence(batch, sample));
  return sample;
}

static void run_sequence(job *shared, rq_batch_thread *thread, size_t begin) {
  const rq_batch *batch = shared->batch;
  const size_t end = sequence_end(batch, begin);
  thread->slot = thread->index;
  if (batch->positions && end == batch->count) thread->slot = RQ_SLOT_LAST;
  if (continues_sequence(batch, begin)) thread->slot = RQ_SLOT_RESUMED;
  for (size_t sample = begin; sample < end && !shared->stop; sample++) {
    const rq_status status = shared->work(shared->context, thread, sample);
    if (status != RQ_OK) note_failure(shared, status, sample);
  }
}

void rq_suspend_sequence(rq_sample_workers *workers, const rq_batch *batch) {
  if (!batch->positions || !batch->count) return;
  if (continues_sequence(batch, 0) && sequence_end(batch, 0) == batch->count) return; /* already in place */
  rq_worker *spare = workers->at[RQ_SLOT_RESUMED];
  workers->at[RQ_SLOT_RESUMED] = workers->at[RQ_SLOT_LAST];
  workers->at[RQ_SLOT_LAST] = spare;
}

static void take_samples(const void *context, size_t begin, size_t end, size_t index) {
  (void)begin, (void)end;
  job *shared = (job *)context;
  const bool is_helper = index != 0; /* as opposed to the calling thread */
  rq_batch_thread thread = {.index = index, .watch = is_helper ? (rq_watch){0} : shared->interpreter->watch};
  thread.watch.stop = &shared->stop;
  if (is_helper) shared->busy_helpers++;
  for (size_t sample; !shared->stop && (sample = shared->next++) < shared->batch->count;)
    if (sample == 0 || !continues_sequence(shared->batch, sample)) run_sequence(shared, &thread, sample);
  if (is_helper)
    shared->busy_helpers--;
  else
    watch_helpers(shared, &thread.watch);
}

static rq_status for_each_sample(const rq_interpreter *interpreter, rq_pool *pool, const rq_batch *batch,
                                 size_t first, rq_sample_fn *work, void *context) {
  job shared = {.interpreter = interpreter, .batch = batch, .work = work, .context = context, .next = first};
  rq_parallel_for(pool, rq_min_size(rq_pool_threads(pool), batch->count - first), 1, take_samples, &shared);
  if (!shared.failed) return RQ_OK;
  if (shared.status != RQ_INVALID_ARGUMENT) return rq_fail(shared.status, "%s", shared.message);
  return rq_fail(shared.status, "sample %zu: %s", batch->first + shared.failed_sample, shared.message);
}

rq_status rq_for_each_sample(rq_interpreter *interpreter, const rq_batch *batch, rq_sample_fn *work,
                             void *context) {
  return for_each_sample(interpreter, interpreter->pool, batch, 0, work, context);
}

rq_status rq_check_batch(const rq_interpreter *interpreter, const rq_batch *batch) {
  if (batch->subgraph >= interpreter->graph->subgraph_count)
    return rq_fail(RQ_INVALID_ARGUMENT, "the model has no subgraph %zu", batch->subgraph);
  const rq_subgraph *subgraph = rq_subgraph_at(interpreter->graph, batch->subgraph);
  for (size_t i = 0; i < batch->feedback_count; i++)
    if ((uint64_t)batch->feedback[i].output >= subgraph->outputs.count ||
        (uint64_t)batch->feedback[i].input >= subgraph->inputs.count)
      return rq_fail(RQ_INVALID_ARGUMENT, "feedback %zu names an output or input that does not exist", i);
  return RQ_OK;
}

static bool takes_real_values(const rq_tensor *input) {
  return rq_dtype_in(input->dtype, RQ_CODES) && input->spec->quantization.count == 1 && input->scale > 0 &&
         isfinite(input->scale) && input->zero_point >= rq_dtype_min(input->dtype) &&
         input->zero_point <= rq_dtype_max(input->dtype);
}

static rq_array input_value(const rq_worker *worker, const rq_batch *batch, size_t position, size_t sample) {
  if (position < worker->held_count && worker->held[position].is_held) return worker->held[position].value;
  rq_array value = batch->inputs[position];
  value.data = (const char *)value.data + sample * rq_shape_count(&value.shape) * rq_dtype_size(value.dtype);
  return value;
}

static void write_inputs(const rq_frame *frame, const rq_batch *batch, size_t sample) {
  for (size_t i = 0; i < batch->input_count; i++) {
    const rq_array given = input_value(frame->worker, batch, i, sample);
    const rq_tensor *input = frame->inputs[i];
    if (!input->count) continue;
    if (given.dtype == input->dtype)
      memcpy(input->data, given.data, rq_bytes(input));
    else
      rq_encode(input->count, given.data, input->scale, input->zero_point, input->dtype, input->data);
  }
}

static rq_status load(rq_worker *worker, rq_frame_mode mode, const rq_batch *batch, size_t sample,
                      rq_frame **frame) {
  RQ_TRY(rq_worker_frame(worker, batch->subgraph, mode, frame));
  RQ_TRY(rq_frame_expect_inputs(*frame, batch->input_count));
  for (size_t i = 0; i < batch->input_count; i++) {
    const rq_array given = input_value(worker, batch, i, sample);
    const rq_tensor *input = (*frame)->inputs[i];
    const bool real = given.dtype == RQ_FLOAT32 && takes_real_values(input);
    RQ_TRY(rq_frame_shape_input(*frame, i, real ? input->dtype : given.dtype, &given.shape));
  }
  RQ_TRY(rq_frame_prepare(*frame));
  write_inputs(*frame, batch, sample);
  return RQ_OK;
}

rq_status rq_load_sample(rq_interpreter *interpreter, rq_sample_workers *workers,
                         const rq_batch_thread *thread, rq_frame_mode mode, const rq_batch *batch,
                         size_t sample, rq_frame **frame) {
  rq_worker **worker = &workers->at[thread->slot];
  if (!*worker) RQ_TRY(rq_worker_create(interpreter, NULL, worker));
  (*worker)->watch = thread->watch;
  if (!continues_sequence(batch, sample)) rq_worker_reset(*worker);
  return load(*worker, mode, batch, sample, frame);
}

static void dequantize(const rq_tensor *codes, float *reals) {
  enum { CHUNK = 256 };
  const rq_reals source = {codes->dtype, codes->data, codes->scale, codes->zero_point};
  for (size_t first = 0; first < codes->count; first += CHUNK) {
    const size_t n = rq_min_size(CHUNK, codes->count - first);
    double wide[CHUNK];
    rq_decode(&source, first, n, wide);
    for (size_t i = 0; i < n; i++) reals[first + i] = (float)wide[i];
  }
}

/* Codes that mean something else to the input are held as real values, which `load` encodes again. */
static rq_status hold(rq_held_input *held, rq_budget *budget, const rq_tensor *output,
                      const rq_tensor *input) {
  const bool same_codes = output->dtype == input->dtype && output->scale == input->scale &&
                          output->zero_point == input->zero_point;
  const bool as_reals = takes_real_values(output) && !same_codes;
  RQ_TRY(
      rq_buffer_reserve(&held->memory, budget, as_reals ? output->count * sizeof(float) : rq_bytes(output)));
  if (as_reals)
    dequantize(output, held->memory.data);
  else if (output->count)
    memcpy(held->memory.data, output->data, rq_bytes(output));
  const rq_shape *shape = output->count == input->count ? &input->shape : &output->shape;
  held->value = (rq_array){as_reals ? RQ_FLOAT32 : output->dtype, *shape, held->memory.data};
  return RQ_OK;
}

rq_status rq_run_sample(rq_frame *frame, const rq_batch *batch, rq_observer *observer) {
  rq_worker *worker = frame->worker;
  RQ_TRY(rq_frame_run(frame, observer));
  if (batch->feedback_count) RQ_TRY(rq_worker_reserve_held(worker, batch->input_count));
  for (size_t i = 0; i < batch->feedback_count; i++) {
    const rq_feedback link = batch->feedback[i];
    rq_held_input *held = &worker->held[link.input];
    RQ_TRY(hold(held, frame->memory.budget, frame->outputs[link.output], frame->inputs[link.input]));
    held->is_held = true;
  }
  return RQ_OK;
}

/* The first sample to finish settles the shapes. */
static rq_status make_room(rq_outputs *outputs, const rq_frame *frame, size_t samples) {
  if (outputs->arrays) return RQ_OK;
  const size_t count = frame->subgraph->outputs.count;
  outputs->memory.budget = frame->memory.budget;
  rq_array *arrays = rq_region_alloc(&outputs->memory, count, sizeof *arrays);
  if (!arrays) return RQ_NO_MEMORY;
  for (size_t i = 0; i < count; i++) {
    const rq_tensor *output = frame->outputs[i];
    arrays[i] = (rq_array){output->dtype, output->shape,
                           rq_region_alloc(&outputs->memory, samples, rq_bytes(output))};
    if (!arrays[i].data) return RQ_NO_MEMORY;
  }
  outputs->count = count;
  outputs->arrays = arrays;
  return RQ_OK;
}

rq_status rq_collect_outputs(rq_outputs *outputs, const rq_frame *frame, const rq_batch *batch,
                             size_t sample) {
  rq_mutex_lock(&outputs->mutex);
  const rq_status status = make_room(outputs, frame, batch->count);
  rq_mutex_unlock(&outputs->mutex);
  RQ_TRY(status);
  for (size_t i = 0; i < outputs->count; i++) {
    const rq_tensor *output = frame->outputs[i];
    const rq_array *all = &outputs->arrays[i];
    if (!rq_shapes_equal(&output->shape, &all->shape))
      return rq_fail(RQ_INVALID_ARGUMENT,
                     "output %zu has shape %s, but %s for another sample; invoke them one by one", i,
                     rq_shape_text(&output->shape).text, rq_shape_text(&all->shape).text);
    memcpy((char *)all->data + sample * rq_bytes(output), output->data, rq_bytes(output));
  }
  return RQ_OK;
}

void rq_free_outputs(rq_outputs *outputs) {
  rq_region_free(&outputs->memory);
  rq_mutex_destroy(&outputs->mutex);
}

typedef struct {
  rq_interpreter *interpreter;
  const rq_batch *batch;
  bool stream;
  rq_outputs *outputs;
} prediction;

static rq_status predict_sample(void *context, const rq_batch_thread *thread, size_t sample) {
  const prediction *p = context;
  rq_frame *frame;
  RQ_TRY(p->stream ? load(p->interpreter->main, RQ_FRAME_FAST, p->batch, sample, &frame)
                   : rq_load_sample(p->interpreter, &p->interpreter->sample_workers, thread, RQ_FRAME_FAST,
                                    p->batch, sample, &frame));
  RQ_TRY(rq_run_sample(frame, p->batch, NULL));
  return rq_collect_outputs(p->outputs, frame, p->batch, sample);
}

static rq_status load_stack(const prediction *p, const rq_batch_thread *thread, size_t first,
                            rq_frame **frame) {
  RQ_TRY(rq_load_sample(p->interpreter, &p->interpreter->sample_workers, thread, RQ_FRAME_FAST, p->batch,
                        first, frame));
  RQ_TRY(rq_stack_frame(*frame));
  if (!(*frame)->stack) return RQ_DEFERRED;
  for (size_t i = RQ_STACK_SAMPLES; i-- > 0;) {
    rq_select_sample(*frame, (*frame)->inputs, p->batch->input_count, i);
    write_inputs(*frame, p->batch, first + i);
  }
  return RQ_OK;
}

static rq_status predict_stack(void *context, const rq_batch_thread *thread, size_t index) {
  const prediction *p = context;
  const size_t first = index * RQ_STACK_SAMPLES;
  rq_frame *frame;
  RQ_TRY(load_stack(p, thread, first, &frame));
  RQ_TRY(rq_run_stack(frame));
  rq_status status = RQ_OK;
  for (size_t i = RQ_STACK_SAMPLES; i-- > 0;) {
    rq_select_sample(frame, frame->outputs, frame->subgraph->outputs.count, i);
    if (status == RQ_OK) status = rq_collect_outputs(p->outputs, frame, p->batch, first + i);
  }
  return status;
}

/* Runs the whole stacks of a batch, and sets `done` to their samples. If a stack does not suit the model or
 * fit in memory, or if a sample fails, none counts as done: run singly, they will say which is at fault. */
static rq_status predict_stacks(prediction *p, size_t *done) {
  enum { LEAST_STACKS = 4 }; /* to repay packing the weights again */
  rq_pool *pool = p->interpreter->pool;
  const rq_batch stacks = {.count = p->batch->count / RQ_STACK_SAMPLES};
  *done = 0;
  if (p->stream || p->batch->positions || stacks.count < rq_max_size(LEAST_STACKS, rq_pool_threads(pool)))
    return RQ_OK;
  const rq_status status = for_each_sample(p->interpreter, pool, &stacks, 0, predict_stack, p);
  if (status == RQ_OK) *done = stacks.count * RQ_STACK_SAMPLES;
  return status == RQ_CANCELLED ? status : RQ_OK;
}

rq_status rq_predict(rq_interpreter *interpreter, const rq_batch *batch, bool stream, rq_outputs *outputs) {
  prediction p = {interpreter, batch, stream, outputs};
  RQ_TRY(rq_check_batch(interpreter, batch));
  if (stream && batch->feedback_count) return rq_fail(RQ_INVALID_ARGUMENT, "feedback needs sequences");
  if (stream) interpreter->last = NULL;
  size_t done;
  RQ_TRY(predict_stacks(&p, &done));
  RQ_TRY(for_each_sample(interpreter, stream ? NULL : interpreter->pool, batch, done, predict_sample, &p));
  if (!stream) rq_suspend_sequence(&interpreter->sample_workers, batch);
  return RQ_OK;
}
