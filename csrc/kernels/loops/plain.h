/* The vector forms of kernels/binary.h that rescale nothing: comparisons, and arithmetic on integers as they
 * stand. */
#ifndef RQ_KERNELS_LOOPS_PLAIN_H
#define RQ_KERNELS_LOOPS_PLAIN_H

#include "base/dtype.h"
#include "base/numbers.h"
#include "kernels/binary.h"
#include "kernels/inline.h"

RQ_INLINE bool is_less(rq_dtype dtype, const void *a, const void *b, size_t i) {
  if (dtype == RQ_FLOAT32) return ((const float *)a)[i] < ((const float *)b)[i];
  return rq_load_int(dtype, a, i) < rq_load_int(dtype, b, i);
}

RQ_INLINE bool is_equal(rq_dtype dtype, const void *a, const void *b, size_t i) {
  if (dtype == RQ_FLOAT32) return ((const float *)a)[i] == ((const float *)b)[i];
  return rq_load_int(dtype, a, i) == rq_load_int(dtype, b, i);
}

/* One loop serves all six comparisons. */
RQ_INLINE void compare_loop(rq_binary_kind kind, rq_dtype dtype, size_t count, const void *const *in,
                            uint8_t *restrict out) {
  const bool swap = kind == RQ_BINARY_GREATER || kind == RQ_BINARY_GREATER_EQUAL;
  const void *a = in[swap], *b = in[!swap];
  const uint8_t if_less = kind >= RQ_BINARY_LESS, negate = kind == RQ_BINARY_NOT_EQUAL;
  const uint8_t if_equal = kind != RQ_BINARY_LESS && kind != RQ_BINARY_GREATER;
  for (size_t i = 0; i < count; i++)
    out[i] =
        (uint8_t)(((is_less(dtype, a, b, i) & if_less) | (is_equal(dtype, a, b, i) & if_equal)) ^ negate);
}

static void compare(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary *binary = params;
  switch (binary->a.dtype) {
    case RQ_FLOAT32: compare_loop(binary->kind, RQ_FLOAT32, count, in, out); break;
    case RQ_BOOL: compare_loop(binary->kind, RQ_BOOL, count, in, out); break;
    case RQ_INT16: compare_loop(binary->kind, RQ_INT16, count, in, out); break;
    case RQ_INT32: compare_loop(binary->kind, RQ_INT32, count, in, out); break;
    default: compare_loop(binary->kind, RQ_INT64, count, in, out); break;
  }
}

/* As in the reference, dividing by -1 or 0 multiplies, since it could trap. */
RQ_INLINE uint64_t plain_quotient(rq_binary_kind kind, rq_dtype dtype, int64_t a, int64_t b) {
  const int64_t factor = b == -1 || b == 0 ? b : 1, divisor = b == -1 || b == 0 ? 1 : b;
  const int64_t quotient = dtype == RQ_INT32 ? (int32_t)a / (int32_t)divisor : a / divisor;
  const int64_t rest = a - quotient * divisor, above = (kind != RQ_BINARY_DIV) & (rest != 0) & ((a ^ b) < 0);
  return kind == RQ_BINARY_FLOOR_MOD ? (uint64_t)(rest + (b & -above))
                                     : (uint64_t)quotient * (uint64_t)factor - (uint64_t)above;
}

/* Shifts in 32 bits where it can, since few processors shift signed vectors of 64. */
RQ_INLINE uint64_t plain_shift(rq_dtype dtype, int64_t a, int64_t b) {
  if (dtype == RQ_UINT32) return (uint32_t)a >> ((uint32_t)b > 31 ? 31 : (uint32_t)b);
  if (dtype == RQ_INT32)
    return (uint64_t)((int32_t)a >> ((int32_t)b < 0 ? 0 : (int32_t)b > 31 ? 31 : (int32_t)b));
  return (uint64_t)(a >> rq_clamp(b, 0, 63));
}

RQ_INLINE uint64_t plain_at(rq_binary_kind kind, rq_dtype dtype, int64_t a, int64_t b) {
  switch (kind) {
    case RQ_BINARY_ADD: return (uint64_t)a + (uint64_t)b;
    case RQ_BINARY_SUB: return (uint64_t)a - (uint64_t)b;
    case RQ_BINARY_MUL: return (uint64_t)a * (uint64_t)b;
    case RQ_BINARY_SQUARED_DIFFERENCE: return ((uint64_t)a - (uint64_t)b) * ((uint64_t)a - (uint64_t)b);
    case RQ_BINARY_MAXIMUM: return (uint64_t)(a > b ? a : b);
    case RQ_BINARY_MINIMUM: return (uint64_t)(a < b ? a : b);
    case RQ_BINARY_AND: return (uint64_t)(a & b);
    case RQ_BINARY_OR: return (uint64_t)(a | b);
    case RQ_BINARY_XOR: return (uint64_t)(a ^ b);
    case RQ_BINARY_RIGHT_SHIFT: return plain_shift(dtype, a, b);
    default: return plain_quotient(kind, dtype, a, b);
  }
}

RQ_INLINE void plain_loop(rq_binary_kind kind, rq_dtype dtype, size_t count, const void *const *in,
                          void *restrict out) {
  const void *a = in[0], *b = in[1];
  for (size_t i = 0; i < count; i++)
    rq_store_int(dtype, out, i,
                 (int64_t)plain_at(kind, dtype, rq_load_int(dtype, a, i), rq_load_int(dtype, b, i)));
}

RQ_INLINE void index_loop(rq_binary_kind kind, rq_dtype dtype, size_t count, const void *const *in,
                          void *out) {
  if (dtype == RQ_UINT32 && (kind == RQ_BINARY_MUL || kind == RQ_BINARY_RIGHT_SHIFT))
    plain_loop(kind, RQ_UINT32, count, in, out);
  else if (dtype == RQ_INT32)
    plain_loop(kind, RQ_INT32, count, in, out);
  else
    plain_loop(kind, RQ_INT64, count, in, out);
}

RQ_INLINE void extreme_loop(rq_binary_kind kind, rq_dtype dtype, size_t count, const void *const *in,
                            void *out) {
  switch (dtype) {
    case RQ_INT8: plain_loop(kind, RQ_INT8, count, in, out); break;
    case RQ_UINT8: plain_loop(kind, RQ_UINT8, count, in, out); break;
    case RQ_INT16: plain_loop(kind, RQ_INT16, count, in, out); break;
    default: index_loop(kind, dtype, count, in, out); break;
  }
}

static void combine_integers(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary *binary = params;
  const rq_dtype dtype = binary->a.dtype;
  switch (binary->kind) {
    case RQ_BINARY_ADD: index_loop(RQ_BINARY_ADD, dtype, count, in, out); break;
    case RQ_BINARY_SUB: index_loop(RQ_BINARY_SUB, dtype, count, in, out); break;
    case RQ_BINARY_MUL: index_loop(RQ_BINARY_MUL, dtype, count, in, out); break;
    case RQ_BINARY_DIV: index_loop(RQ_BINARY_DIV, dtype, count, in, out); break;
    case RQ_BINARY_SQUARED_DIFFERENCE: index_loop(RQ_BINARY_SQUARED_DIFFERENCE, dtype, count, in, out); break;
    case RQ_BINARY_FLOOR_DIV: index_loop(RQ_BINARY_FLOOR_DIV, dtype, count, in, out); break;
    case RQ_BINARY_FLOOR_MOD: index_loop(RQ_BINARY_FLOOR_MOD, dtype, count, in, out); break;
    case RQ_BINARY_MAXIMUM: extreme_loop(RQ_BINARY_MAXIMUM, dtype, count, in, out); break;
    case RQ_BINARY_MINIMUM: extreme_loop(RQ_BINARY_MINIMUM, dtype, count, in, out); break;
    case RQ_BINARY_RIGHT_SHIFT: index_loop(RQ_BINARY_RIGHT_SHIFT, dtype, count, in, out); break;
    case RQ_BINARY_XOR: plain_loop(RQ_BINARY_XOR, RQ_UINT8, count * rq_dtype_size(dtype), in, out); break;
    case RQ_BINARY_AND: plain_loop(RQ_BINARY_AND, RQ_BOOL, count, in, out); break;
    default: plain_loop(RQ_BINARY_OR, RQ_BOOL, count, in, out); break;
  }
}

#endif
