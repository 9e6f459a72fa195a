#include "hexagon/executor/range.h"

typedef union {
  float real;
  uint32_t bits;
} float_bits;

int32_t rq_nn_truncate(float x) {
  if (x > -0x1p31f && x < 0x1p31f) return (int32_t)x;
  return x > 0 ? INT32_MAX : x < 0 ? INT32_MIN : 0;
}

int32_t rq_nn_round(float x) {
  const int32_t whole = rq_nn_truncate(x);
  if (!(x > -0x1p23f && x < 0x1p23f)) return whole;
  const float rest = x - (float)whole;
  return rest >= 0.5f ? whole + 1 : rest <= -0.5f ? whole - 1 : whole;
}

int64_t rq_nn_round_even(float x) {
  if (!(x > -0x1p62f && x < 0x1p62f)) return x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
  if (x <= -0x1p23f || x >= 0x1p23f) return (int64_t)x;
  const float no_fraction = x < 0 ? -0x1p23f : 0x1p23f;
  return (int32_t)((x + no_fraction) - no_fraction);
}

int rq_nn_exponent(float x) { return (int)((float_bits){x}.bits >> 23 & 0xFF) - 126; }

float rq_nn_power_of_two(int exponent) {
  return (float_bits){.bits = (uint32_t)(rq_clamp(exponent, -126, 127) + 127) << 23}.real;
}

float rq_nn_exp(float x) {
  if (!(x > -80.0f)) return 0;
  const int32_t doublings = rq_nn_round(x * 1.44269504f);
  const float rest = x - (float)doublings * 0.693147181f;
  float series = 1;
  for (int term = 7; term > 0; term--) series = 1 + series * rest / (float)term;
  return series * rq_nn_power_of_two(doublings);
}

/* Where zero falls among the codes of `range`. */
typedef struct {
  float code, below, fraction;
} zero_position;

/* Stretches `range` to reach zero. False if zero is then as good as on a code. */
static bool misses_zero(rq_nn_range *range, zero_position *zero) {
  *range = rq_nn_join(*range, (rq_nn_range){0, 0});
  if (range->min == 0) return false;
  zero->code = -255.0f * range->min / (range->max - range->min);
  zero->below = (float)rq_nn_truncate(zero->code);
  zero->fraction = zero->code - zero->below;
  return zero->fraction > 0x1p-14f && zero->fraction < 1 - 0x1p-14f;
}

static rq_nn_range move_min(rq_nn_range range, float zero_code) {
  return (rq_nn_range){range.max * zero_code / (zero_code - 255.0f), range.max};
}

static rq_nn_range move_max(rq_nn_range range, float zero_code) {
  return (rq_nn_range){range.min, range.min - 255.0f * range.min / zero_code};
}

rq_nn_range rq_nn_widen_for_zero(rq_nn_range range) {
  zero_position zero;
  if (!misses_zero(&range, &zero)) return range;
  const bool max_is_nearer = (zero.fraction - 1) * range.min >= zero.fraction * range.max;
  if (zero.below > 253 || (zero.below > 0 && max_is_nearer)) return move_max(range, zero.below);
  return move_min(range, zero.below + 1);
}

rq_nn_range rq_nn_nudge_for_zero(rq_nn_range range) {
  zero_position zero;
  if (!misses_zero(&range, &zero)) return range;
  const float nearest = (float)rq_nn_round(zero.code);
  if (zero.code <= 63.75f) return move_min(range, nearest);
  if (zero.code >= 192.25f) return move_max(range, nearest);
  const float slide = (zero.code - nearest) * (range.max - range.min) * (1.0f / 255);
  return (rq_nn_range){range.min + slide, range.max + slide};
}

bool rq_nn_recode(rq_nn_range from, rq_nn_range to, uint8_t table[256]) {
  float gain = (from.max - from.min) / (to.max - to.min);
  if (gain > 1 - 0x1p-14f && gain < 1 + 0x1p-14f) gain = 1;
  const int shift = 15 - (gain < 1 ? 0 : rq_nn_exponent(gain));
  if (shift < 0) return false;
  const int32_t scale = rq_nn_saturate16(rq_nn_round(gain * rq_nn_power_of_two(shift)));
  const int32_t from_zero = rq_nn_zero(from), to_zero = rq_nn_zero(to);
  for (int32_t code = 0; code < 256; code++)
    table[code] = rq_nn_saturate(rq_nn_shift((code - from_zero) * scale, shift) + to_zero);
  return true;
}
