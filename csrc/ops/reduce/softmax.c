/* SOFTMAX along the last axis.
 *
 * [LiteRT activations.cc SoftmaxPrepare] */
#include "kernels/softmax.h"

#include <float.h>
#include <math.h>

#include "base/reals.h"
#include "kernels/values.h"
#include "ops/expect.h"
#include "ops/options.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/rows.h"

enum { SHORT_ROW = 8, SHORT_ROWS_PER_TASK = 1024 };

typedef struct {
  const rq_softmax_kernel *kernel;
  rq_rows_fn *group;
  rq_row_fn *row; /* if `group` is each_row */
  float beta;
  const void *pairs; /* from rq_tabulate_pairs, or NULL */
  union {
    rq_math_fn *math;
    rq_softmax8 fixed8;
    rq_softmax16 fixed16;
    float weights[RQ_DISTANCES];
    uint16_t integer_weights[RQ_DISTANCES];
  };
} softmax_plan;

static void each_row(const rq_node *node, size_t count, size_t length, const rq_row *rows) {
  const softmax_plan *plan = node->plan;
  for (size_t i = 0; i < count; i++) plan->row(node, length, rows[i].in, rows[i].out, rows[i].scratch);
}

static void float_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  const softmax_plan *plan = node->plan;
  plan->kernel->of_floats(plan->math, plan->beta, length, in, out, scratch);
}

/* Rows too short for a vector take their exponentials together, in the output. */
static void short_float_rows(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const rq_node *node = context;
  const softmax_plan *plan = node->plan;
  const size_t length = (size_t)rq_extent_from_end(&rq_input(node, 0)->shape, 0);
  const float *in = rq_input(node, 0)->data, beta = plan->beta;
  float *out = rq_output(node, 0)->data;
  for (size_t row = begin * length; row < end * length; row += length) {
    float top = -FLT_MAX;
    for (size_t i = row; i < row + length; i++) top = in[i] > top ? in[i] : top;
    for (size_t i = row; i < row + length; i++) out[i] = (in[i] - top) * beta;
  }
  plan->math(&(rq_math){RQ_MATH_EXP}, (end - begin) * length, out + begin * length, out + begin * length);
  for (size_t row = begin * length; row < end * length; row += length) {
    float sum = 0;
    for (size_t i = row; i < row + length; i++) sum += out[i];
    for (size_t i = row; i < row + length; i++) out[i] /= sum;
  }
}

static void half_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  const float beta = ((const softmax_plan *)node->plan)->beta;
  const uint16_t *halves = in;
  float *weights = scratch, top = -INFINITY, sum = 0;
  for (size_t i = 0; i < length; i++) top = fmaxf(top, rq_float_of_half(halves[i]));
  for (size_t i = 0; i < length; i++) {
    weights[i] = expf((rq_float_of_half(halves[i]) - top) * beta);
    sum += weights[i];
  }
  for (size_t i = 0; i < length; i++) rq_store_real(RQ_FLOAT16, out, i, weights[i] / sum);
}

/* Probability 0 is the least code for a row of bytes, and code 0 for a row of int16. */
static void code_rows(const rq_node *node, size_t count, size_t length, const rq_row *rows) {
  const softmax_plan *plan = node->plan;
  const rq_dtype from = rq_input(node, 0)->dtype, to = rq_output(node, 0)->dtype;
  const bool is_wide = from == RQ_INT16;
  uint64_t sums[RQ_MAX_ROWS];
  rq_fraction fractions[RQ_MAX_ROWS];
  for (size_t i = 0; i < count; i++)
    sums[i] = is_wide ? plan->kernel->weigh16(&plan->fixed16, length, rows[i].in, rows[i].scratch).sum
                      : plan->kernel->weigh8(&plan->fixed8, length, from, rows[i].in, rows[i].scratch).sum;
  for (size_t i = 0; i < count; i++)
    fractions[i] =
        is_wide ? rq_softmax16_normalizer(&plan->fixed16, sums[i]) : rq_softmax8_normalizer(sums[i], to);
  for (size_t i = 0; i < count; i++)
    plan->kernel->normalize(fractions[i], length, rows[i].scratch, is_wide ? 0 : rq_dtype_min(to), to,
                            rows[i].out);
}

static void store_code(rq_dtype dtype, void *out, size_t i, double code) {
  rq_store_int(dtype, out, i, rq_clamp(rq_saturate32(code), rq_dtype_min(dtype), rq_dtype_max(dtype)));
}

/* The targets round uint8 by adding a half in float32, and take its zero point to be 0. */
static void float_table_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  const softmax_plan *plan = node->plan;
  const rq_dtype dtype = rq_input(node, 0)->dtype;
  const rq_tensor *output = rq_output(node, 0);
  const int32_t top = rq_greatest_code(dtype, length, in);
  float *weights = scratch, sum = 0;
  for (size_t i = 0; i < length; i++) {
    weights[i] = plan->weights[top - rq_load_int(dtype, in, i)];
    sum += weights[i];
  }
  const float normalizer = 1 / (sum * output->scale);
  for (size_t i = 0; i < length; i++) {
    const float steps = weights[i] * normalizer;
    if (output->dtype == RQ_UINT8)
      store_code(RQ_UINT8, out, i, steps + 0.5F);
    else
      store_code(output->dtype, out, i, (double)rq_saturate32(steps + 0.5) + output->zero_point);
  }
}

/* Whole vectors of 16 send ties up. Nothing here is negative, so their tail's ties go up too. */
static void integer_table_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  const softmax_plan *plan = node->plan;
  const rq_tensor *output = rq_output(node, 0);
  const rq_dtype dtype = output->dtype;
  const int32_t top = rq_greatest_code(dtype, length, in);
  int32_t *weights = scratch;
  int64_t sum = 0;
  for (size_t i = 0; i < length; i++) {
    weights[i] = plan->integer_weights[top - rq_load_int(dtype, in, i)];
    sum += weights[i];
  }
  const rq_multiplier to_steps = rq_make_multiplier(1 / ((float)sum * output->scale));
  for (size_t i = 0; i < length; i++)
    store_code(dtype, out, i, (double)rq_rescale_twice(weights[i], to_steps) + output->zero_point);
}

static void dequantized_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  const softmax_plan *plan = node->plan;
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  const float top = (float)(rq_greatest_code(input->dtype, length, in) - input->zero_point) * input->scale;
  float *weights = scratch, sum = 0;
  for (size_t i = 0; i < length; i++) {
    const float value = (float)(rq_load_int(input->dtype, in, i) - input->zero_point) * input->scale;
    weights[i] = (float)exp((value - top) * (double)plan->beta);
    sum += weights[i];
  }
  for (size_t i = 0; i < length; i++)
    store_code(output->dtype, out, i, roundf(weights[i] / sum / output->scale) + (double)output->zero_point);
}

static rq_status plan_bytes(rq_node *node, softmax_plan *plan) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  const rq_softmax_method method = node->target->reduce.softmax;
  RQ_TRY(rq_expect_dtype(node, output, 1U << input->dtype | RQ_I16));
  if (method == RQ_SOFTMAX_INTEGER_TABLE && output->dtype != RQ_INT16) {
    plan->row = integer_table_row;
    rq_fill_integer_weights(input->scale * plan->beta, plan->integer_weights);
    return rq_expect_quantized(node, output);
  }
  if (method == RQ_SOFTMAX_FLOAT_TABLE || method == RQ_SOFTMAX_INTEGER_TABLE) {
    plan->row = float_table_row;
    rq_fill_float_weights(input->scale * plan->beta, plan->weights);
    return rq_expect_quantized(node, output);
  }
  if (method == RQ_SOFTMAX_DEQUANTIZED && output->dtype == RQ_INT8) {
    plan->row = dequantized_row;
    return rq_expect_quantized(node, output);
  }
  plan->group = code_rows;
  node->kernel = plan->kernel->name;
  rq_derive_softmax8((double)input->scale * plan->beta, &plan->fixed8);
  /* Of the other types, LiteRT ignores the quantization, and so files do not always have it right. */
  return output->dtype == RQ_INT8 ? rq_expect_fixed_output(node, 256, INT8_MIN) : RQ_OK;
}

static rq_status plan_int16(rq_node *node, softmax_plan *plan) {
  const rq_tensor *input = rq_input(node, 0);
  const rq_reduce_rules *rules = &node->target->reduce;
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  RQ_TRY(rq_expect_fixed_output(node, 32768, 0));
  const double step = rq_scale_ratio(input->scale, plan->beta, 1, rules->softmax16_recipe);
  rq_derive_softmax16(step, rules->softmax16_float_tables, rules->softmax16_rounds_once, &plan->fixed16);
  plan->group = code_rows;
  node->kernel = plan->kernel->name;
  return RQ_OK;
}

rq_status rq_softmax_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  RQ_TRY(rq_prepare_rows(node));
  softmax_plan *plan = node->plan = rq_plan_memory(node, 1, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  plan->kernel = rq_choose_softmax(node->host->cpu);
  plan->group = each_row;
  plan->beta = rq_option_float(node, "beta", 0);
  if (rq_dtype_in(input->dtype, RQ_REALS)) {
    plan->row = input->dtype == RQ_FLOAT32 ? float_row : half_row;
    plan->math = rq_choose_math(node->host->cpu);
    node->kernel = plan->kernel->name;
    return rq_expect_same_dtype(node, rq_output(node, 0), input);
  }
  RQ_TRY(rq_expect_quantized(node, input));
  if (!(plan->beta >= 0) || isinf(plan->beta))
    return rq_invalid(node, NULL, "beta is %g; for a quantized input it must be finite and not negative",
                      plan->beta);
  if (input->dtype == RQ_INT16) return plan_int16(node, plan);
  RQ_TRY(plan_bytes(node, plan));
  return plan->row == dequantized_row ? RQ_OK : rq_tabulate_pairs(node, plan->group, &plan->pairs);
}

rq_status rq_softmax_run(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  const size_t length = (size_t)rq_extent_from_end(&input->shape, 0);
  const softmax_plan *plan = node->plan;
  if (plan->pairs) return rq_look_up_pairs(node, plan->pairs);
  if (plan->group != each_row) return rq_run_row_groups(node, plan->group);
  if (input->dtype != RQ_FLOAT32 || length >= SHORT_ROW) return rq_run_rows(node, plan->row);
  rq_parallel_for(node->host->pool, input->count / length, SHORT_ROWS_PER_TASK, short_float_rows, node);
  return RQ_OK;
}

/* Short rows have loops of their own, which may round differently. */
bool rq_can_run_softmax_part(const rq_node *node, size_t count) {
  const size_t length = (size_t)rq_extent_from_end(&rq_input(node, 0)->shape, 0);
  return length >= SHORT_ROW && count % length == 0;
}

void rq_run_softmax_part(const rq_node *node, size_t count, const void *in, void *out, void *scratch) {
  const size_t length = (size_t)rq_extent_from_end(&rq_input(node, 0)->shape, 0);
  const softmax_plan *plan = node->plan;
  rq_run_some_rows(node, plan->row, plan->group == each_row ? NULL : plan->group, count / length,
                   (rq_row){in, out, scratch});
}
