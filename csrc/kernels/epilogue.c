/* Chooses each channel group's method of requantization, derives its constants, and shows why it is exact.
 *
 * With mantissa m and n = -exponent, the floor divisions of every integer rounding merge into one:
 *
 *   y = floor(x * r + c)   r = m / 2^(31 + n)   c = 1/2 for one rounding, 1/2 + 2^-(n + 1) for two
 *
 * and ties away from zero take 2^-n off c when x < 0. The `fixed` form is this in 64-bit integers.
 *
 * The `split` form needs half the instructions. Let r = high + low, where `low` has m's last 24 bits and
 * `high` its first 7, so that both are floats. An 8-bit output is clamped unless |y| <= 256; there, for
 * n <= 14, x is a float too, x * high is a multiple of 2^-21, and t = x * low + c is below 8, where floats
 * are at most 2^-21 apart. So the value that t must reach for y to reach a whole number is a float, and
 * rounding t down never crosses it. Beyond that range each operation is monotonic, which is all that the
 * clamp needs. */
#include "kernels/epilogue.h"

#include <string.h>

#include "base/dtype.h"
#include "kernels/contract.h"
#include "kernels/wide.h"

static const uint64_t INT32_BOUND = (uint64_t)1 << 31;
enum { SPLIT_MAX_SHIFT = 14, SPLIT_LOW_MASK = 0xffffff };

static bool rounds_twice(rq_rounding rounding) {
  return rounding == RQ_ROUND_TWICE || rounding == RQ_ROUND_TWICE_UP || rounding == RQ_ROUND_LATE;
}

static int32_t mantissa_of(rq_multiplier m, rq_rounding rounding) {
  return rounding == RQ_ROUND_WIDE ? rq_wide_mantissa(m) << 16 : m.mantissa;
}

static bool fits_fixed(rq_multiplier m, uint64_t bound) {
  if (m.mantissa < 0 || m.exponent < -31 || m.exponent > 29) return false;
  return m.exponent < 0 || m.mantissa == 0 || bound << (m.exponent + 1) < INT32_BOUND;
}

static bool fits_split(rq_multiplier m) {
  return m.mantissa == 0 || (m.mantissa >= 1 << 30 && m.exponent >= -SPLIT_MAX_SHIFT);
}

/* With a shift of at least 2 bits, adding the half cannot overflow. */
static bool fits_narrow(rq_multiplier m) { return m.mantissa == 0 || rq_narrow_multiplier(m).exponent < -1; }

/* A tail differs from the channels before it only in its ties, so one method serves both. */
static rq_scaling choose_scaling(const rq_epilogue *epilogue, const rq_multiplier *multipliers, size_t count,
                                 uint64_t bound, rq_cpu cpu) {
  const rq_rounding rounding = epilogue->roundings[count - 1];
  if (bound > INT32_BOUND || epilogue->min > epilogue->max || epilogue->least == INT32_MAX ||
      epilogue->most == INT32_MIN)
    return RQ_SCALE_ANY;

  if (rounding == RQ_ROUND_FLOAT32 || rounding == RQ_ROUND_FLOAT64) {
    for (size_t i = 0; i < count; i++) /* conversions to int32 must not overflow */
      if (!(multipliers[i].real >= 0 && multipliers[i].real * (double)(bound + 1) < 1e9)) return RQ_SCALE_ANY;
    return rounding == RQ_ROUND_FLOAT32 ? RQ_SCALE_FLOAT32 : RQ_SCALE_FLOAT64;
  }

  if (rounding == RQ_ROUND_NARROW) {
    for (size_t i = 0; i < count; i++)
      if (!fits_narrow(multipliers[i])) return RQ_SCALE_ANY;
    return RQ_SCALE_NARROW;
  }

  bool split = rq_cpu_allows(cpu, RQ_CPU_AVX2) && rq_dtype_size(epilogue->output_type) == 1;
  for (size_t i = 0; i < count; i++) {
    if (!fits_fixed(multipliers[i], bound)) return RQ_SCALE_ANY;
    if (rounding == RQ_ROUND_LATE && multipliers[i].exponent > 0) return RQ_SCALE_ANY;
    if (rounding == RQ_ROUND_WIDE && multipliers[i].exponent > 15) return RQ_SCALE_ANY;
    split &= fits_split(multipliers[i]);
  }
  const bool away =
      rounding == RQ_ROUND_TWICE && epilogue->least < 0; /* else the clamp hides negative ties */
  if (split) return away ? RQ_SCALE_SPLIT_AWAY : RQ_SCALE_SPLIT;
  return away ? RQ_SCALE_TWICE : rounds_twice(rounding) ? RQ_SCALE_TWICE_UP : RQ_SCALE_ONCE;
}

static void pack_split(rq_epilogue *epilogue, size_t i, rq_multiplier m) {
  assert(fits_split(m) && m.exponent >= -31 && m.exponent <= 29);
  const rq_rounding rounding = epilogue->roundings[i];
  const int32_t mantissa = mantissa_of(m, rounding);
  const float unit = 1 / (float)((uint64_t)1 << (31 - m.exponent));
  const float nudge = rounds_twice(rounding) && m.exponent < 0 ? unit * 0x1p30F : 0;
  epilogue->split.high[i] = (float)(mantissa & ~SPLIT_LOW_MASK) * unit;
  epilogue->split.low[i] = (float)(mantissa & SPLIT_LOW_MASK) * unit;
  epilogue->split.offset[i] = mantissa ? 0.5F + nudge : 0;
  epilogue->split.negative_offset[i] =
      mantissa && rounding == RQ_ROUND_TWICE ? 0.5F - nudge : epilogue->split.offset[i];
}

static void pack_fixed(rq_epilogue *epilogue, size_t i, rq_multiplier m) {
  assert(m.mantissa >= 0 && m.exponent >= -31 && m.exponent <= 29); /* every shift is below 32 */
  const rq_rounding rounding = epilogue->roundings[i];
  const bool twice = rounds_twice(rounding) && m.exponent < 0;
  const int32_t right = (int32_t)rq_max(-m.exponent - 1, 0);
  epilogue->fixed.mantissa[i] = mantissa_of(m, rounding);
  epilogue->fixed.left[i] = (int32_t)rq_max(m.exponent + 1, 0);
  epilogue->fixed.right[i] = right;
  epilogue->fixed.away[i] =
      twice && rounding == RQ_ROUND_TWICE && epilogue->scaling == RQ_SCALE_TWICE ? INT32_MIN : 0;
  epilogue->fixed.offset[i % 2][i / 2] = ((int64_t)1 << (31 + right)) + (twice ? 1 << 30 : 0);
}

static void pack_narrow(rq_epilogue *epilogue, size_t i, rq_multiplier m) {
  assert(fits_narrow(m));
  m = rq_narrow_multiplier(m);
  epilogue->narrow.mantissa[i] = m.mantissa;
  epilogue->narrow.right[i] = (int32_t)rq_max(-m.exponent - 1, 1);
}

void rq_pack_epilogue(rq_epilogue *epilogue, const rq_requant *requant, rq_dtype output_type, size_t first,
                      size_t count, uint64_t bound, rq_cpu cpu) {
  assert(count >= 1 && count <= RQ_CHANNEL_GROUP && rq_is_aligned(epilogue));
  memset(epilogue, 0, sizeof *epilogue);
  epilogue->output_type = output_type;
  epilogue->least = epilogue->min = INT32_MIN;
  epilogue->most = epilogue->max = INT32_MAX;
  if (!requant->multipliers) return;

  const rq_multiplier *multipliers = requant->multipliers + first;
  assert(!requant->tail_from || requant->rounding == RQ_ROUND_TWICE_UP);
  for (size_t i = 0; i < count; i++) epilogue->roundings[i] = (uint8_t)rq_rounding_of(requant, first + i);
  epilogue->zero_point = requant->zero_point;
  epilogue->min = requant->min;
  epilogue->max = requant->max;
  epilogue->least = rq_clamp((int64_t)epilogue->min - epilogue->zero_point, INT32_MIN, INT32_MAX);
  epilogue->most = rq_clamp((int64_t)epilogue->max - epilogue->zero_point, INT32_MIN, INT32_MAX);
  epilogue->scaling = choose_scaling(epilogue, multipliers, count, bound, cpu);
  for (size_t i = 0; i < count; i++) {
    switch (epilogue->scaling) {
      case RQ_SCALE_SPLIT:
      case RQ_SCALE_SPLIT_AWAY: pack_split(epilogue, i, multipliers[i]); break;
      case RQ_SCALE_NARROW: pack_narrow(epilogue, i, multipliers[i]); break;
      case RQ_SCALE_FLOAT32: epilogue->factor32[i] = (float)multipliers[i].real; break;
      case RQ_SCALE_FLOAT64: epilogue->twice_factor64[i] = 2 * multipliers[i].real; break;
      case RQ_SCALE_ANY: epilogue->any[i] = multipliers[i]; break;
      default: pack_fixed(epilogue, i, multipliers[i]); break;
    }
  }
}

static void finish_one(const rq_epilogue *epilogue, int64_t sum, size_t channel, void *row) {
  assert(epilogue->scaling == RQ_SCALE_NONE || epilogue->scaling == RQ_SCALE_ANY);
  if (epilogue->scaling != RQ_SCALE_NONE) {
    const int64_t scaled = rq_rescale(sum, epilogue->any[channel], epilogue->roundings[channel]);
    sum = rq_clamp(scaled + epilogue->zero_point, epilogue->min, epilogue->max);
  }
  rq_store_int(epilogue->output_type, row, channel, sum);
}

void rq_finish_any(const rq_epilogue *epilogue, const int32_t *sums, size_t rows, size_t cols, void *out,
                   size_t out_stride) {
  for (size_t r = 0; r < rows; r++)
    for (size_t c = 0; c < cols; c++)
      finish_one(epilogue, sums[r * RQ_CHANNEL_GROUP + c], c, (char *)out + r * out_stride);
}

void rq_finish_any_wide(const rq_epilogue *epilogue, const int64_t *totals, size_t rows, size_t cols,
                        void *out, size_t out_stride) {
  for (size_t r = 0; r < rows; r++)
    for (size_t c = 0; c < cols; c++)
      finish_one(epilogue, totals[r * RQ_CHANNEL_GROUP + c], c, (char *)out + r * out_stride);
}

/* Fastest first. The last row takes everything. */
static const struct {
  rq_cpu needs;
  rq_epilogue_fn *finish;
} kernels[] = {
#if RQ_ARCH_X86_64
    {RQ_CPU_AVX512, rq_finish_avx512},
    {RQ_CPU_AVX2, rq_finish_avx2},
#elif RQ_ARCH_ARM64
    {RQ_CPU_NEON, rq_finish_neon},
#endif
    {0, rq_finish_scalar},
};

rq_epilogue_fn *rq_choose_epilogue(rq_cpu cpu) {
  size_t row = 0;
  while (!rq_cpu_allows(cpu, kernels[row].needs)) row++;
  return kernels[row].finish;
}
