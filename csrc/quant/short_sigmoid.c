/* The methods of quant/fixed_point.h again, with every value and constant held to 16 bits. */
#include "base/numbers.h"
#include "quant/rescale.h"
#include "quant/sigmoid.h"

enum { ONE_IN_Q2 = 1 << 13 };

static int32_t saturate(int32_t x) { return rq_clamp(x, INT16_MIN, INT16_MAX); }
static int32_t times(int32_t a, int32_t b) { return saturate((a * b + (1 << 14)) >> 15); }

/* exp(-1/8) and exp(-2^k) for k from -2 up, in Q0. */
enum { EXP_MINUS_EIGHTH = 28918, ONE_THIRD = 10923 };
static const int32_t EXP_MINUS_POWERS[] = {25520, 19875, 12055, 4435, 600, 11, 0};

/* A Taylor series about -1/8, for x in [-1/4, 0) in Q0. */
static int32_t exp_near_zero(int32_t x) {
  const int32_t d = x + (1 << 12), square = times(d, d);
  const int32_t higher = times(rq_rounding_shift(times(square, square), 2) + times(square, d), ONE_THIRD);
  return saturate(EXP_MINUS_EIGHTH + times(EXP_MINUS_EIGHTH, d + rq_rounding_shift(higher + square, 1)));
}

/* exp(-distance) in Q0, for a positive distance. */
static int32_t exp_of_minus(int32_t distance, int integer_bits) {
  const int quarter_bits = 13 - integer_bits;
  const int32_t quarters = (distance - 1) >> quarter_bits;
  int32_t result = exp_near_zero(((quarters << quarter_bits) - distance) * (1 << integer_bits));
  for (int bit = 0; quarters >> bit; bit++)
    if (quarters >> bit & 1) result = times(result, EXP_MINUS_POWERS[bit]);
  return result;
}

/* 2 / (1 + x) in Q2, by three Newton steps from 48/17 - 32/17 * (1 + x) / 2. */
static int32_t two_over_one_plus(int32_t x) {
  const int32_t half_sum = (x + 32768) >> 1;
  int32_t estimate = 23130 + times(half_sum, -15420);
  for (int step = 0; step < 3; step++) estimate += 4 * times(estimate, ONE_IN_Q2 - times(half_sum, estimate));
  return estimate;
}

int16_t rq_short_logistic(int16_t x, int integer_bits) {
  if (x == 0) return 1 << 14;
  const int32_t above_half = saturate(2 * two_over_one_plus(exp_of_minus(x < 0 ? -x : x, integer_bits)));
  return (int16_t)(x > 0 ? above_half : INT16_MAX - above_half);
}

int16_t rq_short_tanh(int16_t x, int integer_bits) {
  if (x == 0) return 0;
  const int32_t one_more = two_over_one_plus(exp_of_minus(x < 0 ? -x : x, integer_bits + 1));
  const int32_t magnitude = saturate(4 * (one_more - ONE_IN_Q2));
  return (int16_t)(x > 0 ? magnitude : -magnitude);
}
