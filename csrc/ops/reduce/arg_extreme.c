/* ARG_MAX and ARG_MIN: the first position of the extreme along one axis. */
#include <string.h>

#include "kernels/arg_max.h"
#include "ops/expect.h"
#include "ops/reduce/groups.h"
#include "ops/reduce/reduce.h"

enum { TILE = 256 }; /* outputs that are searched together */

typedef struct {
  const rq_arg_max_kernel *kernel;
  rq_groups groups;
} arg_plan;

rq_status rq_arg_extreme_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  int axis;
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_INDICES));
  RQ_TRY(rq_read_one_axis(node, &axis));
  const arg_plan plan = {rq_choose_arg_max(node->host->cpu), rq_groups_along(&input->shape, axis)};
  if (!plan.groups.length) return rq_invalid(node, input, "axis %d is empty, so it has no extreme", axis);
  rq_shape shape = {0};
  RQ_TRY(rq_append_axes(node, &shape, &input->shape, 0, axis));
  RQ_TRY(rq_append_axes(node, &shape, &input->shape, axis + 1, input->shape.rank));
  RQ_TRY(rq_define_output(node, 0, &shape));
  node->kernel = plan.kernel->name;
  return rq_store_plan(node, &plan, sizeof plan);
}

static void search_groups(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const rq_node *node = context;
  const arg_plan *plan = node->plan;
  const rq_groups *groups = &plan->groups;
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  rq_arg_max search = {.dtype = input->dtype,
                       .run_stride = groups->inner == 1 ? groups->length : 1,
                       .length = groups->length,
                       .stride = groups->inner,
                       .least = node->op->variant == RQ_REDUCE_MIN};
  for (size_t i = begin; i < end; i += search.count) {
    int32_t positions[TILE];
    search.count = rq_evenly_spaced_groups(groups, i, rq_min_size(end - i, TILE));
    plan->kernel->search(&search, rq_value_at(input->dtype, input->data, rq_group_start(groups, i)),
                         positions);
    if (output->dtype == RQ_INT32)
      memcpy((int32_t *)output->data + i, positions, search.count * sizeof *positions);
    else
      for (size_t j = 0; j < search.count; j++) ((int64_t *)output->data)[i + j] = positions[j];
  }
}

rq_status rq_arg_extreme_run(const rq_node *node) {
  const arg_plan *plan = node->plan;
  const size_t grain = rq_round_up(rq_items_per_task(plan->groups.length), TILE);
  rq_parallel_for(node->host->pool, rq_output(node, 0)->count, grain, search_groups, node);
  return RQ_OK;
}
