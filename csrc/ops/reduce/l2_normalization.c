/* L2_NORMALIZATION: divides each row of the last axis by its length. A quantized output counts 128ths from
 * the middle of its type.
 *
 * [LiteRT internal/reference/integer_ops/l2normalization.h L2Normalization] */
#include <math.h>

#include "kernels/loops.h"
#include "ops/expect.h"
#include "ops/options.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/rows.h"
#include "quant/fixed_point.h"

enum { STEPS_PER_UNIT = 128 };

static bool has_loops(const rq_node *node) {
  return node->host->cpu && node->target->rounding == RQ_ROUND_TWICE;
}

rq_status rq_l2_normalization_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  int activation;
  RQ_TRY(
      rq_option_choice(node, "fused_activation_function", (const char *const[]){"NONE", NULL}, &activation));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  if (input->dtype != RQ_FLOAT32) {
    RQ_TRY(rq_expect_quantized(node, input));
    RQ_TRY(rq_expect_fixed_output(node, STEPS_PER_UNIT, rq_dtype_min(input->dtype) + STEPS_PER_UNIT));
    if (has_loops(node)) node->kernel = rq_choose_loops(node->host->cpu)->name;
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

/* A value becomes value * factor * multiplier. */
typedef struct {
  int32_t factor;
  rq_multiplier multiplier;
} scaling;

static scaling scaling_for(rq_dtype dtype, int64_t sum) {
  int halvings = 0; /* of the norm, where the targets' sum would overflow */
  for (; sum > INT32_MAX; sum /= 4) halvings++;
  rq_multiplier inverse = rq_inverse_sqrt_multiplier((int32_t)sum);
  inverse.exponent -= halvings;
  /* uint8 puts the factor of 128 in the value and int8 in the exponent, so they round differently. */
  if (dtype == RQ_UINT8) return (scaling){STEPS_PER_UNIT, inverse};
  inverse.exponent += 7;
  return (scaling){1, inverse};
}

static void quantized_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  (void)scratch;
  const rq_dtype dtype = rq_input(node, 0)->dtype;
  const int32_t zero_point = rq_input(node, 0)->zero_point, min = rq_dtype_min(dtype);
  int64_t sum = 0;
  for (size_t i = 0; i < length; i++) {
    const int64_t value = rq_load_int(dtype, in, i) - zero_point;
    sum += value * value;
  }
  const scaling s = scaling_for(dtype, sum);
  for (size_t i = 0; i < length; i++) {
    const int32_t steps =
        rq_rescale((rq_load_int(dtype, in, i) - zero_point) * s.factor, s.multiplier, node->target->rounding);
    rq_store_int(dtype, out, i, rq_clamp(steps + min + STEPS_PER_UNIT, min, rq_dtype_max(dtype)));
  }
}

/* The same in vectors, for RQ_ROUND_TWICE, where a positive exponent is a factor of the value. */
static void quantized_rows(const rq_node *node, size_t count, size_t length, const rq_row *rows) {
  const rq_loops *loops = rq_choose_loops(node->host->cpu);
  const rq_dtype dtype = rq_input(node, 0)->dtype;
  const int32_t zero_point = rq_input(node, 0)->zero_point;
  int64_t sums[RQ_MAX_ROWS];
  scaling scalings[RQ_MAX_ROWS];
  for (size_t i = 0; i < count; i++) sums[i] = loops->sum_squares(dtype, zero_point, length, rows[i].in);
  for (size_t i = 0; i < count; i++) scalings[i] = scaling_for(dtype, sums[i]);
  for (size_t i = 0; i < count; i++) {
    const int32_t left = (int32_t)rq_max(scalings[i].multiplier.exponent, 0);
    scalings[i].multiplier.exponent -= left;
    loops->rescale_bytes(dtype, zero_point, scalings[i].factor << left, scalings[i].multiplier, length,
                         rows[i].in, rows[i].out);
  }
}

rq_status rq_l2_normalization_run(const rq_node *node) {
  if (rq_input(node, 0)->dtype == RQ_FLOAT32) return rq_run_rows(node, float_row);
  return has_loops(node) ? rq_run_row_groups(node, quantized_rows) : rq_run_rows(node, quantized_row);
}
