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

uint64_t rq_weigh_bytes(const rq_softmax8 *softmax, size_t length, rq_dtype dtype, const void *in,
                        int32_t top, int32_t *weights) {
  uint64_t sum = 0;
  for (size_t i = 0; i < length; i++) {
    weights[i] = softmax->weights[top - rq_load_int(dtype, in, i)];
    sum += (uint64_t)rq_rounding_shift(weights[i], RQ_WEIGHT_SHIFT);
  }
  return sum;
}

void rq_softmax8_ref(const rq_softmax8 *softmax, size_t length, rq_dtype input_type, const void *in,
                     rq_dtype output_type, void *out, int32_t *weights) {
  const int32_t top = rq_greatest_code(input_type, length, in);
  const uint64_t sum = rq_weigh_bytes(softmax, length, input_type, in, top, weights);
  const rq_fraction fraction = rq_softmax8_normalizer(sum, output_type);
  const int64_t min = rq_dtype_min(output_type), max = rq_dtype_max(output_type);
  for (size_t i = 0; i < length; i++)
    rq_store_int(output_type, out, i, rq_min(min + rq_apply_fraction(fraction, (uint32_t)weights[i]), max));
}

/* Where the targets' left shift would wrap, the result is far off the table anyway. */
static int32_t steps_below(const rq_softmax16 *softmax, int32_t distance) {
  if (softmax->to_table.exponent > 15 && distance > INT16_MAX) return UINT16_MAX;
  return -rq_rescale(-distance, softmax->to_table, softmax->rounds_once ? RQ_ROUND_ONCE : RQ_ROUND_TWICE);
}

void rq_softmax16_ref(const rq_softmax16 *softmax, size_t length, const int16_t *in, int16_t *out,
                      int32_t *weights) {
  const int32_t top = rq_greatest_code(RQ_INT16, length, in);
  uint64_t sum = 0;
  for (size_t i = 0; i < length; i++) {
    const int32_t code = INT16_MAX - steps_below(softmax, top - in[i]);
    weights[i] = rq_look_up16(&softmax->exp, (int16_t)rq_max(code, INT16_MIN));
    sum += (uint64_t)weights[i];
  }
  const rq_fraction fraction = rq_softmax16_normalizer(softmax, sum);
  for (size_t i = 0; i < length; i++)
    out[i] = (int16_t)rq_min(rq_apply_fraction(fraction, (uint32_t)weights[i]), INT16_MAX);
}

void rq_softmax_f32_ref(rq_math_fn *math, float beta, size_t length, const float *in, float *out,
                        float *weights) {
  float top = -FLT_MAX, sum = 0;
  for (size_t i = 0; i < length; i++) top = in[i] > top ? in[i] : top;
  for (size_t i = 0; i < length; i++) weights[i] = (in[i] - top) * beta;
  math(&(rq_math){RQ_MATH_EXP}, length, weights, weights);
  for (size_t i = 0; i < length; i++) sum += weights[i];
  for (size_t i = 0; i < length; i++) out[i] = weights[i] / sum;
}
