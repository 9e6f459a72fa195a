/* Turning the sum of a group of codes into the code of its mean or total. */
#ifndef RQ_QUANT_SUM_H
#define RQ_QUANT_SUM_H

#include "base/dtype.h"
#include "quant/rescale.h"

/* Ways from the sum S of n codes to an output code, where r is the input scale over the output scale. */
typedef enum {
  /* Rescale S - n z by r, whose mantissa a mean has divided by n, rounding down.
   * [LiteRT internal/reference/reduce.h QuantizedMeanOrSum] */
  RQ_SUM_FIXED,
  /* even(S c + b) in float32, with all constants gathered in c and b.
   * [XNNPACK operators/reduce-nd.c reshape_reduce_nd] */
  RQ_SUM_AFFINE,
  RQ_SUM_FLOAT,       /* away(S r - z r n), or for a mean away(S / n * r - z r), in float32 */
  RQ_SUM_DEQUANTIZED, /* add up real values in float32, then quantize */
  /* Means only: rescale S by r / n by RQ_ROUND_TWICE_UP in whole vectors of 16 channels and by
   * RQ_ROUND_TWICE in the rest, then subtract away(z r).
   * [LiteRT internal/optimized/integer_ops/mean.h Mean] */
  RQ_SUM_BIASED,
  /* Means whose quantization does not change: add up the codes in float32, and truncate S / n. */
  RQ_SUM_TRUNCATED,
  /* Means only: rescale S by r, then divide by n; the least code is not used. */
  RQ_SUM_THEN_DIVIDED,
} rq_sum_method;

/* Whether RQ_SUM_BIASED stays within 32 bits at this r. */
static inline bool rq_fits_biased_mean(float ratio) { return ratio < 0x1p22F; }

/* The targets overflow beyond 32 bits; there the plain product stands in. */
static inline int64_t rq_rescale_sum(int64_t sum, rq_multiplier m, rq_rounding rounding) {
  return rq_rescale(sum, m, sum == rq_wrap32(sum) ? rounding : RQ_ROUND_FLOAT64);
}

typedef struct {
  /* Given. The scales are positive, the zero points fit `dtype`, and `length` is in [1, INT32_MAX]. */
  rq_sum_method method;
  rq_rounding rounding; /* of RQ_SUM_FIXED and RQ_SUM_THEN_DIVIDED */
  rq_dtype dtype;
  bool is_mean, fuses_multiply_adds;
  int64_t length;
  size_t channels; /* the output's last extent */
  float input_scale, output_scale;
  int32_t input_zero_point, output_zero_point;

  /* Derived, each for the methods that use it. */
  rq_multiplier multiplier;
  float factor, offset;
} rq_sum_scaling;

void rq_derive_sum_scaling(rq_sum_scaling *scaling);

/* Such a method needs the codes themselves, and not their exact sum. */
static inline bool rq_adds_in_floats(rq_sum_method method) {
  return method == RQ_SUM_DEQUANTIZED || method == RQ_SUM_TRUNCATED;
}

/* For the other methods. `first` is the position in the output of codes[0]. */
void rq_scale_sums(const rq_sum_scaling *scaling, size_t first, size_t count, const int64_t *sums,
                   void *codes);

/* For those that add in floats: one group, whose codes are `stride` apart. */
int32_t rq_sum_in_floats(const rq_sum_scaling *scaling, const void *codes, size_t stride);

#endif
