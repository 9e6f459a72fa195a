/* Fits the linear form of an 8-bit ADD or SUB, and proves it exact without trying every pair.
 *
 * The reference rounds three times, yet stays within MARGIN of the ideal floor(slope_a * a + slope_b * b +
 * intercept). Any linear form that also stays within MARGIN can therefore differ from it only where the ideal
 * value is that close to a whole number: at about 8 of the 65536 pairs. Those are found by sorting one
 * operand's fractional parts into buckets. Each bounds the form's constant from above and below, and the form
 * is exact if some constant is left. The reference sends ties away from zero, which no constant can imitate
 * but a slightly steeper slope can, so a few slopes are tried at once. */
#include "kernels/linear_sum.h"

#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "base/status.h"
#include "kernels/binary.h"

enum { CODES = 256, FACTOR_BITS = 30, MAX_SLOPE = 32, MARGIN_BITS = 14, NONE = -1 };

/* The reference errs by at most 3 * 2^exponent, which must be below the margin. */
enum { MAX_EXPONENT = -MARGIN_BITS - 2 };

/* Scales in a simple ratio put thousands of pairs on ties, which would take longer than they could save. */
enum { MAX_CLOSE_PAIRS = 1024 };

static const double STEEPENINGS[] = {0, 0x1p-28, 0x1p-26, -0x1p-26, 0x1p-24, -0x1p-24};
enum { CANDIDATES = RQ_COUNT_OF(STEEPENINGS) };

/* (factors[0] * a + factors[1] * b + constant) >> shift, with the zero points already taken off a and b. */
typedef struct {
  int64_t factors[2], least_constant, most_constant;
} candidate;

typedef struct {
  const rq_binary *binary;
  double slopes[2];
  int shift;
  candidate candidates[CANDIDATES];
} search;

static double value_of(rq_multiplier m) { return ldexp(m.mantissa, m.exponent - 31); }

static double slope_of(const rq_binary *binary, const rq_operand *operand) {
  return ldexp(value_of(operand->multiplier), operand->headroom) * value_of(binary->multiplier);
}

static bool can_fit(const rq_binary *binary) {
  return (binary->kind == RQ_BINARY_ADD || binary->kind == RQ_BINARY_SUB) && binary->quantized &&
         rq_dtype_in(binary->a.dtype, RQ_I8 | RQ_U8) && binary->output_type == binary->a.dtype &&
         (binary->rounding == RQ_ROUND_TWICE || binary->rounding == RQ_ROUND_ONCE) &&
         binary->multiplier.exponent <= MAX_EXPONENT && binary->min <= binary->max &&
         fmax(slope_of(binary, &binary->a), slope_of(binary, &binary->b)) < MAX_SLOPE;
}

/* What the slopes leave of the margin is the constant's to use. */
static void start_candidates(search *s) {
  const double unit = ldexp(1, s->shift);
  for (int i = 0; i < CANDIDATES; i++) {
    candidate *c = &s->candidates[i];
    double slack = ldexp(unit, -MARGIN_BITS) - 1;
    for (int k = 0; k < 2; k++) {
      c->factors[k] = llround(s->slopes[k] * unit * (1 + STEEPENINGS[i]));
      slack -= (CODES - 1) * fabs((double)c->factors[k] - s->slopes[k] * unit);
    }
    c->least_constant = (int64_t)ceil(unit / 2 - slack);
    c->most_constant = (int64_t)floor(unit / 2 + slack);
  }
}

static void require_pair(search *s, int32_t a_code, int32_t b_code) {
  const rq_binary *binary = s->binary;
  const int32_t code = rq_binary_code_at(binary, a_code, b_code);
  const int64_t unit = (int64_t)1 << s->shift, floor = (code - binary->zero_point) * unit;
  const int32_t a = a_code - binary->a.zero_point, b = b_code - binary->b.zero_point;
  for (int i = 0; i < CANDIDATES; i++) {
    candidate *c = &s->candidates[i];
    const int64_t gap = floor - c->factors[0] * a - c->factors[1] * b;
    if (code > binary->min) c->least_constant = rq_max(c->least_constant, gap);
    if (code < binary->max) c->most_constant = rq_min(c->most_constant, gap + unit - 1);
  }
}

/* The fractional part, in units of 2^-32. */
static uint32_t fraction_of(double x) { return (uint32_t)(int64_t)(x * 0x1p32); }

static bool require_close_pairs(search *s) {
  const rq_binary *binary = s->binary;
  const int32_t least = rq_dtype_min(binary->a.dtype);
  const uint32_t margin = (1U << (32 - MARGIN_BITS)) + 2;
  uint32_t fractions[CODES];
  int16_t first[CODES], next[CODES];
  memset(first, NONE, sizeof first);
  for (int b = 0; b < CODES; b++) {
    fractions[b] = fraction_of(s->slopes[1] * (least + b - binary->b.zero_point));
    next[b] = first[fractions[b] >> 24];
    first[fractions[b] >> 24] = (int16_t)b;
  }
  int pairs = 0;
  for (int a = 0; a < CODES; a++) {
    const uint32_t from = fraction_of(0.5 - s->slopes[0] * (least + a - binary->a.zero_point)) - margin;
    const uint32_t buckets[] = {from >> 24, (from + 2 * margin) >> 24};
    const int bucket_count = buckets[0] == buckets[1] ? 1 : 2;
    for (int i = 0; i < bucket_count; i++)
      for (int b = first[buckets[i]]; b != NONE; b = next[b]) {
        if (fractions[b] - from > 2 * margin) continue;
        if (++pairs > MAX_CLOSE_PAIRS) return false;
        require_pair(s, least + a, least + b);
      }
  }
  return true;
}

static rq_linear_sum sum_of(const search *s, const candidate *c) {
  const rq_binary *binary = s->binary;
  const int32_t least = rq_dtype_min(binary->a.dtype);
  const int64_t constant = c->least_constant + c->factors[0] * (least - binary->a.zero_point) +
                           c->factors[1] * (least - binary->b.zero_point);
  rq_linear_sum sum = {
      .fraction = (int32_t)(constant & (((int64_t)1 << s->shift) - 1)),
      .shift = s->shift - RQ_SUM_LOW_BITS,
      .whole = (int16_t)((constant >> s->shift) + binary->zero_point - binary->min),
      .flip = (uint8_t)least,
      .span = (uint8_t)(binary->max - binary->min),
      .min = (uint8_t)binary->min,
  };
  for (int k = 0; k < 2; k++) {
    sum.high[k] = (int16_t)(c->factors[k] >> RQ_SUM_LOW_BITS);
    sum.low[k] = (int16_t)(c->factors[k] & ((1 << RQ_SUM_LOW_BITS) - 1));
  }
  return sum;
}

bool rq_fit_linear_sum(const rq_binary *binary, rq_linear_sum *sum) {
  if (!can_fit(binary)) return false;
  search s = {binary, {slope_of(binary, &binary->a), slope_of(binary, &binary->b)}, FACTOR_BITS};
  while (ldexp(fmax(s.slopes[0], s.slopes[1]), s.shift - FACTOR_BITS) > 1 - 0x1p-20) s.shift--;
  if (binary->kind == RQ_BINARY_SUB) s.slopes[1] = -s.slopes[1];
  start_candidates(&s);
  if (!require_close_pairs(&s)) return false;
  for (int i = 0; i < CANDIDATES; i++) {
    if (s.candidates[i].least_constant > s.candidates[i].most_constant) continue;
    *sum = sum_of(&s, &s.candidates[i]);
    return true;
  }
  return false;
}

static const rq_linear_sum_kernel kernels[] = {
#if RQ_ARCH_X86_64
    {"linear sum avx512", RQ_CPU_AVX512_VNNI, rq_linear_sum_avx512},
    {"linear sum avx2", RQ_CPU_AVX2, rq_linear_sum_avx2},
#endif
    {"linear sum scalar", 0, rq_linear_sum_scalar},
};

const rq_linear_sum_kernel *rq_choose_linear_sum(rq_cpu cpu) {
  const rq_linear_sum_kernel *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel;
}
