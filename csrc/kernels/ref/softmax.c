/* The reference softmax, for 8-bit codes, int16 codes and floats.
 *
 * [LiteRT internal/reference/softmax.h Softmax]
 * [LiteRT internal/reference/softmax.h SoftmaxInt16] */
#include "kernels/softmax.h"

#include <float.h>

int32_t rq_greatest_code(rq_dtype dtype, size_t length, const void *codes) {
  int64_t top = INT32_MIN;
  for (size_t i = 0; i < length; i++) top = rq_max(top, rq_load_int(dtype, codes, i));
  return (int32_t)top;
}

rq_code_totals rq_weigh8_ref(const rq_softmax8 *softmax, size_t length, rq_dtype dtype, const void *in,
                             int32_t *weights) {
  const int32_t top = rq_greatest_code(dtype, length, in);
  uint64_t sum = 0;
  for (size_t i = 0; i < length; i++) {
    weights[i] = softmax->weights[top - rq_load_int(dtype, in, i)];
    sum += (uint64_t)rq_rounding_shift(weights[i], RQ_WEIGHT_SHIFT);
  }
  return (rq_code_totals){top, sum};
}

/* Where the targets' left shift would wrap, the result is far off the table anyway. */
static int32_t steps_below(const rq_softmax16 *softmax, int32_t distance) {
  if (softmax->to_table.exponent > 15 && distance > INT16_MAX) return UINT16_MAX;
  return -rq_rescale(-distance, softmax->to_table, softmax->rounds_once ? RQ_ROUND_ONCE : RQ_ROUND_TWICE);
}

rq_code_totals rq_weigh16_ref(const rq_softmax16 *softmax, size_t length, const int16_t *in,
                              int32_t *weights) {
  const int32_t top = rq_greatest_code(RQ_INT16, length, in);
  uint64_t sum = 0;
  for (size_t i = 0; i < length; i++) {
    const int32_t code = INT16_MAX - steps_below(softmax, top - in[i]);
    weights[i] = rq_look_up16(&softmax->exp, (int16_t)rq_max(code, INT16_MIN));
    sum += (uint64_t)weights[i];
  }
  return (rq_code_totals){top, sum};
}

void rq_normalize_ref(rq_fraction fraction, size_t length, const int32_t *weights, int32_t zero_point,
                      rq_dtype dtype, void *out) {
  for (size_t i = 0; i < length; i++) {
    const int64_t steps = rq_apply_fraction(fraction, (uint32_t)weights[i]);
    rq_store_int(dtype, out, i, rq_min(zero_point + steps, rq_dtype_max(dtype)));
  }
}

rq_float_totals rq_softmax_f32_ref(rq_math_fn *math, float beta, size_t length, const float *in, float *out,
                                   float *weights) {
  float top = -FLT_MAX, sum = 0;
  for (size_t i = 0; i < length; i++) top = in[i] > top ? in[i] : top;
  for (size_t i = 0; i < length; i++) weights[i] = (in[i] - top) * beta;
  math(&(rq_math){RQ_MATH_EXP}, length, weights, weights);
  for (size_t i = 0; i < length; i++) sum += weights[i];
  for (size_t i = 0; out && i < length; i++) out[i] = weights[i] / sum;
  return (rq_float_totals){top, sum};
}
