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

enum { STEP_BITS = 4, STEPS_PER_UNIT = 1 << STEP_BITS, SHORT_ROW = 8 };

typedef struct {
  const rq_softmax_kernel *kernel;
  rq_rows_fn *group; /* NULL for float_table_row */
  const void *pairs; /* from rq_tabulate_pairs, or NULL */
  rq_math_fn *math;
  rq_softmax8 fixed;
  rq_multiplier from_q5;
  int32_t exponents[RQ_DISTANCES]; /* in Q5, up to the radius */
  float weights[RQ_DISTANCES];
} log_softmax_plan;

/* Rows too short for a vector take their exponentials together. */
static void weigh_short_rows(rq_math_fn *math, size_t count, size_t length, const rq_row *rows,
                             rq_float_totals *totals) {
  const float *in = rows->in;
  float *weights = rows->scratch;
  for (size_t row = 0, first = 0; row < count; row++, first += length) {
    float top = -FLT_MAX;
    for (size_t i = first; i < first + length; i++) top = in[i] > top ? in[i] : top;
    for (size_t i = first; i < first + length; i++) weights[i] = in[i] - top;
    totals[row] = (rq_float_totals){top, 0};
  }
  math(&(rq_math){RQ_MATH_EXP}, count * length, weights, weights);
  for (size_t row = 0; row < count; row++)
    for (size_t i = 0; i < length; i++) totals[row].sum += *weights++;
}

static void float_rows(const rq_node *node, size_t count, size_t length, const rq_row *rows) {
  const log_softmax_plan *plan = node->plan;
  rq_float_totals totals[RQ_MAX_ROWS];
  if (length < SHORT_ROW)
    weigh_short_rows(plan->math, count, length, rows, totals);
  else
    for (size_t row = 0; row < count; row++)
      totals[row] = plan->kernel->of_floats(plan->math, 1, length, rows[row].in, NULL, rows[row].scratch);
  for (size_t row = 0; row < count; row++) {
    const float *in = rows[row].in, top = totals[row].top, log_sum = logf(totals[row].sum);
    float *out = rows[row].out;
    for (size_t i = 0; i < length; i++) out[i] = in[i] - top - log_sum;
  }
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

/* Modulo 256, int8 and uint8 are alike. */
static void subtract_log(const log_softmax_plan *plan, int32_t top, int32_t log_sum, int32_t max,
                         size_t length, const uint8_t *in, uint8_t *out) {
  enum { SHIFT = 26 - STEP_BITS };
  /* From this difference down, the result would not fit Q5. */
  const int64_t cutoff =
      plan->from_q5.exponent > 0 ? INT32_MIN : rq_rescale_twice(log_sum + INT32_MIN, plan->from_q5);
  const int64_t farthest = rq_min(-cutoff - 1, plan->fixed.radius),
                rounded_log = log_sum + (1LL << (SHIFT - 1));
  for (size_t i = 0; i < length; i++) {
    const uint8_t distance = (uint8_t)(top - in[i]);
    const int64_t steps = rq_min((rounded_log - plan->exponents[distance]) >> SHIFT, UINT8_MAX);
    out[i] = (uint8_t)(max - (steps | -(distance > farthest))); /* all ones is 255 steps too */
  }
}

static void fixed_rows(const rq_node *node, size_t count, size_t length, const rq_row *rows) {
  const log_softmax_plan *plan = node->plan;
  const rq_dtype dtype = rq_input(node, 0)->dtype;
  rq_code_totals totals[RQ_MAX_ROWS];
  int32_t logs[RQ_MAX_ROWS];
  for (size_t i = 0; i < count; i++)
    totals[i] = plan->kernel->weigh8(&plan->fixed, length, dtype, rows[i].in, rows[i].scratch);
  for (size_t i = 0; i < count; i++) logs[i] = log_of_sum(totals[i].sum);
  for (size_t i = 0; i < count; i++)
    subtract_log(plan, totals[i].top, logs[i], rq_dtype_max(dtype), length, rows[i].in, rows[i].out);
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
  log_softmax_plan *plan = node->plan = rq_plan_memory(node, 1, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  plan->kernel = rq_choose_softmax(node->host->cpu);
  if (input->dtype == RQ_FLOAT32) {
    plan->group = float_rows;
    plan->math = rq_choose_math(node->host->cpu);
    node->kernel = plan->kernel->name;
    return RQ_OK;
  }
  RQ_TRY(rq_expect_quantized(node, input));
  RQ_TRY(rq_expect_fixed_output(node, STEPS_PER_UNIT, rq_dtype_max(input->dtype)));
  if (rq_dtype_in(input->dtype, node->target->reduce.float_log_softmax)) {
    rq_fill_float_weights(input->scale, plan->weights);
    return RQ_OK;
  }
  plan->group = fixed_rows;
  node->kernel = plan->kernel->name;
  rq_derive_softmax8(input->scale, &plan->fixed);
  const rq_multiplier to_q5 = plan->fixed.to_q5;
  for (int32_t distance = 0; distance < RQ_DISTANCES && distance <= plan->fixed.radius; distance++)
    plan->exponents[distance] = rq_rescale_twice(-distance, to_q5);
  plan->from_q5 = rq_make_multiplier(ldexp(1, 31 - to_q5.exponent) / (double)rq_max(to_q5.mantissa, 1));
  return rq_tabulate_pairs(node, fixed_rows, &plan->pairs);
}

rq_status rq_log_softmax_run(const rq_node *node) {
  const log_softmax_plan *plan = node->plan;
  if (plan->pairs) return rq_look_up_pairs(node, plan->pairs);
  return plan->group ? rq_run_row_groups(node, plan->group) : rq_run_rows(node, float_table_row);
}
