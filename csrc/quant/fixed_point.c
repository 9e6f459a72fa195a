/* exp, reciprocal, log and inverse square root in 32-bit fixed point, by polynomials and Newton's method. */
#include "quant/fixed_point.h"

#include <assert.h>

#include "base/status.h"

/* A constant in (-1, 1) as Q0, to nearest. Folded by the compiler. */
#define Q0(real) ((int32_t)((real)*2147483648.0 + ((real) < 0 ? -0.5 : 0.5)))

static const int32_t SQRT_HALF = Q0(0.70710678118654752);

/* The Taylor series of exp about -1/8, to the fourth power. Q0 in and out, for x in [-1/4, 0). */
static int32_t exp_of_fraction(int32_t x) {
  const int32_t at_centre = Q0(0.88249690258459540), d = x + Q0(0.125);
  const int32_t d2 = rq_high_multiply(d, d), d3 = rq_high_multiply(d2, d), d4 = rq_high_multiply(d2, d2);
  const int32_t beyond_square = rq_high_multiply(rq_rounding_shift(d4, 2) + d3, Q0(1.0 / 3));
  return at_centre + rq_high_multiply(at_centre, d + rq_rounding_shift(beyond_square + d2, 1));
}

int32_t rq_fixed_exp(int32_t x, int integer_bits) {
  assert(integer_bits >= 0 && integer_bits <= 12);
  /* exp(-1/4), exp(-1/2), ... exp(-16) */
  static const int32_t factors[] = {Q0(0.77880078307140487), Q0(0.60653065971263342), Q0(0.36787944117144232),
                                    Q0(0.13533528323661269), Q0(0.01831563888873418), Q0(0.00033546262790251),
                                    Q0(0.00000011253517472)};
  if (x == 0) return INT32_MAX;
  const int32_t quarter = 1 << (29 - integer_bits), fraction = (x & (quarter - 1)) - quarter;
  const int64_t quarters = ((int64_t)fraction - x) / quarter;
  if (quarters >> RQ_COUNT_OF(factors)) return 0;
  int32_t result = exp_of_fraction(rq_saturating_shift(fraction, integer_bits));
  for (size_t bit = 0; bit < RQ_COUNT_OF(factors); bit++)
    if (quarters >> bit & 1) result = rq_high_multiply(result, factors[bit]);
  return result;
}

static const int32_t ONE_IN_Q2 = 1 << 29;

int32_t rq_fixed_one_minus_over_one_plus(int32_t x) {
  return rq_saturating_shift(rq_fixed_two_over_one_plus(x) - ONE_IN_Q2, 2);
}

/* log(r * 2^(1/4)) in Q6 for r in Q0 between 2^(-1/2) and 1, as a ratio of polynomials about 2^(-1/4). */
static int32_t log_near_centre(int32_t r) {
  const int32_t centre = Q0(0.84089641525371454);
  const int32_t mean = (int32_t)(((int64_t)r + centre + 1) / 2), d = 2 * (r - centre);
  const int32_t d2 = rq_high_multiply(d, d);
  const int32_t numerator = rq_high_multiply(d, r) + rq_high_multiply(rq_high_multiply(d, d2), 117049297);
  const int32_t series = 1057819769 + d + rq_high_multiply(d2, 127690142);
  const int32_t denominator_less_one = rq_high_multiply(mean, series) + rq_high_multiply(d, 638450708);
  return rq_high_multiply(rq_rounding_shift(numerator, 6), rq_fixed_one_over_one_plus(denominator_less_one));
}

/* Splits x into r times a power of sqrt(2). Two candidates for r lie half an octave apart; the one that left
 * the range has saturated, so the smaller is right. */
int32_t rq_fixed_log(int32_t x) {
  const int odd_shift = rq_leading_zeros((uint32_t)x) - 1;
  const int even_shift = rq_leading_zeros((uint32_t)rq_high_multiply(x, SQRT_HALF)) - 1;
  const int32_t odd = rq_saturating_shift(rq_high_multiply(rq_saturating_shift(x, odd_shift), SQRT_HALF), 1);
  const int32_t r = (int32_t)rq_min(odd, rq_saturating_shift(x, even_shift));
  const int32_t quarter_octaves = (int32_t)rq_max(45 - 4 * odd_shift, 47 - 4 * even_shift);
  const int32_t whole = rq_high_multiply(quarter_octaves * (1 << 23), Q0(0.69314718055994531));
  return rq_saturating_shift(whole + log_near_centre(r), 1);
}

/* Scales x by a power of 4 into [2^27, 2^29), then takes five Newton iterations in Q3 from 1. */
rq_multiplier rq_inverse_sqrt_multiplier(int32_t x) {
  if (x < 2) return (rq_multiplier){.mantissa = INT32_MAX};
  const int pairs = (rq_leading_zeros((uint32_t)x) - 1) / 2 - 1;
  const int32_t scaled = pairs < 0 ? x >> 2 : x << 2 * pairs, half = rq_rounding_shift(scaled >> 1, 1);
  int32_t estimate = 1 << 28;
  for (int iteration = 0; iteration < 5; iteration++) {
    const int32_t cube = rq_high_multiply(rq_high_multiply(estimate, estimate), estimate);
    const int32_t excess = rq_high_multiply(half, rq_saturating_shift(cube, 6));
    estimate = rq_saturating_shift(rq_high_multiply(estimate, 3 << 27) - excess, 3);
  }
  const int32_t mantissa = rq_high_multiply(estimate, SQRT_HALF), exponent = pairs - 11;
  if (exponent > 0) return (rq_multiplier){.mantissa = rq_wrapping_shift(mantissa, exponent)};
  return (rq_multiplier){.mantissa = mantissa, .exponent = exponent};
}
