/* The cumulative and local error of a candidate's tensors against a reference's; compare.h has the method. */
#include "runtime/compare.h"

#include <math.h>

#include "kernels/encode.h"

typedef struct {
  rq_compared_model *reference, *candidate;
  size_t pair_count;
  const rq_pair *pairs;
  const rq_pair **by_tensor; /* for each of the candidate's tensors, its pair or NULL */
  rq_tally_fn *tally;
} comparison;

/* One sample on one thread. */
typedef struct {
  rq_observer observer;
  const comparison *job;
  size_t thread;
  const rq_frame *reference;
} sample_observer;

static bool has_numbers(const rq_tensor *tensor) {
  return tensor->data && !rq_dtype_in(tensor->dtype, RQ_F16 | RQ_F64 | RQ_C64 | RQ_HANDLE);
}

static rq_reals reals_of(const rq_tensor *tensor, const rq_probe *probe) {
  if (probe->scale == 0) return (rq_reals){tensor->dtype, tensor->data, 1, 0};
  return (rq_reals){tensor->dtype, tensor->data, probe->scale, probe->zero_point};
}

static rq_reals reals_from(rq_reals values, size_t first) {
  values.data = (const char *)values.data + first * rq_dtype_size(values.dtype);
  return values;
}

/* Tallies each run of values that are not masked. A run ends with its row of lanes at the latest. */
static void tally_unmasked(rq_tally_fn *add, const rq_tally *tally, double masked_below, size_t count,
                           rq_reals reference, rq_reals candidate) {
  const float *values = reference.data;
  for (size_t first = 0; first < count;) {
    if (values[first] < masked_below) {
      first++;
      continue;
    }
    const size_t lane = first % tally->width, row_end = rq_min_size(count, first - lane + tally->width);
    size_t end = first + 1;
    while (end < row_end && !(values[end] < masked_below)) end++;
    rq_tally from_lane = *tally;
    from_lane.totals += lane;
    const rq_reals r = reals_from(reference, first), c = reals_from(candidate, first);
    add(&from_lane, end - first, &r, &c);
    first = end;
  }
}

/* Adds to this thread's table among `tables`, unless the tensors cannot be compared. */
static bool measure(const sample_observer *run, const rq_pair *pair, const rq_tensor *actual, size_t rows,
                    double *tables) {
  const rq_tensor *expected = &run->reference->tensors[pair->reference.index];
  if (!has_numbers(expected) || !has_numbers(actual) || expected->count != actual->count) return false;
  const rq_reals r = reals_of(expected, &pair->reference), c = reals_of(actual, &pair->candidate);
  double *totals = tables + run->thread * rows * pair->width;
  const rq_tally tally = {rows, pair->width, totals, pair->low, pair->high};
  if (pair->masked_below > -INFINITY && r.dtype == RQ_FLOAT32)
    tally_unmasked(run->job->tally, &tally, pair->masked_below, actual->count, r, c);
  else
    run->job->tally(&tally, actual->count, &r, &c);
  return true;
}

static void measure_cumulative(const sample_observer *run, const rq_frame *candidate) {
  for (size_t i = 0; i < run->job->pair_count; i++) {
    const rq_pair *pair = &run->job->pairs[i];
    const rq_tensor *actual = &candidate->tensors[pair->candidate.index];
    if (measure(run, pair, actual, RQ_ALL_ROWS, pair->cumulative) && pair->channels)
      rq_mark_codes(actual->count, actual->data, pair->channels, pair->seen + run->thread * pair->channels);
  }
}

static bool can_encode(rq_dtype dtype, const rq_probe *probe) {
  return rq_dtype_in(dtype, RQ_CODES) && probe->scale > 0 && isfinite(probe->scale) &&
         probe->zero_point >= rq_dtype_min(dtype) && probe->zero_point <= rq_dtype_max(dtype);
}

/* Gives a tensor of floats or codes the nearest that it can hold to `values`. Indices keep their own. */
static void overwrite(rq_tensor *tensor, const rq_probe *probe, const rq_reals *values) {
  enum { CHUNK = 256 };
  const bool encoded = can_encode(tensor->dtype, probe);
  if (encoded && values->dtype == RQ_FLOAT32) {
    rq_encode(tensor->count, values->data, probe->scale, probe->zero_point, tensor->dtype, tensor->data);
    return;
  }
  if (!encoded && tensor->dtype != RQ_FLOAT32) return;
  for (size_t first = 0; first < tensor->count; first += CHUNK) {
    const size_t n = rq_min_size(CHUNK, tensor->count - first);
    void *destination = (char *)tensor->data + first * rq_dtype_size(tensor->dtype);
    double wide[CHUNK];
    float buffer[CHUNK], *narrow = encoded ? buffer : destination;
    rq_decode(values, first, n, wide);
    for (size_t i = 0; i < n; i++) narrow[i] = (float)wide[i];
    if (encoded) rq_encode(n, narrow, probe->scale, probe->zero_point, tensor->dtype, destination);
  }
}

static void isolate_instruction(rq_observer *observer, const rq_node *instruction) {
  const sample_observer *run = (const sample_observer *)observer;
  for (size_t i = 0; i < instruction->output_count; i++) {
    rq_tensor *actual = instruction->outputs[i];
    const rq_pair *pair = run->job->by_tensor[actual->index];
    if (!pair || !measure(run, pair, actual, RQ_ERROR_ROWS, pair->local)) continue;
    const rq_reals expected = reals_of(&run->reference->tensors[pair->reference.index], &pair->reference);
    overwrite(actual, &pair->candidate, &expected);
  }
}

static rq_status run_traced(rq_compared_model *model, const rq_batch_thread *thread, size_t sample,
                            rq_frame **frame) {
  rq_interpreter *interpreter = model->interpreter;
  RQ_TRY(rq_load_sample(interpreter, &interpreter->sample_workers, thread, RQ_FRAME_TRACED, &model->batch,
                        sample, frame));
  RQ_TRY(rq_run_sample(*frame, &model->batch, NULL));
  return rq_collect_outputs(&model->outputs, *frame, &model->batch, sample);
}

static rq_status compare_sample(void *context, const rq_batch_thread *thread, size_t sample) {
  const comparison *job = context;
  rq_compared_model *model = job->candidate;
  rq_frame *reference, *candidate;
  RQ_TRY(run_traced(job->reference, thread, sample, &reference));
  RQ_TRY(run_traced(model, thread, sample, &candidate));
  sample_observer run = {{isolate_instruction}, job, thread->index, reference};
  measure_cumulative(&run, candidate);

  rq_interpreter *ours = model->interpreter;
  rq_sample_workers *workers = model->batch.positions ? &ours->isolated_workers : &ours->sample_workers;
  RQ_TRY(rq_load_sample(ours, workers, thread, RQ_FRAME_ISOLATED, &model->batch, sample, &candidate));
  const rq_status status = rq_run_sample(candidate, &model->batch, &run.observer);
  /* A node may refuse values that it never meets in a real run, such as a divisor rounded to 0. */
  return status == RQ_INVALID_ARGUMENT ? RQ_OK : status;
}

static size_t tensor_count(const rq_compared_model *model) {
  return rq_subgraph_at(model->interpreter->graph, model->batch.subgraph)->tensor_count;
}

rq_status rq_compare(rq_compared_model *reference, rq_compared_model *candidate, size_t pair_count,
                     const rq_pair *pairs) {
  rq_interpreter *leader = candidate->interpreter;
  if (reference->interpreter == leader || reference->batch.count != candidate->batch.count)
    return rq_fail(RQ_INVALID_ARGUMENT, "a comparison needs two interpreters and the same samples for both");
  RQ_TRY(rq_check_batch(reference->interpreter, &reference->batch));
  RQ_TRY(rq_check_batch(leader, &candidate->batch));
  for (size_t i = 0; i < pair_count; i++)
    if (pairs[i].reference.index >= tensor_count(reference) ||
        pairs[i].candidate.index >= tensor_count(candidate))
      return rq_fail(RQ_INVALID_ARGUMENT, "pair %zu names a tensor that does not exist", i);

  const rq_pair **by_tensor = rq_alloc(&leader->budget, tensor_count(candidate), sizeof(rq_pair *));
  if (!by_tensor) return RQ_NO_MEMORY;
  for (size_t i = 0; i < pair_count; i++) by_tensor[pairs[i].candidate.index] = &pairs[i];
  comparison job = {reference, candidate, pair_count, pairs, by_tensor, rq_choose_tally(leader->cpu)};
  const rq_status status = rq_for_each_sample(leader, &candidate->batch, compare_sample, &job);
  rq_free((void *)by_tensor);
  rq_suspend_sequence(&reference->interpreter->sample_workers, &reference->batch);
  rq_suspend_sequence(&leader->sample_workers, &candidate->batch);
  rq_suspend_sequence(&leader->isolated_workers, &candidate->batch);
  return status;
}
