/* The loops that need a high multiply in each lane: DIV of codes, and L2_NORMALIZATION of bytes. */
#ifndef RQ_KERNELS_LOOPS_FIXED_POINT_H
#define RQ_KERNELS_LOOPS_FIXED_POINT_H

#include "base/reals.h"
#include "kernels/binary.h"
#include "kernels/inline.h"
#include "quant/fixed_point.h"

/* rq_clamp, without leaving 32-bit lanes. */
RQ_INLINE int32_t clamp_lane(int32_t x, int32_t min, int32_t max) {
  const int32_t raised = x < min ? min : x;
  return raised > max ? max : raised;
}

/* rq_rounding_shift, for any `x` but the least and a shift in [0, 31]. */
RQ_INLINE int32_t round_lane(int32_t x, int32_t shift) {
  const int32_t magnitude = (int32_t)(((uint32_t)(x < 0 ? -x : x) + (1U << shift >> 1)) >> shift);
  return x < 0 ? -magnitude : magnitude;
}

/* For `x` in [1, 2^24]. A float's exponent stands in for the count of leading zeros, which AVX2 lacks. */
RQ_INLINE int32_t log2_below(int32_t x) { return (int32_t)(rq_bits_of_float((float)x) >> 23) - 127; }

/* As the reference's rescaled_quotient. `scaled` is 0 or at least 2^28 in magnitude, so a quotient that is to
 * be shifted left saturates any code as it stands. */
RQ_INLINE int32_t quotient_at(int32_t a, int32_t b, rq_multiplier multiplier) {
  const int32_t dividend = b < 0 ? -a : a, divisor = clamp_lane(b < 0 ? -b : b, 1, INT32_MAX);
  const int32_t headroom = 31 - log2_below(2 * (dividend ^ dividend >> 31) + 1),
                logarithm = log2_below(divisor);
  const int32_t reciprocal =
      rq_fixed_one_over_one_plus((int32_t)((uint32_t)divisor << (31 - logarithm) & INT32_MAX));
  const int32_t ratio = rq_wrapping_high_multiply((int32_t)((uint32_t)dividend << headroom), reciprocal);
  const int32_t scaled = rq_wrapping_high_multiply(ratio, multiplier.mantissa);
  const int32_t shift = headroom + logarithm - multiplier.exponent;
  return round_lane(scaled, clamp_lane(shift, 1, 31)) & -(shift < 32);
}

RQ_INLINE void divide_loop(rq_dtype dtype, rq_binary binary, size_t count, const void *a, const void *b,
                           void *restrict out) {
  for (size_t i = 0; i < count; i++) {
    const int32_t steps =
        quotient_at((int32_t)rq_load_int(dtype, a, i) - binary.a.zero_point,
                    (int32_t)rq_load_int(dtype, b, i) - binary.b.zero_point, binary.multiplier);
    rq_store_int(dtype, out, i, clamp_lane(steps + binary.zero_point, binary.min, binary.max));
  }
}

static void divide_codes(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary *binary = params;
  switch (binary->a.dtype) {
    case RQ_INT8: divide_loop(RQ_INT8, *binary, count, in[0], in[1], out); break;
    case RQ_UINT8: divide_loop(RQ_UINT8, *binary, count, in[0], in[1], out); break;
    default: divide_loop(RQ_INT16, *binary, count, in[0], in[1], out); break;
  }
}

/* With its top bit flipped, an int8 code counts up from the least, as a uint8 code does. */
RQ_INLINE int16_t centred_byte(uint8_t code, int32_t least, int32_t zero_point) {
  return (int16_t)((code ^ (uint8_t)least) + least - zero_point);
}

static int64_t sum_squares(rq_dtype dtype, int32_t zero_point, size_t count, const uint8_t *codes) {
  enum { SAFE_RUN = 1 << 15 }; /* of squares in 32 bits */
  const int32_t least = rq_dtype_min(dtype);
  int64_t sum = 0;
  for (size_t first = 0; first < count; first += SAFE_RUN) {
    int32_t run = 0;
    for (size_t i = first; i < rq_min_size(count, first + SAFE_RUN); i++) {
      const int16_t value = centred_byte(codes[i], least, zero_point);
      run += value * value;
    }
    sum += run;
  }
  return sum;
}

static void rescale_bytes(rq_dtype dtype, int32_t zero_point, int32_t factor, rq_multiplier multiplier,
                          size_t count, const uint8_t *codes, uint8_t *restrict out) {
  const int32_t least = rq_dtype_min(dtype);
  for (size_t i = 0; i < count; i++) {
    const int32_t high =
        rq_wrapping_high_multiply(centred_byte(codes[i], least, zero_point) * factor, multiplier.mantissa);
    out[i] = (uint8_t)(clamp_lane(round_lane(high, -multiplier.exponent), INT8_MIN, INT8_MAX) + 128 + least);
  }
}

#endif
