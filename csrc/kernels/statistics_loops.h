/* The loops of rq_tally_fn, written for the compiler to vectorize. Each instruction set compiles its own. */
#ifndef RQ_KERNELS_STATISTICS_LOOPS_H
#define RQ_KERNELS_STATISTICS_LOOPS_H

#include "base/dtype.h"
#include "base/numbers.h"
#include "kernels/inline.h"
#include "kernels/statistics.h"

RQ_INLINE void decode_as(rq_dtype dtype, const rq_reals *values, size_t first, size_t count,
                         double *restrict reals) {
  const void *data = (const char *)values->data + first * rq_dtype_size(dtype);
  const double scale = values->scale, zero_point = values->zero_point;
  for (size_t i = 0; i < count; i++) {
    const double value = dtype == RQ_FLOAT32            ? ((const float *)data)[i]
                         : rq_dtype_in(dtype, RQ_CODES) ? (double)(int32_t)rq_load_int(dtype, data, i)
                                                        : (double)rq_load_int(dtype, data, i);
    reals[i] = scale * (value - zero_point);
  }
}

static inline void decode(const rq_reals *values, size_t first, size_t count, double *restrict reals) {
  switch (values->dtype) {
    case RQ_FLOAT32: decode_as(RQ_FLOAT32, values, first, count, reals); break;
    case RQ_INT8: decode_as(RQ_INT8, values, first, count, reals); break;
    case RQ_UINT8: decode_as(RQ_UINT8, values, first, count, reals); break;
    case RQ_INT16: decode_as(RQ_INT16, values, first, count, reals); break;
    default: decode_as(values->dtype, values, first, count, reals); break;
  }
}

static inline void add_errors(size_t count, const double *r, const double *c, double *restrict signal,
                              double *restrict noise) {
  for (size_t i = 0; i < count; i++) {
    signal[i] += r[i] * r[i];
    noise[i] += (c[i] - r[i]) * (c[i] - r[i]);
  }
}

static inline void add_offsets(size_t count, const double *r, const double *c, double *restrict counted,
                               double *restrict offset) {
  for (size_t i = 0; i < count; i++) {
    counted[i] += 1;
    offset[i] += c[i] - r[i];
  }
}

static inline void add_clipping(size_t count, const double *r, double low, double high,
                                double *restrict clipped, double *restrict noise) {
  for (size_t i = 0; i < count; i++) {
    const double raised = r[i] < low ? low : r[i], nearest = raised > high ? high : raised;
    clipped[i] += nearest != r[i] ? 1.0 : 0.0;
    noise[i] += (nearest - r[i]) * (nearest - r[i]);
  }
}

static inline void widen(size_t count, const double *values, double *restrict min, double *restrict max) {
  for (size_t i = 0; i < count; i++) {
    const double value = values[i], least = min[i], greatest = max[i];
    min[i] = value < least ? value : least;
    max[i] = value > greatest ? value : greatest;
  }
}

RQ_INLINE void tally_values(const rq_tally *tally, size_t count, const rq_reals *reference,
                            const rq_reals *candidate) {
  enum { RUN = 256 };
  double r[RUN], c[RUN];
  const size_t width = tally->width;
  for (size_t first = 0, n; first < count; first += n) {
    const size_t lane = first % width;
    n = rq_min_size(RUN, rq_min_size(width - lane, count - first));
    decode(reference, first, n, r);
    decode(candidate, first, n, c);
    double *at = tally->totals + lane;
    add_errors(n, r, c, at + RQ_SIGNAL * width, at + RQ_NOISE * width);
    if (tally->rows == RQ_ERROR_ROWS) continue;
    add_offsets(n, r, c, at + RQ_COUNT * width, at + RQ_OFFSET * width);
    add_clipping(n, r, tally->low, tally->high, at + RQ_CLIPPED * width, at + RQ_CLIP_NOISE * width);
    widen(n, r, at + RQ_REFERENCE_MIN * width, at + RQ_REFERENCE_MAX * width);
    widen(n, c, at + RQ_CANDIDATE_MIN * width, at + RQ_CANDIDATE_MAX * width);
  }
}

#endif
