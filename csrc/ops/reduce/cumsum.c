/* CUMSUM: running sums along one axis. Plain integers wrap. Only TFLite Micro takes int8, which it adds as
 * ADD does, with 19 bits of fraction.
 *
 * [TFLM cumsum.cc CalculateOpData] */
#include "ops/expect.h"
#include "ops/options.h"
#include "ops/reduce/groups.h"
#include "ops/reduce/reduce.h"
#include "quant/sum.h"

enum { FRACTION_BITS = 19 };

typedef struct {
  rq_groups groups;
  bool exclusive, reverse;
  rq_multiplier multiplier;
} cumsum_plan;

rq_status rq_cumsum_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  int axis;
  RQ_TRY(rq_expect_same_dtype(node, output, input));
  RQ_TRY(rq_read_one_axis(node, &axis));
  cumsum_plan plan = {rq_groups_along(&input->shape, axis), rq_option_flag(node, "exclusive"),
                      rq_option_flag(node, "reverse")};
  if (input->dtype == RQ_INT8) {
    RQ_TRY(rq_expect_quantized(node, input));
    RQ_TRY(rq_expect_quantized(node, output));
    plan.multiplier = rq_make_multiplier((double)input->scale / output->scale / (1 << FRACTION_BITS));
  }
  RQ_TRY(rq_define_output(node, 0, &input->shape));
  return rq_store_plan(node, &plan, sizeof plan);
}

/* The `i`th value that a group's sum takes in. */
static size_t position(const cumsum_plan *plan, size_t first, size_t i) {
  return first + (plan->reverse ? plan->groups.length - 1 - i : i) * plan->groups.inner;
}

static void sum_floats(const cumsum_plan *plan, size_t first, const float *in, float *out) {
  float sum = 0;
  for (size_t i = 0; i < plan->groups.length; i++) {
    const size_t at = position(plan, first, i);
    const float before = sum;
    sum += in[at];
    out[at] = plan->exclusive ? before : sum;
  }
}

static void sum_integers(const rq_node *node, size_t first) {
  const cumsum_plan *plan = node->plan;
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  const bool is_quantized = input->dtype == RQ_INT8;
  uint64_t sum = 0;
  for (size_t i = 0; i < plan->groups.length; i++) {
    const size_t at = position(plan, first, i);
    const uint64_t before = sum;
    sum += (uint64_t)(rq_load_int(input->dtype, input->data, at) - (is_quantized ? input->zero_point : 0));
    int64_t result = (int64_t)(plan->exclusive ? before : sum);
    if (is_quantized)
      result =
          rq_clamp(rq_rescale_sum(result * (1 << FRACTION_BITS), plan->multiplier, node->target->rounding) +
                       output->zero_point,
                   INT8_MIN, INT8_MAX);
    rq_store_int(output->dtype, output->data, at, result);
  }
}

rq_status rq_cumsum_run(const rq_node *node) {
  const cumsum_plan *plan = node->plan;
  const rq_tensor *input = rq_input(node, 0);
  for (size_t i = 0; i < plan->groups.outer * plan->groups.inner; i++) {
    if (input->dtype == RQ_FLOAT32)
      sum_floats(plan, rq_group_start(&plan->groups, i), input->data, rq_output(node, 0)->data);
    else
      sum_integers(node, rq_group_start(&plan->groups, i));
  }
  return RQ_OK;
}
