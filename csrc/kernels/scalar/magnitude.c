/* Quick surveys of the magnitudes in an array, for operators that check their data. */
#include "base/reals.h"
#include "kernels/convert.h"
#include "kernels/inline.h"

/* Compares bit patterns without a branch, so that the loop vectorizes. */
bool rq_all_below(size_t count, const float *values, float limit) {
  const uint32_t largest = rq_bits_of_float(limit) - 1;
  uint32_t borrows = 0;
  for (size_t i = 0; i < count; i++) borrows |= largest - (rq_bits_of_float(values[i]) & INT32_MAX);
  return !(borrows >> 31);
}

/* Without its sign, a negative value is greater than any other. */
RQ_INLINE rq_extremes extremes_of(rq_dtype dtype, size_t count, const void *values, int32_t zero_point) {
  rq_extremes found = {INT32_MAX, INT32_MIN, UINT32_MAX, UINT32_MAX};
  for (size_t i = 0; i < count; i++) {
    const int32_t x = (int32_t)rq_load_int(dtype, values, i) - zero_point;
    found.least = x < found.least ? x : found.least;
    found.most = x > found.most ? x : found.most;
    found.gap_above = (uint32_t)x < found.gap_above ? (uint32_t)x : found.gap_above;
    found.gap_below = ~(uint32_t)x < found.gap_below ? ~(uint32_t)x : found.gap_below;
  }
  return found;
}

rq_extremes rq_find_extremes(rq_dtype dtype, size_t count, const void *values, int32_t zero_point) {
  switch (dtype) {
    case RQ_INT8: return extremes_of(RQ_INT8, count, values, zero_point);
    case RQ_UINT8: return extremes_of(RQ_UINT8, count, values, zero_point);
    case RQ_INT16: return extremes_of(RQ_INT16, count, values, zero_point);
    default: return extremes_of(RQ_INT32, count, values, zero_point);
  }
}
