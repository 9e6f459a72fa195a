/* circle's INSTANCE_NORM and RMS_NORM, in double as ONE computes them. Gamma and beta have one value, or one
 * for each channel. */
#include <math.h>

#include "ops/expect.h"
#include "ops/options.h"
#include "ops/reduce/groups.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/rows.h"

enum { INPUT, GAMMA, BETA };

typedef struct {
  float epsilon;
  rq_bounds bounds;
  rq_groups groups;
  size_t channels;
} norm_plan;

static rq_status plan_norm(rq_node *node, norm_plan *plan) {
  const rq_tensor *input = rq_input(node, INPUT);
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  for (size_t i = GAMMA; i <= BETA; i++) {
    const rq_tensor *parameter = rq_input(node, i);
    if (!parameter) continue;
    RQ_TRY(rq_expect_same_dtype(node, parameter, input));
    if (parameter->count != 1) RQ_TRY(rq_expect_count(node, parameter, plan->channels));
  }
  plan->epsilon = rq_option_float(node, "epsilon", 0);
  return rq_store_plan(node, plan, sizeof *plan);
}

static double of_channel(const rq_tensor *parameter, size_t channel) {
  return parameter ? ((const float *)parameter->data)[parameter->count == 1 ? 0 : channel] : 0;
}

/* Images are NHWC, but sequences have their channels before their time steps. */
rq_status rq_instance_norm_prepare(rq_node *node) {
  const rq_shape *shape = &rq_input(node, INPUT)->shape;
  RQ_TRY(rq_expect_rank(node, rq_input(node, INPUT), 3, 4));
  norm_plan plan = {.groups = rq_groups_along(shape, 2), .channels = (size_t)shape->dims[1]};
  if (shape->rank == 4) {
    plan.channels = (size_t)shape->dims[3];
    plan.groups = (rq_groups){(size_t)shape->dims[0], rq_count_between(shape, 1, 3), plan.channels};
  }
  RQ_TRY(rq_fused_bounds(node, &plan.bounds));
  RQ_TRY(rq_define_output(node, 0, shape));
  return plan_norm(node, &plan);
}

rq_status rq_instance_norm_run(const rq_node *node) {
  const norm_plan *plan = node->plan;
  const size_t length = plan->groups.length, stride = plan->groups.inner;
  for (size_t group = 0; group < plan->groups.outer * stride; group++) {
    const size_t first = rq_group_start(&plan->groups, group), channel = group % plan->channels;
    const float *in = (const float *)rq_input(node, INPUT)->data + first;
    float *out = (float *)rq_output(node, 0)->data + first;
    double sum = 0, squares = 0;
    for (size_t i = 0; i < length * stride; i += stride) {
      sum += in[i];
      squares += (double)in[i] * in[i];
    }
    const double mean = sum / (double)length, variance = fmax(squares / (double)length - mean * mean, 0);
    const double slope = of_channel(rq_input(node, GAMMA), channel) / sqrt(variance + plan->epsilon);
    const double offset = of_channel(rq_input(node, BETA), channel) - mean * slope;
    for (size_t i = 0; i < length * stride; i += stride)
      out[i] = rq_clamp_float((float)(in[i] * slope + offset), plan->bounds.min, plan->bounds.max);
  }
  return RQ_OK;
}

/* Only the first versions of the operator have a beta. */
rq_status rq_rms_norm_prepare(rq_node *node) {
  RQ_TRY(rq_prepare_rows(node));
  return plan_norm(node,
                   &(norm_plan){.channels = (size_t)rq_extent_from_end(&rq_input(node, INPUT)->shape, 0)});
}

static void rms_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  (void)scratch;
  const norm_plan *plan = node->plan;
  const rq_tensor *gamma = rq_input(node, GAMMA), *beta = rq_input(node, BETA);
  const float *values = in;
  double squares = 0;
  for (size_t i = 0; i < length; i++) squares += (double)values[i] * values[i];
  const double rms = sqrt(squares / (double)length + plan->epsilon);
  for (size_t i = 0; i < length; i++)
    ((float *)out)[i] = (float)(of_channel(gamma, i) * (values[i] / rms) + of_channel(beta, i));
}

rq_status rq_rms_norm_run(const rq_node *node) { return rq_run_rows(node, rms_row); }
