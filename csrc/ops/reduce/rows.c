/* The parallel loop of the operators that work on each row of the last axis, such as SOFTMAX. */
#include "ops/reduce/rows.h"

#include <math.h>
#include <stdalign.h>
#include <string.h>

#include "ops/expect.h"
#include "ops/reduce/groups.h"

enum {
  COST = 8,            /* of a value here, against one that is only added */
  GROUP_VALUES = 1024, /* so that a group stays in the first-level cache */
  DIFFERENCES = 2 * UINT8_MAX + 1,
};

static size_t row_length(const rq_node *node) {
  return (size_t)rq_extent_from_end(&rq_input(node, 0)->shape, 0);
}

static size_t rows_per_group(size_t length) {
  return (size_t)rq_clamp((int64_t)(GROUP_VALUES / length), 1, RQ_MAX_ROWS);
}
static size_t scratch_per_row(size_t length) { return rq_size_aligned(length * sizeof(int32_t)); }

size_t rq_row_scratch_bytes(const rq_node *node) {
  const size_t length = row_length(node);
  return rq_min_size(rows_per_group(length), rq_input(node, 0)->count / length) * scratch_per_row(length);
}

rq_status rq_prepare_rows(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  RQ_TRY(rq_expect_rank(node, input, 1, RQ_MAX_RANK));
  if (input->count) rq_need_scratch(node, rq_row_scratch_bytes(node) * rq_pool_threads(node->host->pool));
  return rq_define_output(node, 0, &input->shape);
}

void rq_run_some_rows(const rq_node *node, rq_row_fn *row, rq_rows_fn *group, size_t count, rq_row first) {
  const size_t length = row_length(node), most = rows_per_group(length);
  const size_t in_bytes = length * rq_dtype_size(rq_input(node, 0)->dtype),
               out_bytes = length * rq_dtype_size(rq_output(node, 0)->dtype);
  for (size_t done = 0; done < count; done += most) {
    const size_t size = rq_min_size(most, count - done);
    rq_row rows[RQ_MAX_ROWS];
    for (size_t i = 0; i < size; i++) {
      rows[i] =
          (rq_row){(const char *)first.in + (done + i) * in_bytes, (char *)first.out + (done + i) * out_bytes,
                   (char *)first.scratch + i * scratch_per_row(length)};
      if (!group) row(node, length, rows[i].in, rows[i].out, first.scratch);
    }
    if (group) group(node, size, length, rows);
  }
}

typedef struct {
  const rq_node *node;
  rq_row_fn *row;
  rq_rows_fn *group;
} rows_job;

static void run_rows(const void *context, size_t begin, size_t end, size_t thread) {
  const rows_job *job = context;
  const rq_node *node = job->node;
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  const size_t at = begin * row_length(node);
  const rq_row first = {(const char *)input->data + at * rq_dtype_size(input->dtype),
                        (char *)output->data + at * rq_dtype_size(output->dtype),
                        (char *)rq_scratch(node) + thread * rq_row_scratch_bytes(node)};
  rq_run_some_rows(node, job->row, job->group, end - begin, first);
}

static rq_status run_job(rows_job job) {
  const size_t length = row_length(job.node);
  rq_parallel_for(job.node->host->pool, rq_input(job.node, 0)->count / length,
                  rq_items_per_task(COST * length), run_rows, &job);
  return RQ_OK;
}

rq_status rq_run_rows(const rq_node *node, rq_row_fn *row) { return run_job((rows_job){node, row}); }

rq_status rq_run_row_groups(const rq_node *node, rq_rows_fn *group) {
  return run_job((rows_job){node, .group = group});
}

rq_status rq_tabulate_pairs(rq_node *node, rq_rows_fn *group, const void **table) {
  const rq_tensor *input = rq_input(node, 0);
  if (!node->host->cpu || row_length(node) != 2 || input->count < 2 * DIFFERENCES ||
      rq_output(node, 0)->dtype != input->dtype)
    return RQ_OK;
  uint8_t(*pairs)[2] = rq_plan_memory(node, DIFFERENCES, sizeof *pairs);
  if (!pairs) return RQ_NO_MEMORY;
  alignas(RQ_ALIGNMENT) int32_t scratch[RQ_ALIGNMENT / sizeof(int32_t)];
  const int32_t least = rq_dtype_min(input->dtype);
  for (int32_t i = 0; i < DIFFERENCES; i++) {
    const int32_t difference = i - UINT8_MAX;
    const uint8_t codes[] = {(uint8_t)(least + rq_max(difference, 0)),
                             (uint8_t)(least + rq_max(-difference, 0))};
    group(node, 1, 2, &(rq_row){codes, pairs[i], scratch});
  }
  *table = pairs;
  node->kernel = "pair lookup scalar";
  return RQ_OK;
}

rq_status rq_look_up_pairs(const rq_node *node, const void *table) {
  const rq_tensor *input = rq_input(node, 0);
  const uint8_t *in = input->data, *pairs = table, flip = (uint8_t)rq_dtype_min(input->dtype);
  uint8_t *out = rq_output(node, 0)->data;
  for (size_t i = 0, count = input->count; i < count; i += 2)
    memcpy(out + i, pairs + 2 * (size_t)(UINT8_MAX + (in[i] ^ flip) - (in[i + 1] ^ flip)), 2);
  return RQ_OK;
}

rq_status rq_expect_fixed_output(const rq_node *node, int32_t steps_per_unit, int32_t zero_point) {
  const rq_tensor *output = rq_output(node, 0);
  if (fabs((double)output->scale * steps_per_unit - 1) <= 0.001 && output->zero_point == zero_point)
    return RQ_OK;
  return rq_invalid(node, output, "its scale and zero point must be 1/%d and %d, not %g and %d",
                    steps_per_unit, zero_point, output->scale, output->zero_point);
}
