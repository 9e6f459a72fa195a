/* The vector forms of kernels/float_math.h. The polynomials are minimax fits, unless called a series. */
#ifndef RQ_KERNELS_LOOPS_FLOAT_MATH_H
#define RQ_KERNELS_LOOPS_FLOAT_MATH_H

#include "kernels/float_math.h"
#include "kernels/loops/select.h"

/* Adding this rounds a small float to a whole number, which the sum's low bits then hold. */
static const float ROUNDER = 0x1.8p23F;

RQ_INLINE float multiply_add(float a, float b, float c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

/* Coefficients from the highest power down. */
RQ_INLINE float polynomial(float x, const float *coefficients, int degree) {
  float sum = coefficients[0];
  for (int i = 1; i <= degree; i++) sum = multiply_add(sum, x, coefficients[i]);
  return sum;
}

/* The same, with the even and odd powers summed apart: two short chains keep a processor busier than one. */
RQ_INLINE float long_polynomial(float x, const float *coefficients, int degree) {
  float sums[] = {coefficients[0], coefficients[1]};
  for (int i = 2; i <= degree; i++) sums[i % 2] = multiply_add(sums[i % 2], x * x, coefficients[i]);
  return multiply_add(sums[1 - degree % 2], x, sums[degree % 2]);
}

/* 2^n, given n + ROUNDER for n in [-127, 128]. The two ends give 0 and infinity. */
RQ_INLINE float power_of_two(float biased) {
  return rq_float_of_bits((rq_bits_of_float(biased) + 127) << 23);
}

/* 2^x for x in [-126, 127]. */
RQ_INLINE float exp2_in_range(float x) {
  static const float fit[] = {0.00132647273F, 0.00967151299F, 0.0555073358F, 0.240222424F, 0.693147004F, 1};
  const float biased = x + ROUNDER;
  return power_of_two(biased) * long_polynomial(x - (biased - ROUNDER), fit, 5);
}

/* exp(x) = 2^n * (1 + rest), with n + ROUNDER in `biased`. */
typedef struct {
  float biased, rest;
} exp_parts;

RQ_INLINE exp_parts split_exp(float x) {
  static const float fit[] = {0.00139465544F, 0.00836664438F, 0.0416662805F, 0.16666542F, 0.5F};
  const float log2_e = 1.44269504F, ln2_high = 0.693359375F, ln2_low = -2.12194440e-4F;
  const float biased = multiply_add(x, log2_e, ROUNDER), n = biased - ROUNDER;
  const float r = multiply_add(n, -ln2_low, multiply_add(n, -ln2_high, x));
  return (exp_parts){biased, multiply_add(r * r, long_polynomial(r, fit, 4), r)};
}

/* Moves a factor of 2 from the power to the other factor, since n may be 128 while the result is finite. */
RQ_INLINE float fast_exp(float x) {
  const exp_parts parts = split_exp(at_most(at_least(x, -87.3F), 89));
  return power_of_two(parts.biased - 1) * multiply_add(parts.rest, 2, 2);
}

RQ_INLINE float fast_elu(float x) {
  const exp_parts parts = split_exp(-magnitude_up_to(x, 20));
  const float power = power_of_two(parts.biased);
  return select_float(x < 0, multiply_add(power, parts.rest, power - 1), x);
}

RQ_INLINE float fast_logistic(float x) {
  const exp_parts parts = split_exp(-at_most(fabsf(x), 88));
  const float power = power_of_two(parts.biased), small = multiply_add(power, parts.rest, power);
  return select_float(x < 0, small, 1) / (1 + small);
}

/* The fit is of tanh(x) / x. Beyond its range the fit is held constant, so that the product passes 1. */
RQ_INLINE float fast_tanh(float x) {
  static const float above[] = {1.34195632e-8F, 2.06610821e-5F, 0.00349898543F, 0.133839712F, 1};
  static const float below[] = {7.80462528e-7F, 3.29102069e-4F, 0.0258901659F, 0.467172921F, 1};
  const float distance = magnitude_up_to(x, 9), square = distance * distance;
  return copysignf(at_most(fabsf(x) * polynomial(square, above, 4) / polynomial(square, below, 4), 1), x);
}

/* max(x, 0) - |x| * Q(|x|), where Q is the normal distribution's tail and the fit is of its logarithm. */
RQ_INLINE float fast_gelu(float x) {
  static const float fit[] = {2.92984951e-5F, -7.22975645e-4F, 0.00789981056F, -0.053108003F,
                              -0.459001094F,  -1.15113032F,    -0.999999523F};
  const float distance = magnitude_up_to(x, 13), rectified = multiply_add(x, 0.5F, 0.5F * fabsf(x));
  return multiply_add(-distance, exp2_in_range(long_polynomial(distance, fit, 6)), rectified);
}

/* With x = 2^n * m and m within a factor of sqrt(2) of 1, log(m) is the series of 2 atanh((m - 1) / (m + 1)).
 */
RQ_INLINE float fast_log(float x) {
  static const float series[] = {2.0F / 7, 2.0F / 5, 2.0F / 3, 2};
  const bool is_subnormal = x < 0x1p-126F;
  const uint32_t bits = rq_bits_of_float(x * select_float(is_subnormal, 0x1p23F, 1));
  const int32_t n = (int32_t)(bits - rq_bits_of_float(0.707106781F)) >> 23;
  const float m = rq_float_of_bits(bits - ((uint32_t)n << 23)), s = (m - 1) / (m + 1);
  const float result =
      multiply_add((float)(n - 23 * is_subnormal), 0.693147181F, s * polynomial(s * s, series, 3));
  return select_float(x > 0, select_float(x < INFINITY, result, x), select_float(x == 0, -INFINITY, NAN));
}

/* sin(x + quarters * pi / 2). Takes off the nearest multiple of pi in double, with pi in two parts so that
 * the first product is exact. From 2^20 on it would not be, and the result is x, for the caller to replace.
 */
RQ_INLINE float fast_sine(float x, double quarters) {
  static const float series[] = {
      1 / 6227020800.0F, -1 / 39916800.0F, 1 / 362880.0F, -1 / 5040.0F, 1 / 120.0F, -1 / 6.0F, 1};
  const double pi_high = 0x1.921fb544p1, pi_low = 0x1.0b4611a626331p-33;
  const double whole = x * (1 / pi_high) + quarters / 2 + 0x1.8p52 - 0x1.8p52, turns = whole - quarters / 2;
  const float r = (float)(x - turns * pi_high - turns * pi_low);
  const float sine = copysignf(magnitude_up_to(r * polynomial(r * r, series, 6), 1), r);
  const uint32_t flip = rq_bits_of_float((float)whole + ROUNDER) << 31;
  return select_float(fabsf(x) < 0x1p20F, rq_float_of_bits(rq_bits_of_float(sine) ^ flip), x);
}

/* From 2^23 on a float is whole; below that, adding 2^23 makes it so. */
RQ_INLINE float nearest_whole(float x) {
  return select_float(fabsf(x) < 0x1p23F, copysignf(fabsf(x) + 0x1p23F - 0x1p23F, x), x);
}

RQ_INLINE float whole_below(float x) {
  const float nearest = nearest_whole(x);
  return select_float(nearest > x, nearest - 1, nearest);
}

RQ_INLINE float half_power(float x) { return fabsf(sqrtf(select_float(x == -INFINITY, INFINITY, x))); }

RQ_INLINE float fast_math_at(rq_math math, float x) {
  switch (math.kind) {
    case RQ_MATH_ABS: return fabsf(x);
    case RQ_MATH_CEIL: return -whole_below(-x);
    case RQ_MATH_CLAMP: return at_most(at_least(x, math.min), math.max);
    case RQ_MATH_COS: return fast_sine(x, 1);
    case RQ_MATH_CUBE: return x * x * x;
    case RQ_MATH_ELU: return fast_elu(x);
    case RQ_MATH_EXP: return fast_exp(x);
    case RQ_MATH_FLOOR: return whole_below(x);
    case RQ_MATH_GELU: return fast_gelu(x);
    case RQ_MATH_GELU_TANH: return x * fast_logistic(x * multiply_add(x * x, 0.0713548163F, 1.59576912F));
    case RQ_MATH_HARD_SWISH: return x * at_most(at_least(x + 3, 0), 6) / 6;
    case RQ_MATH_HARD_SWISH_SIXTHS: return x * (1.0F / 6) * at_most(at_least(x + 3, 0), 6);
    case RQ_MATH_HARD_SWISH_FUSED: return x * at_most(at_least(fmaf(x, 1.0F / 6, 0.5F), 0), 1);
    case RQ_MATH_LEAKY_RELU: return select_float(x > 0, x, x * math.slope);
    case RQ_MATH_LOG: return fast_log(x);
    case RQ_MATH_LOGISTIC: return fast_logistic(x);
    case RQ_MATH_NEG: return -x;
    case RQ_MATH_POW_HALF: return half_power(x);
    case RQ_MATH_POW_MINUS_HALF: return 1 / half_power(x);
    case RQ_MATH_ROUND: return nearest_whole(x);
    case RQ_MATH_RSQRT: return 1 / sqrtf(x);
    case RQ_MATH_SIN: return fast_sine(x, 0);
    case RQ_MATH_SQRT: return sqrtf(x);
    case RQ_MATH_SQUARE: return x * x;
    default: return fast_tanh(x);
  }
}

RQ_INLINE void math_loop(rq_math_kind kind, const rq_math *given, size_t count, const float *in, float *out) {
  const rq_math math = {kind, given->min, given->max, given->slope};
  for (size_t i = 0; i < count; i++) out[i] = fast_math_at(math, in[i]);
  if (kind != RQ_MATH_SIN && kind != RQ_MATH_COS) return;
  for (size_t i = 0; i < count; i++)
    if (fabsf(out[i]) > 1) out[i] = rq_math_at(given, out[i]);
}

static void map_floats(const rq_math *math, size_t count, const float *in, float *out) {
  switch (math->kind) {
    case RQ_MATH_ABS: math_loop(RQ_MATH_ABS, math, count, in, out); break;
    case RQ_MATH_CEIL: math_loop(RQ_MATH_CEIL, math, count, in, out); break;
    case RQ_MATH_CLAMP: math_loop(RQ_MATH_CLAMP, math, count, in, out); break;
    case RQ_MATH_COS: math_loop(RQ_MATH_COS, math, count, in, out); break;
    case RQ_MATH_CUBE: math_loop(RQ_MATH_CUBE, math, count, in, out); break;
    case RQ_MATH_ELU: math_loop(RQ_MATH_ELU, math, count, in, out); break;
    case RQ_MATH_EXP: math_loop(RQ_MATH_EXP, math, count, in, out); break;
    case RQ_MATH_FLOOR: math_loop(RQ_MATH_FLOOR, math, count, in, out); break;
    case RQ_MATH_GELU: math_loop(RQ_MATH_GELU, math, count, in, out); break;
    case RQ_MATH_GELU_TANH: math_loop(RQ_MATH_GELU_TANH, math, count, in, out); break;
    case RQ_MATH_HARD_SWISH: math_loop(RQ_MATH_HARD_SWISH, math, count, in, out); break;
    case RQ_MATH_HARD_SWISH_SIXTHS: math_loop(RQ_MATH_HARD_SWISH_SIXTHS, math, count, in, out); break;
    case RQ_MATH_HARD_SWISH_FUSED: math_loop(RQ_MATH_HARD_SWISH_FUSED, math, count, in, out); break;
    case RQ_MATH_LEAKY_RELU: math_loop(RQ_MATH_LEAKY_RELU, math, count, in, out); break;
    case RQ_MATH_LOG: math_loop(RQ_MATH_LOG, math, count, in, out); break;
    case RQ_MATH_LOGISTIC: math_loop(RQ_MATH_LOGISTIC, math, count, in, out); break;
    case RQ_MATH_NEG: math_loop(RQ_MATH_NEG, math, count, in, out); break;
    case RQ_MATH_POW_HALF: math_loop(RQ_MATH_POW_HALF, math, count, in, out); break;
    case RQ_MATH_POW_MINUS_HALF: math_loop(RQ_MATH_POW_MINUS_HALF, math, count, in, out); break;
    case RQ_MATH_ROUND: math_loop(RQ_MATH_ROUND, math, count, in, out); break;
    case RQ_MATH_RSQRT: math_loop(RQ_MATH_RSQRT, math, count, in, out); break;
    case RQ_MATH_SIN: math_loop(RQ_MATH_SIN, math, count, in, out); break;
    case RQ_MATH_SQRT: math_loop(RQ_MATH_SQRT, math, count, in, out); break;
    case RQ_MATH_SQUARE: math_loop(RQ_MATH_SQUARE, math, count, in, out); break;
    case RQ_MATH_TANH: math_loop(RQ_MATH_TANH, math, count, in, out); break;
    default: rq_math_ref(math, count, in, out); break;
  }
}

#endif
