/* The reference for element-wise operators of two operands: floats, plain integers and codes.
 *
 * [LiteRT internal/reference/integer_ops/add.h AddFunc]
 * [LiteRT internal/reference/integer_ops/mul.h MulElementwise]
 * [LiteRT internal/reference/div.h DivElementwise]
 * [LiteRT internal/reference/prelu.h BroadcastPrelu4DSlow] */
#include "kernels/binary.h"

#include "base/reals.h"
#include "quant/fixed_point.h"

/* NaN is none of the three. */
static bool holds(rq_binary_kind comparison, bool less, bool equal, bool greater) {
  switch (comparison) {
    case RQ_BINARY_EQUAL: return equal;
    case RQ_BINARY_NOT_EQUAL: return !equal;
    case RQ_BINARY_LESS: return less;
    case RQ_BINARY_LESS_EQUAL: return less || equal;
    case RQ_BINARY_GREATER: return greater;
    default: return greater || equal;
  }
}

static double real_floor_mod(double a, double b) {
  const double rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* A double has so many more bits than a float that rounding to one and then the other does no harm. */
static double real_at(rq_binary_kind kind, double a, double b) {
  switch (kind) {
    case RQ_BINARY_ADD: return a + b;
    case RQ_BINARY_SUB: return a - b;
    case RQ_BINARY_MUL: return a * b;
    case RQ_BINARY_DIV: return a / b;
    case RQ_BINARY_SQUARED_DIFFERENCE: return (float)(a - b) * (float)(a - b);
    case RQ_BINARY_PRELU: return a >= 0 ? a : a * b;
    case RQ_BINARY_MAXIMUM: return a > b ? a : b;
    case RQ_BINARY_MINIMUM: return a < b ? a : b;
    case RQ_BINARY_POW: return powf((float)a, (float)b);
    case RQ_BINARY_FLOOR_DIV: return floor(a / b);
    case RQ_BINARY_FLOOR_MOD: return real_floor_mod(a, b);
    case RQ_BINARY_ATAN2: return atan2(a, b);
    default: return holds(kind, (a < b), a == b, (a > b));
  }
}

static int64_t wrapping_product(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }
static int64_t wrapping_difference(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }

static int64_t wrapping_power(int64_t base, int64_t exponent) {
  int64_t power = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_product(base, base))
    if (exponent % 2) power = wrapping_product(power, base);
  return power;
}

/* The least integer over -1 would trap, as would the zero divisor that callers refuse. */
static int64_t quotient(int64_t a, int64_t b) { return b == -1 || b == 0 ? wrapping_product(a, b) : a / b; }
static int64_t rest_of(int64_t a, int64_t b) { return b == -1 || b == 0 ? 0 : a % b; }
static bool truncates_upward(int64_t a, int64_t b) { return rest_of(a, b) != 0 && (a < 0) != (b < 0); }

static int64_t integer_at(rq_binary_kind kind, int bits, int64_t a, int64_t b) {
  switch (kind) {
    case RQ_BINARY_ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case RQ_BINARY_SUB: return wrapping_difference(a, b);
    case RQ_BINARY_MUL: return wrapping_product(a, b);
    case RQ_BINARY_DIV: return quotient(a, b);
    case RQ_BINARY_SQUARED_DIFFERENCE: return wrapping_power(wrapping_difference(a, b), 2);
    case RQ_BINARY_MAXIMUM: return rq_max(a, b);
    case RQ_BINARY_MINIMUM: return rq_min(a, b);
    case RQ_BINARY_POW: return wrapping_power(a, b);
    case RQ_BINARY_FLOOR_DIV: return quotient(a, b) - truncates_upward(a, b);
    case RQ_BINARY_FLOOR_MOD: return rest_of(a, b) + (truncates_upward(a, b) ? b : 0);
    case RQ_BINARY_AND: return a & b;
    case RQ_BINARY_OR: return a | b;
    case RQ_BINARY_XOR: return a ^ b;
    case RQ_BINARY_RIGHT_SHIFT: return a >> rq_clamp(b, 0, bits - 1);
    default: return holds(kind, (a < b), a == b, (a > b));
  }
}

static int32_t on_common_scale(const rq_operand *operand, int32_t x) {
  if (operand->rounding == RQ_OPERAND_SIGN) return x < 0 ? -1 : 1;
  const int32_t shifted =
      operand->headroom < 0 ? x >> -operand->headroom : rq_wrapping_shift(x, operand->headroom);
  const rq_multiplier m = operand->multiplier;
  if (operand->rounding == RQ_OPERAND_FLOORED) return rq_high_multiply(shifted, m.mantissa) >> -m.exponent;
  return rq_rescale(shifted, m, operand->rounding == RQ_OPERAND_ONCE ? RQ_ROUND_ONCE : RQ_ROUND_TWICE);
}

/* Multiplies by the divisor's reciprocal in fixed point, with both shifted up as far as they go. */
static int32_t rescaled_quotient(int32_t a, int32_t b, rq_multiplier multiplier) {
  const int32_t dividend = b < 0 ? -a : a;
  const uint32_t divisor = (uint32_t)(b < 0 ? -b : b);
  const int dividend_shift = __builtin_clrsb(dividend), divisor_shift = rq_leading_zeros(divisor | 1);
  const int32_t reciprocal = rq_fixed_one_over_one_plus((int32_t)(divisor << divisor_shift & INT32_MAX));
  const int32_t ratio = rq_high_multiply(rq_wrapping_shift(dividend, dividend_shift), reciprocal);
  const int32_t scaled = rq_high_multiply(ratio, multiplier.mantissa);
  const int exponent = multiplier.exponent - dividend_shift - (31 - divisor_shift);
  if (exponent > 0) return rq_saturating_shift(scaled, (int)rq_min(exponent, 31));
  return rq_rounding_shift(scaled, (int)rq_min(-exponent, 62));
}

static int32_t rescaled_result(const rq_binary *binary, int32_t a, int32_t b) {
  int64_t result = a;
  switch (binary->kind) {
    case RQ_BINARY_FIRST: break;
    case RQ_BINARY_MUL: result *= b; break;
    case RQ_BINARY_DIV: return rescaled_quotient(a, b, binary->multiplier);
    case RQ_BINARY_PRELU:
      if (a < 0) return rq_rescale(result * b, binary->negative_multiplier, binary->rounding);
      break;
    default:
      result = integer_at(binary->kind, 32, on_common_scale(&binary->a, a), on_common_scale(&binary->b, b));
      if (binary->kind >= RQ_BINARY_EQUAL) return (int32_t)result;
  }
  return rq_rescale(result, binary->multiplier, binary->rounding);
}

int32_t rq_binary_code_at(const rq_binary *binary, int32_t a, int32_t b) {
  const int64_t result = rescaled_result(binary, rq_wrap32((int64_t)a - binary->a.zero_point),
                                         rq_wrap32((int64_t)b - binary->b.zero_point));
  return rq_clamp(result + binary->zero_point, binary->min, binary->max);
}

static void apply_to_reals(const rq_binary *binary, size_t count, const void *const *in, void *out) {
  const rq_dtype dtype = binary->a.dtype;
  const double min = binary->float_min, max = binary->float_max;
  for (size_t i = 0; i < count; i++) {
    const double result = real_at(binary->kind, rq_load_real(dtype, in[0], i), rq_load_real(dtype, in[1], i));
    if (binary->output_type == RQ_BOOL)
      rq_store_int(RQ_BOOL, out, i, result != 0);
    else
      rq_store_real(dtype, out, i, result < min ? min : result > max ? max : result);
  }
}

static void apply_to_integers(const rq_binary *binary, size_t count, const void *const *in, void *out) {
  const rq_dtype dtype = binary->a.dtype;
  const int bits = 8 * (int)rq_dtype_size(dtype);
  const int64_t min = isinf(binary->float_min) ? INT64_MIN : (int64_t)binary->float_min;
  const int64_t max = isinf(binary->float_max) ? INT64_MAX : (int64_t)binary->float_max;
  for (size_t i = 0; i < count; i++) {
    const int64_t a = rq_load_int(dtype, in[0], i), b = rq_load_int(dtype, in[1], i);
    rq_store_int(binary->output_type, out, i, integer_at(binary->kind, bits, a, b));
    if (min > INT64_MIN) rq_store_int(dtype, out, i, rq_min(rq_max(rq_load_int(dtype, out, i), min), max));
  }
}

static void apply_to_codes(const rq_binary *binary, size_t count, const void *const *in, void *out) {
  for (size_t i = 0; i < count; i++) {
    const int32_t a = (int32_t)rq_load_int(binary->a.dtype, in[0], i);
    const int32_t b = binary->kind == RQ_BINARY_FIRST ? 0 : (int32_t)rq_load_int(binary->b.dtype, in[1], i);
    rq_store_int(binary->output_type, out, i, rq_binary_code_at(binary, a, b));
  }
}

void rq_binary_ref(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary *binary = params;
  if (binary->quantized)
    apply_to_codes(binary, count, in, out);
  else if (rq_dtype_in(binary->a.dtype, RQ_REALS))
    apply_to_reals(binary, count, in, out);
  else
    apply_to_integers(binary, count, in, out);
}
