/* The parallel loop of the operators that work on each row of the last axis, such as SOFTMAX. */
#include "ops/reduce/rows.h"

#include <math.h>

#include "ops/expect.h"
#include "ops/reduce/groups.h"

enum { COST = 8 }; /* of a value here, against one that is only added */

static size_t row_length(const rq_node *node) {
  return (size_t)rq_extent_from_end(&rq_input(node, 0)->shape, 0);
}

static size_t scratch_per_thread(const rq_node *node) {
  return rq_size_aligned(row_length(node) * sizeof(int32_t));
}

rq_status rq_prepare_rows(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  RQ_TRY(rq_expect_rank(node, input, 1, RQ_MAX_RANK));
  if (input->count) rq_need_scratch(node, scratch_per_thread(node) * rq_pool_threads(node->host->pool));
  return rq_define_output(node, 0, &input->shape);
}

typedef struct {
  const rq_node *node;
  rq_row_fn *row;
} rows_job;

static void run_rows(const void *context, size_t begin, size_t end, size_t thread) {
  const rows_job *job = context;
  const rq_tensor *input = rq_input(job->node, 0), *output = rq_output(job->node, 0);
  const size_t length = row_length(job->node);
  void *scratch = (char *)rq_scratch(job->node) + thread * scratch_per_thread(job->node);
  for (size_t i = begin; i < end; i++)
    job->row(job->node, length, rq_value_at(input->dtype, input->data, i * length),
             rq_place_at(output->dtype, output->data, i * length), scratch);
}

rq_status rq_run_rows(const rq_node *node, rq_row_fn *row) {
  const size_t length = row_length(node);
  rq_parallel_for(node->host->pool, rq_input(node, 0)->count / length, rq_items_per_task(COST * length),
                  run_rows, &(rows_job){node, row});
  return RQ_OK;
}

rq_status rq_expect_fixed_output(const rq_node *node, int32_t steps_per_unit, int32_t zero_point) {
  const rq_tensor *output = rq_output(node, 0);
  if (fabs((double)output->scale * steps_per_unit - 1) <= 0.001 && output->zero_point == zero_point)
    return RQ_OK;
  return rq_invalid(node, output, "its scale and zero point must be 1/%d and %d, not %g and %d",
                    steps_per_unit, zero_point, output->scale, output->zero_point);
}
