/* The rq_pool_divide_fn of kernels/pooling.h, for each instruction set to compile. */
#ifndef RQ_KERNELS_LOOPS_MEANS_H
#define RQ_KERNELS_LOOPS_MEANS_H

#include <assert.h>
#include <math.h>

#include "base/dtype.h"
#include "kernels/inline.h"

/* The extra half in `nudge` keeps every quotient 1 / (2 divisor) away from a whole number, which is far more
 * than the error of a double. */
RQ_INLINE void divide_codes(rq_dtype dtype, size_t count, const int32_t *sums, int32_t divisor, int32_t min,
                            int32_t max, void *out) {
  const int32_t half = divisor / 2;
  const double reciprocal = 1.0 / divisor, nudge = half + 0.5;
  for (size_t i = 0; i < count; i++) {
    const int32_t mean = (int32_t)((sums[i] + copysign(nudge, sums[i])) * reciprocal);
    rq_store_int(dtype, out, i, mean < min ? min : mean > max ? max : mean);
  }
}

RQ_INLINE void divide_sums(rq_dtype dtype, size_t count, const void *sums, int32_t divisor, float min,
                           float max, void *out) {
  assert(divisor >= 1);
  if (dtype == RQ_FLOAT32) {
    for (size_t i = 0; i < count; i++) {
      const float mean = ((const float *)sums)[i] / (float)divisor, raised = mean < min ? min : mean;
      ((float *)out)[i] = raised > max ? max : raised;
    }
  } else if (dtype == RQ_INT16) {
    divide_codes(RQ_INT16, count, sums, divisor, (int32_t)min, (int32_t)max, out);
  } else {
    divide_codes(RQ_INT8, count, sums, divisor, (int32_t)min, (int32_t)max, out);
  }
}

#endif
