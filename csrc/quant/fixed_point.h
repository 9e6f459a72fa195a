/* Transcendental functions in 32-bit fixed point, with the roundings of the targets' integer kernels.
 * Qn means n integer bits: a raw value r stands for r / 2^(31 - n). In Q0, INT32_MAX stands in for 1. */
#ifndef RQ_QUANT_FIXED_POINT_H
#define RQ_QUANT_FIXED_POINT_H

#include <assert.h>

#include "quant/rescale.h"

/* x * 2^shift, saturating, for shift in [0, 31].
 * [gemmlowp fixedpoint.h SaturatingRoundingMultiplyByPOT] */
static inline int32_t rq_saturating_shift(int32_t x, int shift) {
  assert(shift >= 0 && shift <= 31);
  return rq_clamp(x * ((int64_t)1 << shift), INT32_MIN, INT32_MAX);
}

/* rq_high_multiply, for factors that are not both INT32_MIN. */
static inline int32_t rq_wrapping_high_multiply(int32_t a, int32_t b) {
  return (int32_t)(uint32_t)((uint64_t)((int64_t)a * b + (1 << 30)) >> 31);
}

/* x / divisor, ties away from zero, for a positive divisor. */
static inline int64_t rq_rounding_divide(int64_t x, int64_t divisor) {
  assert(divisor > 0);
  return (x < 0 ? x - divisor / 2 : x + divisor / 2) / divisor;
}

/* 32 for 0. */
static inline int rq_leading_zeros(uint32_t x) { return x ? __builtin_clz(x) : 32; }

/* exp(x) in Q0, for x <= 0 with `integer_bits` in [0, 12].
 * [gemmlowp fixedpoint.h exp_on_negative_values] */
int32_t rq_fixed_exp(int32_t x, int integer_bits);

/* 2 / (1 + x) in Q2: three Newton iterations from the best straight line, 48/17 - 32/17 d, where
 * d = (1 + x) / 2. The error starts within 1/17, so nothing saturates, and loops over this vectorize. */
static inline int32_t rq_fixed_two_over_one_plus(int32_t x) {
  const int32_t d = (x >> 1) + (1 << 30), one = 1 << 29, intercept = 1515870810, slope = -1010580540;
  int32_t estimate = intercept + rq_wrapping_high_multiply(d, slope);
  for (int iteration = 0; iteration < 3; iteration++)
    estimate += 4 * rq_wrapping_high_multiply(estimate, one - rq_wrapping_high_multiply(d, estimate));
  return estimate;
}

/* 1 / (1 + x) and (1 - x) / (1 + x), all in Q0, for x >= 0. With x = exp(-v) the first is logistic(v), and
 * the second tanh(v / 2).
 * [gemmlowp fixedpoint.h one_over_one_plus_x_for_x_in_0_1]
 * [gemmlowp fixedpoint.h one_minus_x_over_one_plus_x_for_x_in_0_1] */
static inline int32_t rq_fixed_one_over_one_plus(int32_t x) {
  const uint32_t doubled = 2 * (uint32_t)rq_fixed_two_over_one_plus(x);
  return (int32_t)(doubled < INT32_MAX ? doubled : INT32_MAX);
}
int32_t rq_fixed_one_minus_over_one_plus(int32_t x);

/* The natural logarithm in Q5, for x >= 1 in Q12.
 * [LiteRT internal/common.h log_x_for_x_greater_than_or_equal_to_1] */
int32_t rq_fixed_log(int32_t x);

/* 1 / sqrt(x), for rq_rescale_twice; the exponent is never positive. Any x below 2 counts as 1.
 * [LiteRT internal/common.h GetInvSqrtQuantizedMultiplierExp] */
rq_multiplier rq_inverse_sqrt_multiplier(int32_t x);

#endif
