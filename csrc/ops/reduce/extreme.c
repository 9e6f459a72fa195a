/* REDUCE_MAX and REDUCE_MIN, which on bool are REDUCE_ANY and REDUCE_ALL. As on the targets, NaN is passed
 * over and the search starts from the type's least or greatest finite value. */
#include <float.h>
#include <math.h>

#include "kernels/pooling.h"
#include "ops/reduce/groups.h"
#include "ops/reduce/reduce.h"

typedef struct {
  rq_groups groups;
  const rq_pooling_kernel *kernel; /* NULL if none fits */
} extreme_plan;

rq_status rq_extreme_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  extreme_plan plan = {0};
  RQ_TRY(rq_prepare_groups(node, &plan.groups));
  if (rq_dtype_in(input->dtype, RQ_CODES) &&
      (input->scale != output->scale || input->zero_point != output->zero_point))
    return rq_invalid(node, output, "its scale and zero point must be the input's, %g and %d", input->scale,
                      input->zero_point);
  if (node->op->variant == RQ_REDUCE_MAX && rq_dtype_in(input->dtype, RQ_F32 | RQ_CODES) && input->count) {
    plan.kernel = rq_choose_pooling(node->host->cpu);
    node->kernel = plan.kernel->name;
  }
  return rq_store_plan(node, &plan, sizeof plan);
}

static float extreme_float(const rq_groups *groups, const float *values, size_t first, bool greatest) {
  float best = greatest ? -FLT_MAX : FLT_MAX;
  for (size_t i = 0; i < groups->length; i++) {
    const float value = values[first + i * groups->inner];
    if (greatest ? value > best : value < best) best = value;
  }
  return best;
}

static int64_t extreme_int(const rq_groups *groups, rq_dtype dtype, const void *values, size_t first,
                           bool greatest) {
  int64_t best = greatest ? rq_dtype_min(dtype) : rq_dtype_max(dtype);
  if (dtype == RQ_INT64) best = greatest ? INT64_MIN : INT64_MAX;
  for (size_t i = 0; i < groups->length; i++) {
    const int64_t value = rq_load_int(dtype, values, first + i * groups->inner);
    best = greatest ? rq_max(best, value) : rq_min(best, value);
  }
  return best;
}

static void pool_groups(const extreme_plan *plan, const void *in, const rq_tensor *output) {
  const rq_groups *groups = &plan->groups;
  const rq_dtype dtype = output->dtype;
  const rq_patches patches = {.dtype = dtype,
                              .channels = groups->inner,
                              .rows = 1,
                              .cols = groups->length,
                              .col_stride = groups->inner,
                              .count = groups->outer,
                              .window_stride = groups->length * groups->inner};
  if (dtype == RQ_FLOAT32)
    plan->kernel->max(&patches, in, -FLT_MAX, INFINITY, output->data);
  else
    plan->kernel->max(&patches, in, (float)rq_dtype_min(dtype), (float)rq_dtype_max(dtype), output->data);
}

rq_status rq_extreme_run(const rq_node *node) {
  const extreme_plan *plan = node->plan;
  const rq_tensor *output = rq_output(node, 0);
  const void *in = rq_grouped_input(node, &plan->groups);
  if (plan->kernel) {
    pool_groups(plan, in, output);
    return RQ_OK;
  }
  const bool greatest = node->op->variant == RQ_REDUCE_MAX;
  for (size_t i = 0; i < output->count; i++) {
    const size_t first = rq_group_start(&plan->groups, i);
    if (output->dtype == RQ_FLOAT32)
      ((float *)output->data)[i] = extreme_float(&plan->groups, in, first, greatest);
    else
      rq_store_int(output->dtype, output->data, i,
                   extreme_int(&plan->groups, output->dtype, in, first, greatest));
  }
  return RQ_OK;
}
