/* Sparse histograms of float tensors, to which several threads may add.
 *
 * All have one fixed set of bins, cut by the leading bits of a float and so evenly spaced in the logarithm.
 * They need no range in advance, merge by addition, and resolve the bulk of the values however far away a few
 * others lie. Only the octaves that hold a value take memory. */
#ifndef RQ_RUNTIME_HISTOGRAM_H
#define RQ_RUNTIME_HISTOGRAM_H

#include <math.h>

#include "base/memory.h"

/* Magnitudes from 2^-32 to 2^32, each octave in 64 equal parts. The first and last bin take what lies beyond.
 * Bins ascend by value, so the negative ones come first. */
enum {
  RQ_HISTOGRAM_OCTAVES = 64,
  RQ_HISTOGRAM_OCTAVE_BITS = 6,
  RQ_HISTOGRAM_BINS = 2 * RQ_HISTOGRAM_OCTAVES << RQ_HISTOGRAM_OCTAVE_BITS,
};

/* Values at or beyond these limits are masked, and count for nothing. A limit that is NaN masks nothing. */
typedef struct {
  float floor, ceiling;
} rq_mask_limits;

static inline bool rq_may_mask(rq_mask_limits limits) {
  return !isnan(limits.floor) || !isnan(limits.ceiling);
}

static inline bool rq_is_masked(float value, rq_mask_limits limits) {
  return (value <= limits.floor) | (value >= limits.ceiling);
}

typedef struct rq_histograms rq_histograms;

rq_status rq_histograms_create(size_t count, rq_histograms **histograms);
void rq_histograms_destroy(rq_histograms *histograms);
size_t rq_histograms_count(const rq_histograms *histograms);

/* Counts at most INT32_MAX values in the histogram `index`. */
rq_status rq_histograms_add(rq_histograms *histograms, size_t index, size_t count, const float *values,
                            rq_mask_limits limits);

/* Not while values are added. */
void rq_histograms_read(const rq_histograms *histograms, size_t index, uint64_t counts[RQ_HISTOGRAM_BINS]);

#endif
