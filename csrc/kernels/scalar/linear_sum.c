/* Portable 8-bit ADD and SUB as one linear form. */
#include "kernels/linear_sum.h"

#include <assert.h>

void rq_linear_sum_scalar(const rq_linear_sum *sum, size_t count, const uint8_t *a, const uint8_t *b,
                          uint8_t *out) {
  assert(sum->shift >= 0 && sum->shift < 32);
  const rq_linear_sum local = *sum; /* which stores to `out` cannot change */
  for (size_t i = 0; i < count; i++) out[i] = rq_linear_sum_at(&local, a[i], b[i]);
}
