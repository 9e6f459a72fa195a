/* The sums behind SQNR and the other measures of how far one tensor is from another, kept as running
 * totals. All arithmetic is in float64.
 *
 * Value i of a tensor adds to lane i % width. With a width that is a multiple of the last axis, every lane
 * sees one channel and no loop needs a horizontal sum. */
#ifndef RQ_KERNELS_STATISTICS_H
#define RQ_KERNELS_STATISTICS_H

#include "base/cpu.h"

/* Float32 values, or integers or bools that stand for scale * (value - zero_point). */
typedef struct {
  rq_dtype dtype;
  const void *data;
  double scale, zero_point;
} rq_reals;

/* The rows of a table of totals, for reference values r and candidate values c. */
enum {
  RQ_SIGNAL, /* sum of r^2 */
  RQ_NOISE,  /* sum of (c - r)^2 */
  RQ_ERROR_ROWS,
  RQ_COUNT = RQ_ERROR_ROWS,
  RQ_OFFSET,     /* sum of c - r */
  RQ_CLIPPED,    /* how many r lie outside [low, high] */
  RQ_CLIP_NOISE, /* sum of their squared distances from it */
  RQ_REFERENCE_MIN,
  RQ_REFERENCE_MAX,
  RQ_CANDIDATE_MIN,
  RQ_CANDIDATE_MAX,
  RQ_ALL_ROWS
};

typedef struct {
  size_t rows;  /* RQ_ERROR_ROWS or RQ_ALL_ROWS */
  size_t width; /* at least 1; a multiple of 4 is fastest */
  double *totals;
  double low, high;
} rq_tally;

/* Adds `count` pairs of values. NaN spoils signal, noise and offset, and nothing else. Every version gives
 * the same bits. */
typedef void rq_tally_fn(const rq_tally *tally, size_t count, const rq_reals *reference,
                         const rq_reals *candidate);
rq_tally_fn rq_tally_scalar, rq_tally_avx2;
rq_tally_fn *rq_choose_tally(rq_cpu cpu);

/* Writes the real values of [first, first + count). */
void rq_decode(const rq_reals *values, size_t first, size_t count, double *reals);

/* Sets seen[i % channels][codes[i]]. */
void rq_mark_codes(size_t count, const uint8_t *codes, size_t channels, bool (*seen)[256]);

#endif
