/* L2_NORMALIZATION: divides each row of the last axis by its length. A quantized output counts 128ths from
 * the middle of its type.
 *
 * [LiteRT internal/reference/integer_ops/l2normalization.h L2Normalization] */
#include <math.h>

#include "kernels/inline.h"
#include "ops/expect.h"
#include "ops/options.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/rows.h"
#include "quant/fixed_point.h"

enum { STEPS_PER_UNIT = 128 };

rq_status rq_l2_normalization_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  int activation;
  RQ_TRY(
      rq_option_choice(node, "fused_activation_function", (const char *const[]){"NONE", NULL}, &activation));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  if (input->dtype != RQ_FLOAT32) {
    RQ_TRY(rq_expect_quantized(node, input));
    RQ_TRY(rq_expect_fixed_output(node, STEPS_PER_UNIT, rq_dtype_min(input->dtype) + STEPS_PER_UNIT));
  }
  return rq_prepare_rows(node);
}

static void float_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  (void)node, (void)scratch;
  const float *values = in, least_norm = 1e-6F;
  float sum = 0;
  for (size_t i = 0; i < length; i++) sum += values[i] * values[i];
  const float norm = rq_clamp_float(sqrtf(sum), least_norm, INFINITY);
  for (size_t i = 0; i < length; i++) ((float *)out)[i] = values[i] / norm;
}

RQ_INLINE void normalize_codes(rq_dtype dtype, const rq_node *node, size_t length, const void *in,
                               void *out) {
  const int32_t zero_point = rq_input(node, 0)->zero_point, min = rq_dtype_min(dtype);
  int64_t sum = 0;
  for (size_t i = 0; i < length; i++) {
    const int16_t value = (int16_t)(rq_load_int(dtype, in, i) - zero_point);
    sum += (int32_t)(value * value);
  }
  int halvings = 0; /* of the norm, where the targets' sum would overflow */
  for (; sum > INT32_MAX; sum /= 4) halvings++;
  rq_multiplier inverse = rq_inverse_sqrt_multiplier((int32_t)sum);
  inverse.exponent -= halvings;

  /* int8 puts the factor of 128 in the exponent and uint8 in the value, so they round differently. */
  const int32_t factor = dtype == RQ_INT8 ? 1 : STEPS_PER_UNIT;
  if (dtype == RQ_INT8) inverse.exponent += 7;
  const rq_rounding rounding = node->target->rounding;
  for (size_t i = 0; i < length; i++) {
    const int32_t value = ((int32_t)rq_load_int(dtype, in, i) - zero_point) * factor;
    const int32_t steps = /* the usual rounding is inlined */
        rounding == RQ_ROUND_TWICE ? rq_rescale_twice(value, inverse) : rq_rescale(value, inverse, rounding);
    rq_store_int(dtype, out, i, rq_clamp(steps + min + STEPS_PER_UNIT, min, rq_dtype_max(dtype)));
  }
}

static void quantized_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  (void)scratch;
  if (rq_input(node, 0)->dtype == RQ_INT8)
    normalize_codes(RQ_INT8, node, length, in, out);
  else
    normalize_codes(RQ_UINT8, node, length, in, out);
}

rq_status rq_l2_normalization_run(const rq_node *node) {
  return rq_run_rows(node, rq_input(node, 0)->dtype == RQ_FLOAT32 ? float_row : quantized_row);
}
