/* The portable running totals of error statistics.
 *
 * Short loops over a run of lanes, for the compiler to vectorize. */
#include "kernels/statistics.h"

#include <assert.h>

#include "base/dtype.h"
#include "base/numbers.h"
#include "kernels/inline.h"

RQ_INLINE void decode_as(rq_dtype dtype, const rq_reals *values, size_t first, size_t count,
                         double *restrict reals) {
  const void *data = (const char *)values->data + first * rq_dtype_size(dtype);
  const double scale = values->scale, zero_point = values->zero_point;
  for (size_t i = 0; i < count; i++) {
    if (dtype == RQ_FLOAT32)
      reals[i] = ((const float *)data)[i];
    else if (rq_dtype_in(dtype, RQ_CODES)) /* vectors convert 32-bit integers, but not 64-bit ones */
      reals[i] = scale * ((int32_t)rq_load_int(dtype, data, i) - zero_point);
    else
      reals[i] = scale * ((double)rq_load_int(dtype, data, i) - zero_point);
  }
}

void rq_decode(const rq_reals *values, size_t first, size_t count, double *restrict reals) {
  switch (values->dtype) {
    case RQ_FLOAT32: decode_as(RQ_FLOAT32, values, first, count, reals); break;
    case RQ_INT8: decode_as(RQ_INT8, values, first, count, reals); break;
    case RQ_UINT8: decode_as(RQ_UINT8, values, first, count, reals); break;
    case RQ_INT16: decode_as(RQ_INT16, values, first, count, reals); break;
    default: decode_as(values->dtype, values, first, count, reals); break;
  }
}

static void add_errors(size_t count, const double *r, const double *c, double *restrict signal,
                       double *restrict noise) {
  for (size_t i = 0; i < count; i++) {
    signal[i] += r[i] * r[i];
    noise[i] += (c[i] - r[i]) * (c[i] - r[i]);
  }
}

static void add_offsets(size_t count, const double *r, const double *c, double *restrict counted,
                        double *restrict offset) {
  for (size_t i = 0; i < count; i++) {
    counted[i] += 1;
    offset[i] += c[i] - r[i];
  }
}

static void add_clipping(size_t count, const double *r, double low, double high, double *restrict clipped,
                         double *restrict noise) {
  for (size_t i = 0; i < count; i++) {
    const double raised = r[i] < low ? low : r[i], nearest = raised > high ? high : raised;
    const double excess = nearest - r[i], squared = excess * excess;
    clipped[i] += squared > 0 ? 1.0 : 0.0;
    noise[i] += squared > 0 ? squared : 0.0; /* not NaN */
  }
}

static void widen(size_t count, const double *values, double *restrict min, double *restrict max) {
  for (size_t i = 0; i < count; i++) {
    const double value = values[i], least = min[i], greatest = max[i];
    min[i] = value < least ? value : least;
    max[i] = value > greatest ? value : greatest;
  }
}

void rq_tally_scalar(const rq_tally *tally, size_t count, const rq_reals *reference,
                     const rq_reals *candidate) {
  assert(tally->width >= 1 && (tally->rows == RQ_ERROR_ROWS || tally->rows == RQ_ALL_ROWS));
  enum { RUN = 256 };
  double r[RUN], c[RUN];
  const size_t width = tally->width;
  for (size_t first = 0, n; first < count; first += n) {
    const size_t lane = first % width;
    n = rq_min_size(RUN, rq_min_size(width - lane, count - first));
    rq_decode(reference, first, n, r);
    rq_decode(candidate, first, n, c);
    double *at = tally->totals + lane;
    add_errors(n, r, c, at + RQ_SIGNAL * width, at + RQ_NOISE * width);
    if (tally->rows == RQ_ERROR_ROWS) continue;
    add_offsets(n, r, c, at + RQ_COUNT * width, at + RQ_OFFSET * width);
    add_clipping(n, r, tally->low, tally->high, at + RQ_CLIPPED * width, at + RQ_CLIP_NOISE * width);
    widen(n, r, at + RQ_REFERENCE_MIN * width, at + RQ_REFERENCE_MAX * width);
    widen(n, c, at + RQ_CANDIDATE_MIN * width, at + RQ_CANDIDATE_MAX * width);
  }
}

void rq_mark_codes(size_t count, const uint8_t *codes, size_t channels, bool (*restrict seen)[256]) {
  for (size_t first = 0; first < count; first += channels) {
    const size_t n = rq_min_size(channels, count - first);
#pragma GCC unroll 8
    for (size_t channel = 0; channel < n; channel++) seen[channel][codes[first + channel]] = true;
  }
}
