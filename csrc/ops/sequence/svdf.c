/* SVDF. Each filter remembers its last few responses to the input, oldest first. A unit is the weighted sum
 * of all that its `rank` filters remember, and those lie side by side, so it is one dot product.
 * [LiteRT svdf.cc Prepare]
 * [LiteRT internal/reference/svdf.h EvalIntegerSVDF]
 * [LiteRT internal/reference/svdf.h EvalHybridSVDF] */
#include <math.h>
#include <string.h>

#include "kernels/epilogue.h"
#include "ops/expect.h"
#include "ops/options.h"
#include "ops/sequence/sequence.h"

enum { INPUT, FEATURE_WEIGHTS, TIME_WEIGHTS, BIAS, STATE };

typedef struct {
  size_t batch, filters, memory, units;
  size_t span; /* the values of state behind one unit */
  const rq_layer *features;
  rq_state state;
  size_t responses_at, sums_at, layer_at;

  rq_math_fn *math;
  rq_math activation;

  rq_dot_rows_fn *dot_rows;
  rq_epilogue_fn *finish;
  rq_epilogue epilogue;
} svdf_plan;

static rq_status find_extents(const rq_node *node, svdf_plan *plan) {
  for (size_t i = INPUT; i <= TIME_WEIGHTS; i++) RQ_TRY(rq_expect_rank(node, rq_input(node, i), 2, 2));
  const rq_tensor *time = rq_input(node, TIME_WEIGHTS);
  const int32_t rank = rq_option_int(node, "rank", 0), filters = time->shape.dims[0];
  if (!time->count) return rq_unsupported(node, time, "the weights are empty");
  if (rank < 1 || filters % rank)
    return rq_invalid(node, time, "a rank of %d does not divide its %d filters", rank, filters);
  plan->batch = (size_t)rq_input(node, INPUT)->shape.dims[0];
  plan->filters = (size_t)filters;
  plan->memory = (size_t)time->shape.dims[1];
  plan->units = (size_t)(filters / rank);
  plan->span = plan->memory * (size_t)rank;
  return rq_input(node, BIAS) ? rq_expect_count(node, rq_input(node, BIAS), plan->units) : RQ_OK;
}

static rq_status plan_float(const rq_node *node, svdf_plan *plan) {
  RQ_TRY(rq_expect_dtype(node, rq_input(node, STATE), RQ_F32));
  RQ_TRY(rq_expect_real_weights(node, rq_input(node, TIME_WEIGHTS), plan->units * plan->span));
  plan->math = rq_choose_math(node->host->cpu);
  return rq_read_activation(node, &plan->activation);
}

/* No target applies the activation here: converters build it into the output's range. */
static rq_status plan_integer(const rq_node *node, svdf_plan *plan, rq_product *features) {
  const rq_tensor *input = rq_input(node, INPUT), *time = rq_input(node, TIME_WEIGHTS);
  const rq_tensor *state = rq_input(node, STATE), *output = rq_output(node, 0);
  RQ_TRY(rq_expect_dtype(node, state, RQ_I8 | RQ_I16));
  RQ_TRY(rq_expect_same_dtype(node, time, state));
  const rq_tensor *const quantized[] = {input, time, state, output};
  for (size_t i = 0; i < RQ_COUNT_OF(quantized); i++) RQ_TRY(rq_expect_quantized(node, quantized[i]));

  const rq_recipe recipe = node->target->sequence.svdf_recipe;
  features->input_scale = input->scale;
  features->input_zero_point = input->zero_point;
  features->output_scale = state->scale;
  features->output_type = state->dtype;
  features->recipe = recipe;
  features->requant = (rq_requant){rq_sequence_rounding(node), .min = rq_dtype_min(state->dtype),
                                   .max = rq_dtype_max(state->dtype)};

  const double real = rq_scale_ratio(state->scale, time->scale, output->scale, recipe);
  if (isinf(real)) return rq_invalid(node, output, "its scale gives an infinite multiplier");
  rq_multiplier multipliers[RQ_CHANNEL_GROUP];
  for (size_t i = 0; i < RQ_CHANNEL_GROUP; i++) multipliers[i] = rq_make_multiplier(real);
  const rq_requant requant = {rq_sequence_rounding(node), multipliers, output->zero_point, INT8_MIN,
                              INT8_MAX};
  rq_pack_epilogue(&plan->epilogue, &requant, RQ_INT8, 0, RQ_CHANNEL_GROUP, 1U << 31, node->host->cpu);
  plan->finish = rq_choose_epilogue(node->host->cpu);
  plan->dot_rows = rq_choose_recurrent_kernels(node->host->cpu)->dot_rows;
  return RQ_OK;
}

rq_status rq_svdf_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT), *bias = rq_input(node, BIAS);
  const bool real = input->dtype == RQ_FLOAT32;
  svdf_plan *plan = node->plan = rq_plan_memory(node, 1, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  RQ_TRY(rq_expect_input(node, STATE));
  RQ_TRY(find_extents(node, plan));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  if (bias) RQ_TRY(rq_expect_dtype(node, bias, real ? RQ_F32 : RQ_I32));

  rq_claims claims = {node};
  rq_product features = {plan->batch, (size_t)input->shape.dims[1], plan->filters,
                         rq_input(node, FEATURE_WEIGHTS), .input_type = input->dtype};
  RQ_TRY(real ? plan_float(node, plan) : plan_integer(node, plan, &features));
  RQ_TRY(rq_plan_product(&claims, &features, &plan->features));
  RQ_TRY(rq_plan_state(&claims, rq_input(node, STATE), plan->batch, plan->units * plan->span, false,
                       &plan->state));
  plan->responses_at = rq_claim_buffer(&claims, plan->batch * plan->filters, sizeof(float));
  plan->sums_at = rq_claim_buffer(&claims, rq_round_up(plan->units, RQ_CHANNEL_GROUP), sizeof(int32_t));
  plan->layer_at = rq_settle_claims(&claims);
  return rq_define_output(node, 0, &(rq_shape){2, {(int32_t)plan->batch, (int32_t)plan->units}});
}

/* One move ages every memory. Each filter's last place then holds its neighbour's oldest value,
 * to replace. */
static inline void remember(const svdf_plan *plan, const char *responses, char *state, size_t size) {
  const size_t count = plan->batch * plan->filters, memory = plan->memory;
  memmove(state, state + size, (plan->state.tensor->count - 1) * size);
  for (size_t i = 0; i < count; i++)
    memcpy(state + ((i + 1) * memory - 1) * size, responses + i * size, size);
}

static void run_float(const rq_node *node, const svdf_plan *plan, const float *state) {
  const rq_tensor *time = rq_input(node, TIME_WEIGHTS), *bias = rq_input(node, BIAS);
  float *output = rq_output(node, 0)->data;
  for (size_t item = 0; item < plan->batch; item++)
    for (size_t unit = 0; unit < plan->units; unit++) {
      float sum = 0;
      for (size_t i = unit * plan->span; i < (unit + 1) * plan->span; i++)
        sum += rq_real_weight(time, i) * *state++;
      output[item * plan->units + unit] = bias ? sum + ((const float *)bias->data)[unit] : sum;
    }
  plan->math(&plan->activation, plan->batch * plan->units, output, output);
}

static void dot_bytes(const svdf_plan *plan, const int8_t *weights, const int8_t *state, int32_t *sums) {
  const int32_t zero_point = plan->state.tensor->zero_point;
  for (size_t unit = 0; unit < plan->units; unit++) {
    int64_t sum = sums[unit];
    for (size_t i = unit * plan->span; i < (unit + 1) * plan->span; i++)
      sum += (int64_t)weights[i] * (state[i] - zero_point);
    sums[unit] = rq_wrap32(sum);
  }
}

static void run_integer(const rq_node *node, const svdf_plan *plan, const void *state, int32_t *sums) {
  const rq_tensor *time = rq_input(node, TIME_WEIGHTS), *bias = rq_input(node, BIAS);
  const size_t channel_groups = plan->units / RQ_CHANNEL_GROUP, whole = channel_groups * RQ_CHANNEL_GROUP;
  int8_t *output = rq_output(node, 0)->data;
  for (size_t item = 0; item < plan->batch; item++, output += plan->units) {
    if (bias)
      memcpy(sums, bias->data, rq_bytes(bias));
    else
      memset(sums, 0, plan->units * sizeof *sums);
    if (time->dtype == RQ_INT8)
      dot_bytes(plan, time->data, (const int8_t *)state + item * time->count, sums);
    else
      plan->dot_rows(plan->units, plan->span, time->data, (const int16_t *)state + item * time->count, sums);
    if (channel_groups)
      plan->finish(&plan->epilogue, sums, channel_groups, RQ_CHANNEL_GROUP, output, RQ_CHANNEL_GROUP);
    if (whole < plan->units)
      plan->finish(&plan->epilogue, sums + whole, 1, plan->units - whole, output + whole, 0);
  }
}

rq_status rq_svdf_run(const rq_node *node) {
  const svdf_plan *plan = node->plan;
  const rq_tensor *tensor = plan->state.tensor;
  char *scratch = rq_scratch(node), *responses = scratch + plan->responses_at;
  void *state = rq_open_state(node, &plan->state);
  rq_run_layer(plan->features, 0, rq_input(node, INPUT)->data, responses, scratch + plan->layer_at,
               node->host->pool);
  if (tensor->dtype == RQ_FLOAT32) {
    remember(plan, responses, state, sizeof(float));
    run_float(node, plan, state);
    return RQ_OK;
  }
  if (tensor->dtype == RQ_INT16) {
    remember(plan, responses, state, sizeof(int16_t));
  } else { /* TFLM adds the zero point after clamping, and lets it wrap */
    for (size_t i = 0; i < plan->batch * plan->filters; i++)
      responses[i] = (char)(responses[i] + tensor->zero_point);
    remember(plan, responses, state, sizeof(int8_t));
  }
  run_integer(node, plan, state, (int32_t *)(scratch + plan->sums_at));
  return RQ_OK;
}
