/* Checks the running totals of error statistics. */
#include "kernels/statistics.h"

#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "checker.h"

static rq_reals random_reals(size_t count) {
  static const rq_dtype types[] = {RQ_FLOAT32, RQ_INT8, RQ_UINT8, RQ_INT16, RQ_INT32};
  const rq_dtype dtype = types[check_int(0, RQ_COUNT_OF(types) - 1)];
  if (dtype == RQ_FLOAT32) return (rq_reals){dtype, check_values(dtype, count), 1, 0};
  const double zero_point = (double)check_int(rq_dtype_min(dtype), rq_dtype_max(dtype));
  return (rq_reals){dtype, check_values(dtype, count), check_real(0.1, 2) / rq_dtype_max(dtype), zero_point};
}

static double real_at(const rq_reals *values, size_t i) {
  if (values->dtype == RQ_FLOAT32) return ((const float *)values->data)[i];
  return values->scale * ((double)rq_load_int(values->dtype, values->data, i) - values->zero_point);
}

static void add_one(const rq_tally *tally, double *lane, double r, double c) {
  const size_t width = tally->width;
  lane[RQ_SIGNAL * width] += r * r;
  lane[RQ_NOISE * width] += (c - r) * (c - r);
  if (tally->rows == RQ_ERROR_ROWS) return;
  const double excess = fmax(0, fmax(tally->low - r, r - tally->high));
  lane[RQ_COUNT * width] += 1;
  lane[RQ_OFFSET * width] += c - r;
  lane[RQ_CLIPPED * width] += excess > 0;
  lane[RQ_CLIP_NOISE * width] += excess * excess;
  lane[RQ_REFERENCE_MIN * width] = fmin(lane[RQ_REFERENCE_MIN * width], r);
  lane[RQ_REFERENCE_MAX * width] = fmax(lane[RQ_REFERENCE_MAX * width], r);
  lane[RQ_CANDIDATE_MIN * width] = fmin(lane[RQ_CANDIDATE_MIN * width], c);
  lane[RQ_CANDIDATE_MAX * width] = fmax(lane[RQ_CANDIDATE_MAX * width], c);
}

CHECK(statistics) {
  const size_t count = check_size(2000), width = check_size(150) * (check_one_in(4) ? 1 : 4);
  const size_t rows = check_one_in(4) ? RQ_ERROR_ROWS : RQ_ALL_ROWS, bytes = rows * width * sizeof(double);
  const rq_reals reference = random_reals(count), candidate = random_reals(count);
  const rq_tally tally = {rows, width, check_buffer(bytes), check_real(-1, 0), check_real(0, 1)};
  check_describe("%zu %s against %s, in %zu rows of %zu", count, rq_dtype_name(candidate.dtype),
                 rq_dtype_name(reference.dtype), rows, width);

  double *expected = check_buffer(bytes);
  for (size_t i = 0; i < rows * width; i++) expected[i] = (double)check_int(-8, 8) / 8;
  memcpy(tally.totals, expected, bytes);
  TIME_REFERENCE(for (size_t i = 0; i < count; i++)
                     add_one(&tally, expected + i % width, real_at(&reference, i), real_at(&candidate, i)));
  TIME_KERNEL(rq_choose_tally(cpu)(&tally, count, &reference, &candidate));
  return check_equal(RQ_INT64, expected, tally.totals, rows * width); /* the same bits */
}
