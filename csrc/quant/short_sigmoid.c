/* LOGISTIC and TANH by the methods of quant/fixed_point.h, with every value and constant held to 16 bits.
 * [LiteRT internal/optimized/optimized_ops.h Logistic]
 * [LiteRT internal/optimized/optimized_ops.h Tanh] */
#include "base/status.h"
#include "quant/rescale.h"
#include "quant/sigmoid.h"

/* A constant in (-1, 1) in 32768ths, to nearest. Folded by the compiler. */
#define Q15(real) ((int32_t)((real)*32768.0 + ((real) < 0 ? -0.5 : 0.5)))

enum { ONE_IN_Q2 = 1 << 13 };

static int32_t multiply(int32_t a, int32_t b) { return (a * b + (1 << 14)) >> 15; }
static int32_t saturate(int32_t x) { return rq_clamp(x, INT16_MIN, INT16_MAX); }

/* exp(-distance), as the Taylor series about -1/8 times a factor for each bit of the whole quarters. */
static int32_t decay(int32_t distance, int integer_bits) {
  /* exp(-1/4), exp(-1/2), ... exp(-8); the next rounds to 0. */
  static const int32_t factors[] = {Q15(0.778800783), Q15(0.606530660), Q15(0.367879441),
                                    Q15(0.135335283), Q15(0.018315639), Q15(0.000335463)};
  const int fraction_bits = 13 - integer_bits;
  const int32_t quarters = (distance - 1) >> fraction_bits;
  if (quarters >> RQ_COUNT_OF(factors)) return 0;
  const int32_t d = Q15(0.125) - ((distance - (quarters << fraction_bits)) << integer_bits);
  const int32_t d2 = multiply(d, d), d3 = multiply(d2, d), d4 = multiply(d2, d2);
  const int32_t beyond_square = multiply(rq_rounding_shift(d4, 2) + d3, Q15(1.0 / 3));
  const int32_t at_centre = Q15(0.882496903);
  int32_t result = saturate(at_centre + multiply(at_centre, d + rq_rounding_shift(beyond_square + d2, 1)));
  for (size_t bit = 0; bit < RQ_COUNT_OF(factors); bit++)
    if (quarters >> bit & 1) result = multiply(result, factors[bit]);
  return result;
}

/* 2 / (1 + x) with two integer bits, by three Newton iterations. */
static int32_t two_over_one_plus(int32_t x) {
  const int32_t d = (x + (1 << 15)) >> 1;
  int32_t estimate = Q15(12.0 / 17) + multiply(d, Q15(-8.0 / 17));
  for (int iteration = 0; iteration < 3; iteration++)
    estimate += 4 * multiply(estimate, ONE_IN_Q2 - multiply(d, estimate));
  return estimate;
}

int16_t rq_short_logistic(int16_t x, int integer_bits) {
  if (x == 0) return 1 << 14;
  const int32_t above_half = saturate(2 * two_over_one_plus(decay(x < 0 ? -x : x, integer_bits)));
  return (int16_t)(x > 0 ? above_half : INT16_MAX - above_half);
}

int16_t rq_short_tanh(int16_t x, int integer_bits) {
  if (x == 0) return 0;
  const int32_t size = saturate(4 * (two_over_one_plus(decay(x < 0 ? -x : x, integer_bits + 1)) - ONE_IN_Q2));
  return (int16_t)(x > 0 ? size : -size);
}
