/* Tests that floats are all below a limit in magnitude. */
#include "base/reals.h"
#include "kernels/convert.h"

/* Compares bit patterns without a branch, so that the loop vectorizes. */
bool rq_all_below(size_t count, const float *values, float limit) {
  const uint32_t largest = rq_bits_of_float(limit) - 1;
  uint32_t borrows = 0;
  for (size_t i = 0; i < count; i++) borrows |= largest - (rq_bits_of_float(values[i]) & INT32_MAX);
  return !(borrows >> 31);
}
