/* Calibration statistics: each channel's minimum, maximum and mean by sample, and each tensor's histogram. */
#include "runtime/calibrate.h"

#include <math.h>
#include <string.h>

enum {
  BINS_PER_SIGN = RQ_HISTOGRAM_BINS / 2,
  DROPPED_BITS = 23 - RQ_HISTOGRAM_OCTAVE_BITS,
  FIRST_MAGNITUDE = (127 - RQ_HISTOGRAM_OCTAVES / 2) << RQ_HISTOGRAM_OCTAVE_BITS,
  CHANNEL_GROUP = 64,
};

/* A float's exponent and leading mantissa bits, read as an integer, ascend with its magnitude. */
static size_t bin_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  int32_t magnitude = (int32_t)((bits & INT32_MAX) >> DROPPED_BITS) - FIRST_MAGNITUDE;
  magnitude = magnitude < 0 ? 0 : magnitude;
  magnitude = magnitude < BINS_PER_SIGN ? magnitude : BINS_PER_SIGN - 1;
  /* Negative values count down from the middle. The xor gives -1 - magnitude for them, without a branch. */
  const int32_t sign_mask = -(int32_t)(bits >> 31);
  const int32_t bin = BINS_PER_SIGN + (magnitude ^ sign_mask);
  return (size_t)bin;
}

/* Summarizes up to CHANNEL_GROUP adjacent columns. Sums are doubles, which finite floats cannot overflow. */
static void summarize_columns(const float *values, size_t rows, size_t stride, size_t columns, float *low,
                              float *high, float *mean) {
  float least[CHANNEL_GROUP], most[CHANNEL_GROUP];
  double sum[CHANNEL_GROUP];
  for (size_t c = 0; c < columns; c++) least[c] = INFINITY, most[c] = -INFINITY, sum[c] = 0;
  for (size_t r = 0; r < rows; r++) {
    for (size_t c = 0; c < columns; c++) {
      const float value = values[r * stride + c];
      least[c] = value < least[c] ? value : least[c];
      most[c] = value > most[c] ? value : most[c];
      sum[c] += value;
    }
  }
  for (size_t c = 0; c < columns; c++)
    low[c] = least[c], high[c] = most[c], mean[c] = (float)(sum[c] / (double)rows);
}

static void summarize(const rq_tensor *tensor, size_t channels, float *low, float *high, float *mean) {
  const float *values = tensor->data;
  const size_t rank = tensor->shape.rank;
  if (tensor->count && rank && (size_t)tensor->shape.dims[rank - 1] == channels) {
    for (size_t c = 0; c < channels; c += CHANNEL_GROUP)
      summarize_columns(values + c, tensor->count / channels, channels,
                        rq_min_size(CHANNEL_GROUP, channels - c), low + c, high + c, mean + c);
    return;
  }
  float least = 0, most = 0, average = 0;
  if (tensor->count) summarize_columns(values, tensor->count, 1, 1, &least, &most, &average);
  for (size_t c = 0; c < channels; c++) low[c] = least, high[c] = most, mean[c] = average;
}

static void count_values(const float *values, size_t count, uint64_t *histogram) {
  for (size_t i = 0; i < count; i++) histogram[bin_of(values[i])]++;
}

typedef struct {
  rq_interpreter *interpreter;
  const rq_batch *batch;
  const rq_calibration *calibration;
} job;

static rq_status observe_sample(void *context, const rq_batch_thread *thread, size_t sample) {
  const job *shared = context;
  const rq_calibration *calibration = shared->calibration;
  rq_frame *frame;
  RQ_TRY(rq_load_sample(shared->interpreter, thread, RQ_FRAME_TRACED, shared->batch, sample, &frame));
  RQ_TRY(rq_frame_run(frame, NULL));

  const size_t width = calibration->channel_count;
  float *row = calibration->channels + sample * RQ_CHANNEL_STATISTICS * width;
  uint64_t *histograms =
      calibration->histograms + thread->index * calibration->tensor_count * RQ_HISTOGRAM_BINS;
  for (size_t i = 0; i < calibration->tensor_count; i++) {
    const rq_observed observed = calibration->tensors[i];
    const rq_tensor *tensor = &frame->tensors[observed.index];
    if (tensor->dtype != RQ_FLOAT32 || (tensor->count && !tensor->data))
      return rq_fail(RQ_INVALID_ARGUMENT, "tensor %d holds no float32 values", observed.index);
    summarize(tensor, (size_t)observed.channels, row + RQ_CHANNEL_LOW * width, row + RQ_CHANNEL_HIGH * width,
              row + RQ_CHANNEL_MEAN * width);
    count_values(tensor->data, tensor->count, histograms + i * RQ_HISTOGRAM_BINS);
    row += observed.channels;
  }
  return RQ_OK;
}

rq_status rq_calibrate(rq_interpreter *interpreter, const rq_batch *batch,
                       const rq_calibration *calibration) {
  RQ_TRY(rq_expect_batch_subgraph(interpreter, batch));
  const size_t tensor_count = rq_subgraph_at(interpreter->graph, batch->subgraph)->tensor_count;
  size_t channels = 0;
  for (size_t i = 0; i < calibration->tensor_count; i++) {
    const rq_observed observed = calibration->tensors[i];
    if (observed.index < 0 || (size_t)observed.index >= tensor_count || observed.channels < 1)
      return rq_fail(RQ_INVALID_ARGUMENT, "cannot observe %d channels of tensor %d", observed.channels,
                     observed.index);
    channels += (size_t)observed.channels;
  }
  if (channels != calibration->channel_count)
    return rq_fail(RQ_INVALID_ARGUMENT, "there is room for %zu channels, not %zu", calibration->channel_count,
                   channels);
  return rq_for_each_sample(interpreter, batch, observe_sample, &(job){interpreter, batch, calibration});
}
