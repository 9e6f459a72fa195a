/* Multiplying an integer accumulator by a real factor, in each of the ways that the targets do it.
 * These scalar forms are the specification of every vector epilogue. `>>` floors throughout. */
#ifndef RQ_QUANT_RESCALE_H
#define RQ_QUANT_RESCALE_H

#include <assert.h>
#include <stdbool.h>

#include "base/numbers.h"

typedef enum {
  /* A high multiply with ties up, then a shift with ties away from zero.
   * [LiteRT internal/common.cc MultiplyByQuantizedMultiplier] */
  RQ_ROUND_TWICE,
  /* The same, but the shift sends ties up. As in vectors, a left shift by 32 or more gives 0.
   * [ruy kernel_avx2_fma.cc Kernel8bitAvx2Impl] */
  RQ_ROUND_TWICE_UP,
  /* The same again, but a left shift comes after the high multiply, so a factor of 1 or more skips codes.
   * [LiteRT internal/optimized/integer_ops/depthwise_conv_3x3_filter.h DepthwiseConvWindowPerChannel] */
  RQ_ROUND_LATE,
  /* A shift into int16, then a high multiply by the mantissa rounded to 16 bits. Both send ties up.
   * [XNNPACK xnnpack/requantization.h xnn_qu8_requantize_rndnu16] */
  RQ_ROUND_NARROW,
  /* RQ_ROUND_ONCE, but for a factor of 1/2 or more it begins with a left shift, which wraps.
   * [ruy kernel_arm64.cc Kernel8bitNeon] */
  RQ_ROUND_ONCE_SHIFTED,
  /* The same, but the left shift saturates.
   * [XNNPACK xnnpack/requantization.h xnn_qu8_requantize_rndnu] */
  RQ_ROUND_ONCE_SATURATED,
  /* One shift of the 64-bit product, ties up.
   * [ruy apply_multiplier.cc MultiplyByQuantizedMultiplier] */
  RQ_ROUND_ONCE,
  /* A 64-bit accumulator times the mantissa cut to 16 bits, ties up.
   * [LiteRT internal/common.cc MultiplyByQuantizedMultiplier] */
  RQ_ROUND_WIDE,
  /* A float32 product, ties to even.
   * [XNNPACK xnnpack/requantization.h xnn_qs8_requantize_fp32] */
  RQ_ROUND_FLOAT32,
  /* A float64 product, ties away from zero.
   * [LiteRT internal/reference/integer_ops/fully_connected.h FullyConnected] */
  RQ_ROUND_FLOAT64,
} rq_rounding;

/* The precision in which a target forms the factor a * b / c from three float32 scales. */
typedef enum {
  RQ_RECIPE_FLOAT64,
  RQ_RECIPE_FLOAT32_PRODUCT, /* the product in float32, the quotient in double */
  RQ_RECIPE_FLOAT32,
} rq_recipe;

/* real is about mantissa * 2^(exponent - 31). The float roundings use `real`, the others the two integers. */
typedef struct {
  int32_t mantissa, exponent;
  double real;
} rq_multiplier;

/* How accumulators become codes: clamp(rescale(accumulator) + zero_point, min, max). */
typedef struct {
  rq_rounding rounding;
  const rq_multiplier *multipliers; /* one per output channel, none negative */
  int32_t zero_point, min, max;
  /* If not 0, the channels from this one on take RQ_ROUND_TWICE, as in the scalar tail of a runtime's vector
   * loop. The others then take RQ_ROUND_TWICE_UP. */
  size_t tail_from;
} rq_requant;

static inline rq_rounding rq_rounding_of(const rq_requant *requant, size_t channel) {
  return requant->tail_from && channel >= requant->tail_from ? RQ_ROUND_TWICE : requant->rounding;
}

double rq_scale_ratio(float a, float b, float c, rq_recipe recipe);

/* Splits a finite `real` so that |mantissa| is in [2^30, 2^31). Below 2^-32 the integers are both 0.
 * [LiteRT internal/quantization_util.cc QuantizeMultiplier] */
rq_multiplier rq_make_multiplier(double real);

/* a * b / 2^31, ties up. The one product that does not fit saturates.
 * [gemmlowp fixedpoint.h SaturatingRoundingDoublingHighMul] */
static inline int32_t rq_high_multiply(int32_t a, int32_t b) {
  return (int32_t)rq_min(((int64_t)a * b + (1 << 30)) >> 31, INT32_MAX);
}

/* x / 2^shift, ties away from zero, for shift in [0, 62].
 * [gemmlowp fixedpoint.h RoundingDivideByPOT] */
static inline int32_t rq_rounding_shift(int32_t x, int shift) {
  assert(shift >= 0 && shift <= 62);
  return shift ? (int32_t)((x + ((int64_t)1 << (shift - 1)) - (x < 0)) >> shift) : x;
}

/* x * 2^shift in 32 bits, wrapping as it does on the targets. */
static inline int32_t rq_wrapping_shift(int32_t x, int shift) {
  assert(shift >= 0);
  return shift < 32 ? (int32_t)((uint32_t)x << shift) : 0;
}

/* RQ_ROUND_TWICE. Real files have exponents past 31, and x86
 * and Arm64 both take a shift's count modulo 32. */
static inline int32_t rq_rescale_twice(int32_t x, rq_multiplier m) {
  if (m.exponent > 0) return rq_high_multiply(rq_wrapping_shift(x, m.exponent % 32), m.mantissa);
  return rq_rounding_shift(rq_high_multiply(x, m.mantissa), -m.exponent);
}

/* `m` with the 16-bit mantissa of RQ_ROUND_NARROW: real is about mantissa * 2^(exponent - 15). */
rq_multiplier rq_narrow_multiplier(rq_multiplier m);

/* RQ_ROUND_WIDE and RQ_ROUND_FLOAT64 take all of `x`; the others its low 32 bits. */
int32_t rq_rescale(int64_t x, rq_multiplier m, rq_rounding rounding);

static inline int32_t rq_requantize(int64_t accumulator, const rq_requant *requant, size_t channel) {
  const int64_t scaled =
      rq_rescale(accumulator, requant->multipliers[channel], rq_rounding_of(requant, channel));
  return rq_clamp(scaled + requant->zero_point, requant->min, requant->max);
}

/* a * b + c in float32, as a target computes it whose compiler `fuses` the two or does not. */
static inline float rq_multiply_add(bool fuses, float a, float b, float c) {
  return fuses ? __builtin_fmaf(a, b, c) : a * b + c; /* the DSP has no <math.h> */
}

/* A whole number as int32. Unlike a cast, it is defined for all values: it saturates, and NaN gives the
 * least. */
static inline int32_t rq_saturate32(double whole) {
  return whole >= INT32_MAX ? INT32_MAX : whole > INT32_MIN ? (int32_t)whole : INT32_MIN;
}

#endif
