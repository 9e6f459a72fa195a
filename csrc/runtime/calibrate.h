/* What quantizing needs to know about a float model's tensors, gathered a sample per core.
 *
 * Histograms have one fixed set of bins, cut by the leading bits of a float and so evenly spaced in the
 * logarithm. They need no range in advance, merge by addition, and resolve the bulk of the values however far
 * away a few others lie. */
#ifndef RQ_RUNTIME_CALIBRATE_H
#define RQ_RUNTIME_CALIBRATE_H

#include "runtime/batch.h"

/* Magnitudes from 2^-32 to 2^32, each octave in 64 equal parts. The first and last bin take what lies beyond.
 * Bins ascend by value, so the negative ones come first. */
enum {
  RQ_HISTOGRAM_OCTAVES = 64,
  RQ_HISTOGRAM_OCTAVE_BITS = 6,
  RQ_HISTOGRAM_BINS = 2 * RQ_HISTOGRAM_OCTAVES << RQ_HISTOGRAM_OCTAVE_BITS,
};

enum { RQ_CHANNEL_LOW, RQ_CHANNEL_HIGH, RQ_CHANNEL_MEAN, RQ_CHANNEL_STATISTICS };

typedef struct {
  int32_t index;    /* of a float32 tensor in the batch's subgraph */
  int32_t channels; /* unless that is the size of its last axis, each gets the whole tensor's statistics */
} rq_observed;

typedef struct {
  size_t tensor_count;
  const rq_observed *tensors;
  size_t channel_count; /* of all the tensors together */
  /* [sample][RQ_CHANNEL_STATISTICS][channel], written. A mean is finite exactly if all its values are. */
  float *channels;
  uint64_t *histograms; /* [thread][tensor][RQ_HISTOGRAM_BINS], added to */
} rq_calibration;

rq_status rq_calibrate(rq_interpreter *interpreter, const rq_batch *batch, const rq_calibration *calibration);

#endif
