/* The vector forms of kernels/binary.h. */
#ifndef RQ_KERNELS_LOOPS_BINARY_H
#define RQ_KERNELS_LOOPS_BINARY_H

#include "kernels/binary.h"
#include "kernels/loops/float_math.h"
#include "kernels/loops/select.h"

/* FLOOR_DIV or FLOOR_MOD. While the quotient is below 2^23, a double tells it from the nearest whole number,
 * and holds that number's product with `b` exactly. Beyond, the result is NaN, for the caller to replace. */
RQ_INLINE float floored_at(rq_binary_kind kind, float a, float b) {
  const double quotient = (double)a / b;
  const float nearest = nearest_whole((float)quotient);
  const float whole = select_float(nearest > quotient, nearest - 1, nearest);
  const float rest = (float)(a - (double)whole * b);
  const float result = kind == RQ_BINARY_FLOOR_DIV ? whole : copysignf(rest, select_float(rest == 0, a, b));
  return select_float(fabsf(nearest) < 0x1p23F, result, NAN);
}

RQ_INLINE float float_at(rq_binary_kind kind, float a, float b) {
  switch (kind) {
    case RQ_BINARY_ADD: return a + b;
    case RQ_BINARY_SUB: return a - b;
    case RQ_BINARY_MUL: return a * b;
    case RQ_BINARY_DIV: return a / b;
    case RQ_BINARY_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case RQ_BINARY_PRELU: return select_float(a >= 0, a, a * b);
    case RQ_BINARY_MAXIMUM: return a > b ? a : b;
    case RQ_BINARY_MINIMUM: return a < b ? a : b;
    case RQ_BINARY_POW: return powf(a, b);
    default: return floored_at(kind, a, b);
  }
}

RQ_INLINE void float_loop(rq_binary_kind kind, const rq_binary *binary, size_t count, const float *a,
                          const float *b, float *restrict out) {
  const float min = binary->float_min, max = binary->float_max;
  if (isinf(min) && isinf(max))
    for (size_t i = 0; i < count; i++) out[i] = float_at(kind, a[i], b[i]);
  else
    for (size_t i = 0; i < count; i++) out[i] = at_most(at_least(float_at(kind, a[i], b[i]), min), max);
  if (kind != RQ_BINARY_FLOOR_DIV && kind != RQ_BINARY_FLOOR_MOD) return;
  for (size_t i = 0; i < count; i++)
    if (isnan(out[i])) rq_binary_ref(binary, 1, (const void *[]){a + i, b + i}, out + i);
}

static void combine_floats(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary *binary = params;
  const float *a = in[0], *b = in[1];
  switch (binary->kind) {
    case RQ_BINARY_ADD: float_loop(RQ_BINARY_ADD, binary, count, a, b, out); break;
    case RQ_BINARY_SUB: float_loop(RQ_BINARY_SUB, binary, count, a, b, out); break;
    case RQ_BINARY_MUL: float_loop(RQ_BINARY_MUL, binary, count, a, b, out); break;
    case RQ_BINARY_DIV: float_loop(RQ_BINARY_DIV, binary, count, a, b, out); break;
    case RQ_BINARY_SQUARED_DIFFERENCE:
      float_loop(RQ_BINARY_SQUARED_DIFFERENCE, binary, count, a, b, out);
      break;
    case RQ_BINARY_PRELU: float_loop(RQ_BINARY_PRELU, binary, count, a, b, out); break;
    case RQ_BINARY_MAXIMUM: float_loop(RQ_BINARY_MAXIMUM, binary, count, a, b, out); break;
    case RQ_BINARY_MINIMUM: float_loop(RQ_BINARY_MINIMUM, binary, count, a, b, out); break;
    case RQ_BINARY_POW: float_loop(RQ_BINARY_POW, binary, count, a, b, out); break;
    case RQ_BINARY_FLOOR_DIV: float_loop(RQ_BINARY_FLOOR_DIV, binary, count, a, b, out); break;
    default: float_loop(RQ_BINARY_FLOOR_MOD, binary, count, a, b, out); break;
  }
}

/* One of a sum's operands has the larger scale, so that its rescaling is only a shift: then `is_shift` is
 * set. */
RQ_INLINE int32_t rescale_operand(const rq_operand_rescaling *rescaling, bool is_shift, int32_t x) {
  if (is_shift) return x * rescaling->high;
  const int32_t carry = (x * rescaling->low + rescaling->low_offset) >> rescaling->low_shift;
  return (x * rescaling->high + carry + rescaling->offset - (x >> 31 & rescaling->away)) >> rescaling->shift;
}

RQ_INLINE void code_loop(rq_binary_kind kind, rq_dtype dtype, bool b_is_shift,
                         rq_operand_rescaling a_rescaling, rq_operand_rescaling b_rescaling, size_t count,
                         const void *a, const void *b, int32_t *restrict results) {
  for (size_t i = 0; i < count; i++) {
    const int32_t x = (int32_t)rq_load_int(dtype, a, i) - a_rescaling.zero_point;
    const int32_t y =
        kind == RQ_BINARY_FIRST ? 1 : (int32_t)rq_load_int(dtype, b, i) - b_rescaling.zero_point;
    if (kind == RQ_BINARY_FIRST || kind == RQ_BINARY_MUL) {
      results[i] = kind == RQ_BINARY_FIRST ? x : (int16_t)x * (int16_t)y;
      continue;
    }
    const int32_t u = rescale_operand(&a_rescaling, false, x),
                  v = rescale_operand(&b_rescaling, b_is_shift, y);
    results[i] = kind == RQ_BINARY_ADD   ? u + v
                 : kind == RQ_BINARY_SUB ? u - v
                 : dtype == RQ_INT16     ? (u - v) * (u - v)
                                         : (int16_t)(u - v) * (int16_t)(u - v);
  }
}

static inline bool only_shifts(const rq_operand_rescaling *rescaling) {
  return !rescaling->low && !rescaling->shift;
}

/* For the kinds whose operands may change places. */
RQ_INLINE void symmetric_loop(rq_binary_kind kind, rq_dtype dtype, const rq_operand_rescaling rescalings[2],
                              size_t count, const void *a, const void *b, int32_t *results) {
  const bool swap = only_shifts(&rescalings[0]);
  if (swap || only_shifts(&rescalings[1]))
    code_loop(kind, dtype, true, rescalings[swap], rescalings[!swap], count, swap ? b : a, swap ? a : b,
              results);
  else
    code_loop(kind, dtype, false, rescalings[0], rescalings[1], count, a, b, results);
}

RQ_INLINE void combine_typed(rq_binary_kind kind, rq_dtype dtype, const rq_operand_rescaling rescalings[2],
                             size_t count, const void *a, const void *b, int32_t *results) {
  switch (kind) {
    case RQ_BINARY_ADD: symmetric_loop(RQ_BINARY_ADD, dtype, rescalings, count, a, b, results); break;
    case RQ_BINARY_SUB:
      code_loop(RQ_BINARY_SUB, dtype, false, rescalings[0], rescalings[1], count, a, b, results);
      break;
    case RQ_BINARY_MUL:
      code_loop(RQ_BINARY_MUL, dtype, false, rescalings[0], rescalings[1], count, a, b, results);
      break;
    case RQ_BINARY_FIRST:
      code_loop(RQ_BINARY_FIRST, dtype, false, rescalings[0], rescalings[1], count, a, b, results);
      break;
    default: symmetric_loop(RQ_BINARY_SQUARED_DIFFERENCE, dtype, rescalings, count, a, b, results); break;
  }
}

static void combine_codes(rq_binary_kind kind, rq_dtype a_type, rq_dtype b_type,
                          const rq_operand_rescaling rescalings[2], size_t count, const void *a,
                          const void *b, int32_t *restrict results) {
  if (kind == RQ_BINARY_MUL && a_type != b_type) {
    const int16_t zero_point = (int16_t)rescalings[1].zero_point;
    for (size_t i = 0; i < count; i++)
      results[i] = ((const int16_t *)a)[i] * (int16_t)(((const int8_t *)b)[i] - zero_point);
    return;
  }
  switch (a_type) {
    case RQ_INT8: combine_typed(kind, RQ_INT8, rescalings, count, a, b, results); break;
    case RQ_UINT8: combine_typed(kind, RQ_UINT8, rescalings, count, a, b, results); break;
    default: combine_typed(kind, RQ_INT16, rescalings, count, a, b, results); break;
  }
}

RQ_INLINE void replace_loop(rq_dtype dtype, int16_t zero_point, size_t count, const void *codes,
                            const void *others, void *restrict out) {
  for (size_t i = 0; i < count; i++) {
    const int16_t kept = (int16_t)rq_load_int(dtype, out, i), other = (int16_t)rq_load_int(dtype, others, i);
    const int mask = -((int16_t)rq_load_int(dtype, codes, i) < zero_point);
    rq_store_int(dtype, out, i, (other & mask) | (kept & ~mask));
  }
}

static void replace_negatives(const rq_operand *operand, size_t count, const void *codes, const void *others,
                              void *out) {
  const int16_t zero_point = (int16_t)operand->zero_point;
  switch (operand->dtype) {
    case RQ_INT8: replace_loop(RQ_INT8, zero_point, count, codes, others, out); break;
    case RQ_UINT8: replace_loop(RQ_UINT8, zero_point, count, codes, others, out); break;
    default: replace_loop(RQ_INT16, zero_point, count, codes, others, out); break;
  }
}

#endif
