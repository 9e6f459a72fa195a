/* Requantization: turns a real factor into a fixed-point multiplier, and applies it in each rounding mode. */
#include "quant/rescale.h"

#include <math.h>

double rq_scale_ratio(float a, float b, float c, rq_recipe recipe) {
  switch (recipe) {
    case RQ_RECIPE_FLOAT64: return (double)a * b / c;
    case RQ_RECIPE_FLOAT32_PRODUCT: return (double)(a * b) / c;
    default: return a * b / c;
  }
}

rq_multiplier rq_make_multiplier(double real) {
  int exponent = 0;
  int64_t mantissa = isfinite(real) ? llround(ldexp(frexp(real, &exponent), 31)) : 0;
  if (mantissa == (int64_t)1 << 31) {
    mantissa /= 2;
    exponent++;
  }
  if (exponent < -31) return (rq_multiplier){.real = real};
  return (rq_multiplier){(int32_t)mantissa, exponent, real};
}

/* The low 32 bits of x * factor / 2^shift, ties up. */
static int32_t multiply_and_shift(int64_t x, int32_t factor, int shift) {
  const uint64_t product = (uint64_t)x * (uint64_t)factor;
  if (shift <= 0) return rq_wrapping_shift((int32_t)product, -shift);
  return rq_wrap32((int64_t)(product + ((uint64_t)1 << (shift - 1))) >> shift);
}

rq_multiplier rq_narrow_multiplier(rq_multiplier m) {
  const int32_t mantissa = (int32_t)((m.mantissa + 32768LL) >> 16), carry = mantissa > INT16_MAX;
  return (rq_multiplier){mantissa >> carry, m.exponent + carry, m.real};
}

static int32_t rescale_narrow(int32_t x, rq_multiplier m) {
  const int64_t shifted =
      m.exponent < 0 ? multiply_and_shift(x, 1, -m.exponent) : x * ((int64_t)1 << rq_min(m.exponent, 16));
  return multiply_and_shift(rq_clamp(shifted, INT16_MIN, INT16_MAX), m.mantissa, 15);
}

static int32_t rescale_once_shifted(int32_t x, rq_multiplier m, bool saturates) {
  if (m.exponent < 0) return multiply_and_shift(x, m.mantissa, 31 - m.exponent);
  const int64_t shifted = x * ((int64_t)1 << rq_min(m.exponent + 1, 32));
  return multiply_and_shift(saturates ? rq_saturate32((double)shifted) : rq_wrap32(shifted), m.mantissa, 32);
}

int32_t rq_rescale(int64_t x, rq_multiplier m, rq_rounding rounding) {
  const int32_t low = rq_wrap32(x);
  switch (rounding) {
    case RQ_ROUND_TWICE: return rq_rescale_twice(low, m);
    case RQ_ROUND_TWICE_UP:
      if (m.exponent >= 0) return rq_high_multiply(rq_wrapping_shift(low, m.exponent), m.mantissa);
      return multiply_and_shift(rq_high_multiply(low, m.mantissa), 1, -m.exponent);
    case RQ_ROUND_LATE: return multiply_and_shift(rq_high_multiply(low, m.mantissa), 1, -m.exponent);
    case RQ_ROUND_NARROW: return rescale_narrow(low, rq_narrow_multiplier(m));
    case RQ_ROUND_ONCE_SHIFTED:
    case RQ_ROUND_ONCE_SATURATED: return rescale_once_shifted(low, m, rounding == RQ_ROUND_ONCE_SATURATED);
    case RQ_ROUND_ONCE: return multiply_and_shift(low, m.mantissa, 31 - m.exponent);
    case RQ_ROUND_WIDE: /* past a factor of 2^15 the shift is negative, and processors take it modulo 64 */
      return multiply_and_shift(x, (int32_t)rq_min((m.mantissa + 32768LL) >> 16, INT16_MAX),
                                (15 - m.exponent) & 63);
    case RQ_ROUND_FLOAT32: return rq_saturate32(rintf((float)low * (float)m.real));
    default: return rq_saturate32(round((double)x * m.real));
  }
}
