/* Calibration statistics: each channel's minimum, maximum and sum by sample, and each tensor's histogram. */
#include "runtime/calibrate.h"

#include <math.h>

enum { CHANNEL_GROUP = 64 };

/* Of up to CHANNEL_GROUP adjacent columns. Sums are doubles, which finite floats cannot overflow. */
typedef struct {
  float least[CHANNEL_GROUP], most[CHANNEL_GROUP];
  double sum[CHANNEL_GROUP];
  int32_t count[CHANNEL_GROUP];
} summary;

static inline void add_value(summary *s, size_t column, float value) {
  s->least[column] = value < s->least[column] ? value : s->least[column];
  s->most[column] = value > s->most[column] ? value : s->most[column];
  s->sum[column] += value;
}

static void summarize_columns(const float *values, size_t rows, size_t stride, size_t columns,
                              rq_mask_limits limits, summary *restrict s) {
  for (size_t c = 0; c < columns; c++)
    s->least[c] = INFINITY, s->most[c] = -INFINITY, s->sum[c] = 0, s->count[c] = (int32_t)rows;
  if (!rq_may_mask(limits)) { /* the usual case, in a loop without branches */
    for (size_t r = 0; r < rows; r++)
      for (size_t c = 0; c < columns; c++) add_value(s, c, values[r * stride + c]);
    return;
  }
  for (size_t r = 0; r < rows; r++) {
    for (size_t c = 0; c < columns; c++) {
      if (rq_is_masked(values[r * stride + c], limits))
        s->count[c]--;
      else
        add_value(s, c, values[r * stride + c]);
    }
  }
}

/* Adds a column of a summary to a channel's statistics, which lie `stride` apart. */
static void add_column(const summary *s, size_t column, double *channel, size_t stride) {
  double *low = channel + RQ_CHANNEL_LOW * stride, *high = channel + RQ_CHANNEL_HIGH * stride;
  if (s->least[column] < *low) *low = s->least[column];
  if (s->most[column] > *high) *high = s->most[column];
  channel[RQ_CHANNEL_SUM * stride] += s->sum[column];
  channel[RQ_CHANNEL_COUNT * stride] += s->count[column];
}

static void summarize(const rq_tensor *tensor, size_t channels, rq_mask_limits limits, double *first,
                      size_t stride) {
  const float *values = tensor->data;
  const size_t rank = tensor->shape.rank;
  summary s;
  if (!rank || (size_t)tensor->shape.dims[rank - 1] != channels) {
    summarize_columns(values, tensor->count, 1, 1, limits, &s);
    for (size_t c = 0; c < channels; c++) add_column(&s, 0, first + c, stride);
    return;
  }
  for (size_t group = 0; group < channels; group += CHANNEL_GROUP) {
    const size_t columns = rq_min_size(CHANNEL_GROUP, channels - group);
    summarize_columns(values + group, tensor->count / channels, channels, columns, limits, &s);
    for (size_t c = 0; c < columns; c++) add_column(&s, c, first + group + c, stride);
  }
}

/* Where a subgraph's part of the observed tensors and of their channels begins. */
typedef struct {
  size_t tensor, channel;
} offsets;

typedef struct {
  rq_interpreter *interpreter;
  const rq_batch *batch;
  const rq_calibration *calibration;
  offsets *by_subgraph; /* and one for the end */
} job;

/* One sample on one thread. */
typedef struct {
  rq_call_observer observer;
  const job *shared;
  double *channels;
} sample_observer;

static rq_status observe_frame(rq_call_observer *observer, size_t subgraph, const rq_frame *frame) {
  const sample_observer *run = (const sample_observer *)observer;
  const rq_calibration *calibration = run->shared->calibration;
  const offsets *part = &run->shared->by_subgraph[subgraph];
  double *channels = run->channels + part->channel;
  for (size_t i = part[0].tensor; i < part[1].tensor; channels += calibration->tensors[i++].channels) {
    const rq_observed observed = calibration->tensors[i];
    const rq_tensor *tensor = &frame->tensors[observed.index];
    if (!tensor->count) continue;
    if (tensor->dtype != RQ_FLOAT32 || !tensor->data)
      return rq_fail(RQ_INVALID_ARGUMENT, "tensor %d holds no float32 values", observed.index);
    summarize(tensor, (size_t)observed.channels, calibration->limits[i], channels,
              calibration->channel_count);
    RQ_TRY(
        rq_histograms_add(calibration->histograms, i, tensor->count, tensor->data, calibration->limits[i]));
  }
  return RQ_OK;
}

static rq_status observe_sample(void *context, const rq_batch_thread *thread, size_t sample) {
  static const double EMPTY[RQ_CHANNEL_STATISTICS] = {
      [RQ_CHANNEL_LOW] = INFINITY, [RQ_CHANNEL_HIGH] = -INFINITY};
  const job *shared = context;
  const size_t width = shared->calibration->channel_count;
  sample_observer run = {
      {observe_frame}, shared, shared->calibration->channels + sample * RQ_CHANNEL_STATISTICS * width};
  for (size_t row = 0; row < RQ_CHANNEL_STATISTICS; row++)
    for (size_t c = 0; c < width; c++) run.channels[row * width + c] = EMPTY[row];

  rq_interpreter *interpreter = shared->interpreter;
  rq_frame *frame;
  RQ_TRY(rq_load_sample(interpreter, &interpreter->sample_workers, thread, RQ_FRAME_TRACED, shared->batch,
                        sample, &frame));
  frame->worker->call_observer = &run.observer;
  const rq_status status = rq_run_sample(frame, shared->batch, NULL);
  frame->worker->call_observer = NULL;
  RQ_TRY(status);
  return observe_frame(&run.observer, shared->batch->subgraph, frame);
}

/* Fills in `by_subgraph`, and checks the observed tensors on the way. */
static rq_status index_tensors(const rq_graph *graph, const rq_calibration *calibration,
                               offsets *by_subgraph) {
  offsets next = {0};
  for (size_t subgraph = 0; subgraph < graph->subgraph_count; subgraph++) {
    by_subgraph[subgraph] = next;
    for (; next.tensor < calibration->tensor_count; next.tensor++) {
      const rq_observed observed = calibration->tensors[next.tensor];
      if ((size_t)observed.subgraph != subgraph) break;
      if ((size_t)observed.index >= rq_subgraph_at(graph, subgraph)->tensor_count || observed.channels < 1)
        return rq_fail(RQ_INVALID_ARGUMENT, "cannot observe %d channels of tensor %d", observed.channels,
                       observed.index);
      next.channel += (size_t)observed.channels;
    }
  }
  by_subgraph[graph->subgraph_count] = next;
  if (next.tensor != calibration->tensor_count || next.channel != calibration->channel_count ||
      next.tensor != rq_histograms_count(calibration->histograms))
    return rq_fail(RQ_INVALID_ARGUMENT, "the tables do not fit the observed tensors");
  return RQ_OK;
}

rq_status rq_calibrate(rq_interpreter *interpreter, const rq_batch *batch,
                       const rq_calibration *calibration) {
  RQ_TRY(rq_check_batch(interpreter, batch));
  offsets *by_subgraph =
      rq_alloc(&interpreter->budget, interpreter->graph->subgraph_count + 1, sizeof(offsets));
  if (!by_subgraph) return RQ_NO_MEMORY;
  rq_status status = index_tensors(interpreter->graph, calibration, by_subgraph);
  if (status == RQ_OK)
    status = rq_for_each_sample(interpreter, batch, observe_sample,
                                &(job){interpreter, batch, calibration, by_subgraph});
  rq_free(by_subgraph);
  rq_suspend_sequence(&interpreter->sample_workers, batch);
  return status;
}
