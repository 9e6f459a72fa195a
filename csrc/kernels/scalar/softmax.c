/* Portable softmax.
 *
 * The reference's passes over a row, with one type in each loop so that compilers vectorize them. */
#include "kernels/softmax.h"

#include <float.h>

#include "kernels/inline.h"

enum { LANES = 8 };

rq_code_totals rq_weigh8_scalar(const rq_softmax8 *softmax, size_t length, rq_dtype dtype, const void *codes,
                                int32_t *restrict weights) {
  const uint8_t *in = codes, flip = (uint8_t)rq_dtype_min(dtype);
  uint8_t top = 0;
  for (size_t i = 0; i < length; i++) {
    const uint8_t code = in[i] ^ flip;
    top = code > top ? code : top;
  }
  uint64_t sum = 0;
  for (size_t i = 0; i < length; i++) {
    weights[i] = softmax->weights[top - (in[i] ^ flip)];
    sum += ((uint32_t)weights[i] + (1 << RQ_WEIGHT_SHIFT >> 1)) >> RQ_WEIGHT_SHIFT;
  }
  return (rq_code_totals){top + rq_dtype_min(dtype), sum};
}

rq_code_totals rq_weigh16_scalar(const rq_softmax16 *softmax, size_t length, const int16_t *in,
                                 int32_t *restrict weights) {
  if (softmax->to_table.exponent > 15) return rq_weigh16_ref(softmax, length, in, weights);
  const rq_fraction to_table = rq_steps_to_table(softmax);
  int16_t top = INT16_MIN;
  for (size_t i = 0; i < length; i++) top = in[i] > top ? in[i] : top;
  uint64_t sum = 0;
  for (size_t i = 0; i < length; i++) {
    const int64_t steps = rq_min(rq_apply_fraction(to_table, (uint32_t)(top - in[i])), UINT16_MAX);
    weights[i] = rq_look_up16(&softmax->exp, (int16_t)(INT16_MAX - steps));
    sum += (uint64_t)weights[i];
  }
  return (rq_code_totals){top, sum};
}

RQ_INLINE void normalize(rq_fraction fraction, size_t length, const int32_t *weights, int32_t zero_point,
                         rq_dtype dtype, void *restrict out) {
  const uint32_t most = (uint32_t)(rq_dtype_max(dtype) - zero_point);
  for (size_t i = 0; i < length; i++) {
    const uint32_t steps = rq_apply_fraction(fraction, (uint32_t)weights[i]);
    rq_store_int(dtype, out, i, zero_point + (int32_t)(steps < most ? steps : most));
  }
}

void rq_normalize_scalar(rq_fraction fraction, size_t length, const int32_t *weights, int32_t zero_point,
                         rq_dtype dtype, void *out) {
  switch (dtype) {
    case RQ_INT8: normalize(fraction, length, weights, zero_point, RQ_INT8, out); break;
    case RQ_UINT8: normalize(fraction, length, weights, zero_point, RQ_UINT8, out); break;
    default: normalize(fraction, length, weights, zero_point, RQ_INT16, out); break;
  }
}

RQ_INLINE float join(bool add, float so_far, float value) {
  return add ? so_far + value : value > so_far ? value : so_far;
}

/* The sum or else the greatest of the values and `start`, in lanes: a compiler may not reorder floats
 * itself. */
RQ_INLINE float fold(bool add, float start, size_t length, const float *values) {
  float lanes[LANES], result = start;
  for (size_t lane = 0; lane < LANES; lane++) lanes[lane] = start;
  size_t i = 0;
  for (; i + LANES <= length; i += LANES)
#pragma GCC unroll 1
    for (size_t lane = 0; lane < LANES; lane++) lanes[lane] = join(add, lanes[lane], values[i + lane]);
  for (; i < length; i++) result = join(add, result, values[i]);
  for (size_t lane = 0; lane < LANES; lane++) result = join(add, result, lanes[lane]);
  return result;
}

rq_float_totals rq_softmax_f32_scalar(rq_math_fn *math, float beta, size_t length, const float *in,
                                      float *out, float *weights) {
  const float top = fold(false, -FLT_MAX, length, in);
  for (size_t i = 0; i < length; i++) weights[i] = (in[i] - top) * beta;
  math(&(rq_math){RQ_MATH_EXP}, length, weights, weights);
  const float sum = fold(true, 0, length, weights);
  for (size_t i = 0; out && i < length; i++) out[i] = weights[i] / sum;
  return (rq_float_totals){top, sum};
}
