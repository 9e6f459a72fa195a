/* LOG_SOFTMAX along the last axis. A quantized output covers [-255/16, 0].
 *
 * [LiteRT internal/reference/log_softmax.h LogSoftmaxQuantized] */
#include <float.h>
#include <math.h>

#include "kernels/softmax.h"
#include "ops/expect.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/rows.h"
#include "quant/fixed_point.h"

enum { STEP_BITS = 4, STEPS_PER_UNIT = 1 << STEP_BITS };

typedef struct {
  rq_row_fn *row;
  rq_math_fn *math;
  rq_softmax8 fixed;
  rq_multiplier from_q5;
  int32_t exponents[RQ_DISTANCES]; /* in Q5, up to the radius */
  float weights[RQ_DISTANCES];
} log_softmax_plan;

static void float_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  const float *values = in;
  float *weights = scratch, top = -FLT_MAX, sum = 0;
  for (size_t i = 0; i < length; i++) top = values[i] > top ? values[i] : top;
  for (size_t i = 0; i < length; i++) weights[i] = values[i] - top;
  ((const log_softmax_plan *)node->plan)->math(&(rq_math){RQ_MATH_EXP}, length, weights, weights);
  for (size_t i = 0; i < length; i++) sum += weights[i];
  const float log_sum = logf(sum);
  for (size_t i = 0; i < length; i++) ((float *)out)[i] = values[i] - top - log_sum;
}

static void store_steps(rq_dtype dtype, void *out, size_t i, int64_t steps) {
  rq_store_int(dtype, out, i,
               rq_clamp(steps + rq_dtype_max(dtype), rq_dtype_min(dtype), rq_dtype_max(dtype)));
}

/* The targets' sum overflows from 4096 on; halving it adds log(2) to the logarithm instead. */
static int32_t log_of_sum(uint64_t sum) {
  const int32_t log_two_in_q5 = 46516320;
  int32_t halvings = 0;
  for (; sum > INT32_MAX; sum >>= 1) halvings++;
  return rq_fixed_log((int32_t)sum) + halvings * log_two_in_q5;
}

static void fixed_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  const log_softmax_plan *plan = node->plan;
  const rq_dtype dtype = rq_input(node, 0)->dtype;
  const int32_t top = rq_greatest_code(dtype, length, in);
  const int32_t log_sum = log_of_sum(rq_weigh_bytes(&plan->fixed, length, dtype, in, top, scratch));
  /* From this difference down, the result would not fit Q5. */
  const int64_t cutoff =
      plan->from_q5.exponent > 0 ? INT32_MIN : rq_rescale_twice(log_sum + INT32_MIN, plan->from_q5);
  const int64_t farthest = rq_min(-cutoff - 1, plan->fixed.radius);
  const int32_t max = rq_dtype_max(dtype);
  for (size_t i = 0; i < length; i++) { /* modulo 256, int8 and uint8 are alike */
    const uint8_t distance = (uint8_t)(top - ((const uint8_t *)in)[i]);
    const int64_t steps =
        rq_rounding_divide((int64_t)plan->exponents[distance] - log_sum, 1 << (26 - STEP_BITS));
    ((uint8_t *)out)[i] = (uint8_t)(max + rq_clamp(distance > farthest ? -UINT8_MAX : steps, -UINT8_MAX, 0));
  }
}

static void float_table_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  (void)scratch;
  const log_softmax_plan *plan = node->plan;
  const rq_tensor *input = rq_input(node, 0);
  const int32_t top = rq_greatest_code(input->dtype, length, in);
  float sum = 0;
  for (size_t i = 0; i < length; i++) sum += plan->weights[top - rq_load_int(input->dtype, in, i)];
  const float slope = input->scale * STEPS_PER_UNIT,
              offset = (input->scale * (float)top + logf(sum)) * STEPS_PER_UNIT;
  for (size_t i = 0; i < length; i++)
    store_steps(input->dtype, out, i,
                rq_saturate32(rintf(slope * (float)rq_load_int(input->dtype, in, i) - offset)));
}

rq_status rq_log_softmax_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  RQ_TRY(rq_prepare_rows(node));
  log_softmax_plan plan = {.row = float_row, .math = rq_choose_math(node->host->cpu)};
  if (input->dtype != RQ_FLOAT32) {
    RQ_TRY(rq_expect_quantized(node, input));
    RQ_TRY(rq_expect_fixed_output(node, STEPS_PER_UNIT, rq_dtype_max(input->dtype)));
    if (rq_dtype_in(input->dtype, node->target->reduce.float_log_softmax)) {
      plan.row = float_table_row;
      rq_fill_float_weights(input->scale, plan.weights);
    } else {
      plan.row = fixed_row;
      rq_derive_softmax8(input->scale, &plan.fixed);
      const rq_multiplier to_q5 = plan.fixed.to_q5;
      for (int32_t distance = 0; distance < RQ_DISTANCES && distance <= plan.fixed.radius; distance++)
        plan.exponents[distance] = rq_rescale_twice(-distance, to_q5);
      plan.from_q5 = rq_make_multiplier(ldexp(1, 31 - to_q5.exponent) / (double)rq_max(to_q5.mantissa, 1));
    }
  }
  return rq_store_plan(node, &plan, sizeof plan);
}

rq_status rq_log_softmax_run(const rq_node *node) {
  return rq_run_rows(node, ((const log_softmax_plan *)node->plan)->row);
}
