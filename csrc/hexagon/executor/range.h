/* Quantization parameters as Hexagon NN has them, a range of real values in place of a scale and a zero
 * point, and the float32 arithmetic that it does on them. Needs no maths library. */
#ifndef RQ_HEXAGON_EXECUTOR_RANGE_H
#define RQ_HEXAGON_EXECUTOR_RANGE_H

#include <stdbool.h>

#include "base/numbers.h"

/* The real values of the least and the greatest code. */
typedef struct {
  float min, max;
} rq_nn_range;

/* Conversions to int32 saturate, and NaN gives 0. */
int32_t rq_nn_truncate(float x);
int32_t rq_nn_round(float x); /* ties away from zero */

/* Ties to even; saturates beyond 2^62. */
int64_t rq_nn_round_even(float x);

/* The e for which 2^(e - 1) <= |x| < 2^e; less than -125 for zero and subnormals. */
int rq_nn_exponent(float x);

/* 2^exponent, with `exponent` held to [-126, 127]. */
float rq_nn_power_of_two(int exponent);

/* e^x for x <= 0, within 4e-6 of itself. */
float rq_nn_exp(float x);

static inline float rq_nn_least(float a, float b) { return a < b ? a : b; }
static inline float rq_nn_greatest(float a, float b) { return a > b ? a : b; }
static inline uint8_t rq_nn_saturate(int64_t x) { return (uint8_t)rq_clamp(x, 0, 255); }
static inline int16_t rq_nn_saturate16(int32_t x) { return (int16_t)rq_clamp(x, INT16_MIN, INT16_MAX); }

/* x / 2^shift, ties up. */
static inline int32_t rq_nn_shift(int32_t x, int shift) { return (x + ((1 << shift) >> 1)) >> shift; }

static inline float rq_nn_step(rq_nn_range range) { return (range.max - range.min) / 255.0f; }
static inline float rq_nn_wide_step(rq_nn_range range) { return (range.max - range.min) * 0x1p-32f; }
static inline float rq_nn_codes_per_unit(rq_nn_range range) { return 255.0f / (range.max - range.min); }
static inline bool rq_nn_same_range(rq_nn_range a, rq_nn_range b) { return a.min == b.min && a.max == b.max; }

static inline uint8_t rq_nn_zero(rq_nn_range range) {
  return rq_nn_saturate(rq_nn_round(-range.min / rq_nn_step(range)));
}

static inline uint8_t rq_nn_quantize(float real, rq_nn_range range) {
  return rq_nn_saturate(rq_nn_round((real - range.min) * rq_nn_codes_per_unit(range)));
}

/* The least range that holds both. */
static inline rq_nn_range rq_nn_join(rq_nn_range a, rq_nn_range b) {
  return (rq_nn_range){rq_nn_least(a.min, b.min), rq_nn_greatest(a.max, b.max)};
}

/* Two ways to give zero a code of its own. Both first stretch `range` to reach zero. This one then moves
 * whichever end has less far to go, outwards, as adjust_minmax_for_zero does in nnlib's src/quantize.c. */
rq_nn_range rq_nn_widen_for_zero(rq_nn_range range);

/* This one is for a range that the graph asked for: zero goes to the nearest code, as in
 * adjust_minmax_for_zero_with_constraints with both ends fixed. */
rq_nn_range rq_nn_nudge_for_zero(rq_nn_range range);

/* The table by which Requantize_8to8 recodes: nn_requantize_qu8_to_qu8_hvx in nnlib's src/quantize.c. False
 * if `to` is too narrow beside `from`. */
bool rq_nn_recode(rq_nn_range from, rq_nn_range to, uint8_t table[256]);

#endif
