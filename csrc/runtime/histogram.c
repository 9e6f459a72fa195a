/* Histograms as tables of octaves, which are allocated when they first get a value. */
#include "runtime/histogram.h"
#include "base/thread.h"

#include <string.h>

enum {
  BINS_PER_SIGN = RQ_HISTOGRAM_BINS / 2,
  BINS_PER_OCTAVE = 1 << RQ_HISTOGRAM_OCTAVE_BITS,
  DROPPED_BITS = 23 - RQ_HISTOGRAM_OCTAVE_BITS,
  FIRST_MAGNITUDE = (127 - RQ_HISTOGRAM_OCTAVES / 2) << RQ_HISTOGRAM_OCTAVE_BITS,
  DIGIT_BITS = 16,
  OCTAVES_PER_ALLOCATION = 256,
  /* From this many values on, it is quicker to count them apart and then add the bins. */
  MANY_VALUES = 1024,
};

/* One digit of each count in an octave. Most counts are small, so most octaves need no second digit. */
typedef struct octave {
  uint16_t digits[BINS_PER_OCTAVE];
  struct octave *higher;
} octave;

typedef struct {
  rq_mutex mutex;
  octave *octaves[RQ_HISTOGRAM_BINS / BINS_PER_OCTAVE];
} histogram;

struct rq_histograms {
  size_t count;
  histogram *at;
  rq_mutex mutex; /* guards the rest */
  rq_region memory;
  octave *unused;
  size_t unused_count;
};

rq_status rq_histograms_create(size_t count, rq_histograms **histograms) {
  rq_histograms *new = rq_alloc(NULL, 1, sizeof *new);
  histogram *at = rq_alloc(NULL, count, sizeof *at);
  if (!new || !at) {
    rq_free(new);
    rq_free(at);
    return RQ_NO_MEMORY;
  }
  *new = (rq_histograms){.count = count, .at = at};
  rq_mutex_init(&new->mutex);
  for (size_t i = 0; i < count; i++) rq_mutex_init(&at[i].mutex);
  *histograms = new;
  return RQ_OK;
}

void rq_histograms_destroy(rq_histograms *histograms) {
  for (size_t i = 0; i < histograms->count; i++) rq_mutex_destroy(&histograms->at[i].mutex);
  rq_mutex_destroy(&histograms->mutex);
  rq_region_free(&histograms->memory);
  rq_free(histograms->at);
  rq_free(histograms);
}

size_t rq_histograms_count(const rq_histograms *histograms) { return histograms->count; }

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

static octave *new_octave(rq_histograms *all) {
  octave *new = NULL;
  rq_mutex_lock(&all->mutex);
  if (!all->unused_count) {
    all->unused = rq_region_alloc(&all->memory, OCTAVES_PER_ALLOCATION, sizeof(octave));
    all->unused_count = all->unused ? OCTAVES_PER_ALLOCATION : 0;
  }
  if (all->unused_count) new = &all->unused[--all->unused_count];
  rq_mutex_unlock(&all->mutex);
  return new;
}

/* False if memory runs out. */
static bool add_to_bin(rq_histograms *all, histogram *one, size_t bin, uint32_t carry) {
  for (octave **place = &one->octaves[bin / BINS_PER_OCTAVE]; carry; place = &(*place)->higher) {
    if (!*place) *place = new_octave(all);
    if (!*place) return false;
    uint16_t *digit = &(*place)->digits[bin % BINS_PER_OCTAVE];
    carry += *digit;
    *digit = (uint16_t)carry;
    carry >>= DIGIT_BITS;
  }
  return true;
}

static bool add_few(rq_histograms *all, histogram *one, size_t count, const float *values,
                    rq_mask_limits limits) {
  bool ok = true;
  rq_mutex_lock(&one->mutex);
  for (size_t i = 0; ok && i < count; i++)
    if (!rq_is_masked(values[i], limits)) ok = add_to_bin(all, one, bin_of(values[i]), 1);
  rq_mutex_unlock(&one->mutex);
  return ok;
}

static bool add_many(rq_histograms *all, histogram *one, size_t count, const float *values,
                     rq_mask_limits limits) {
  uint32_t counts[RQ_HISTOGRAM_BINS] = {0};
  for (size_t i = 0; i < count; i++) counts[bin_of(values[i])]++;
  for (size_t i = 0; rq_may_mask(limits) && i < count; i++)
    if (rq_is_masked(values[i], limits)) counts[bin_of(values[i])]--;
  bool ok = true;
  rq_mutex_lock(&one->mutex);
  for (size_t first = 0; ok && first < RQ_HISTOGRAM_BINS; first += BINS_PER_OCTAVE) {
    uint32_t any = 0;
    for (size_t i = 0; i < BINS_PER_OCTAVE; i++) any |= counts[first + i];
    for (size_t i = 0; any && ok && i < BINS_PER_OCTAVE; i++)
      ok = add_to_bin(all, one, first + i, counts[first + i]);
  }
  rq_mutex_unlock(&one->mutex);
  return ok;
}

rq_status rq_histograms_add(rq_histograms *histograms, size_t index, size_t count, const float *values,
                            rq_mask_limits limits) {
  histogram *one = &histograms->at[index];
  const bool ok = (count < MANY_VALUES ? add_few : add_many)(histograms, one, count, values, limits);
  return ok ? RQ_OK : RQ_NO_MEMORY;
}

void rq_histograms_read(const rq_histograms *histograms, size_t index, uint64_t counts[RQ_HISTOGRAM_BINS]) {
  memset(counts, 0, RQ_HISTOGRAM_BINS * sizeof *counts);
  for (size_t first = 0; first < RQ_HISTOGRAM_BINS; first += BINS_PER_OCTAVE) {
    const octave *digits = histograms->at[index].octaves[first / BINS_PER_OCTAVE];
    for (int shift = 0; digits; digits = digits->higher, shift += DIGIT_BITS)
      for (size_t i = 0; i < BINS_PER_OCTAVE; i++) counts[first + i] |= (uint64_t)digits->digits[i] << shift;
  }
}
