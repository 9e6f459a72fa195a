/* What quantizing needs to know about a float model's tensors, gathered a sequence per core. */
#ifndef RQ_RUNTIME_CALIBRATE_H
#define RQ_RUNTIME_CALIBRATE_H

#include "runtime/batch.h"
#include "runtime/histogram.h"

enum { RQ_CHANNEL_LOW, RQ_CHANNEL_HIGH, RQ_CHANNEL_SUM, RQ_CHANNEL_COUNT, RQ_CHANNEL_STATISTICS };

/* A float32 tensor of the batch's subgraph, or of one that it calls. */
typedef struct {
  int32_t subgraph, index;
  int32_t channels; /* unless that is the size of its last axis, each gets the whole tensor's statistics */
} rq_observed;

typedef struct {
  size_t tensor_count;
  const rq_observed *tensors;   /* in ascending order of subgraph */
  const rq_mask_limits *limits; /* for each tensor */
  size_t channel_count;         /* of all the tensors together */
  /* [sample][RQ_CHANNEL_STATISTICS][channel], written. They cover all of a sample's calls of a subgraph.
   * Without a value, the range runs from +inf to -inf. A sum is finite exactly if all its values are. */
  double *channels;
  rq_histograms *histograms; /* one for each tensor, added to */
} rq_calibration;

rq_status rq_calibrate(rq_interpreter *interpreter, const rq_batch *batch, const rq_calibration *calibration);

#endif
