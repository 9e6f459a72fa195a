/* Turning the sum of a group of codes into the code of its mean or total. */
#ifndef RQ_QUANT_SUM_H
#define RQ_QUANT_SUM_H

#include "quant/rescale.h"
#include "quant/targets/reduce.h"

/* RQ_ROUND_TWICE. The targets overflow beyond 32 bits; there the plain product stands in. */
static inline int64_t rq_rescale_sum(int64_t sum, rq_multiplier m) {
  return sum == rq_wrap32(sum) ? rq_rescale_double((int32_t)sum, m) : rq_rescale(sum, m, RQ_ROUND_FLOAT64);
}

typedef struct {
  /* Given. The scales are positive, the zero points fit `dtype`, and `length` is in [1, INT32_MAX]. */
  rq_sum_method method;
  rq_dtype dtype;
  bool is_mean;
  int64_t length;
  float input_scale, output_scale;
  int32_t input_zero_point, output_zero_point;

  /* Derived, each for the methods that use it. */
  rq_multiplier multiplier;
  float factor, offset;
} rq_sum_scaling;

void rq_derive_sum_scaling(rq_sum_scaling *scaling);

/* For every method but RQ_SUM_DEQUANTIZED, which needs the codes themselves. */
void rq_scale_sums(const rq_sum_scaling *scaling, size_t count, const int64_t *sums, void *codes);

/* RQ_SUM_DEQUANTIZED of one group, whose codes are `stride` apart. */
int32_t rq_sum_dequantized(const rq_sum_scaling *scaling, const void *codes, size_t stride);

#endif
