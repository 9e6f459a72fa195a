/* SHAPE, RANK, BROADCAST_ARGS, FILL, ZEROS_LIKE and RANGE.
 * Tensors made from a few numbers. Most of these nodes are folded. */
#include <math.h>

#include "ops/movement/movement.h"
#include "ops/movement/moves.h"

/* For rq_integers_run: the output holds the extents of `values`. */
static rq_status plan_integers(rq_node *node, const rq_shape *output_shape, const rq_shape *values) {
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_INDICES));
  RQ_TRY(rq_define_output(node, 0, output_shape));
  return rq_store_plan(node, values, sizeof *values);
}

rq_status rq_integers_run(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  for (size_t i = 0; i < output->count; i++)
    rq_store_int(output->dtype, output->data, i, ((const rq_shape *)node->plan)->dims[i]);
  return RQ_OK;
}

rq_status rq_shape_prepare(rq_node *node) {
  const rq_shape *shape = &rq_input(node, 0)->shape;
  return plan_integers(node, &(rq_shape){1, {shape->rank}}, shape);
}

rq_status rq_rank_prepare(rq_node *node) {
  return plan_integers(node, &(rq_shape){0}, &(rq_shape){1, {rq_input(node, 0)->shape.rank}});
}

rq_status rq_broadcast_args_prepare(rq_node *node) {
  rq_shape a, b;
  RQ_TRY(rq_read_shape(node, rq_input(node, 0), &a));
  RQ_TRY(rq_read_shape(node, rq_input(node, 1), &b));
  RQ_TRY(rq_broadcast_shapes(node, &a, &b, &a));
  return plan_integers(node, &(rq_shape){1, {a.rank}}, &a);
}

enum { DIMS, VALUE };

rq_status rq_fill_prepare(rq_node *node) {
  rq_shape shape;
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), rq_input(node, VALUE)));
  RQ_TRY(rq_expect_count(node, rq_input(node, VALUE), 1));
  RQ_TRY(rq_read_shape(node, rq_input(node, DIMS), &shape));
  return rq_define_output(node, 0, &shape);
}

rq_status rq_zeros_like_prepare(rq_node *node) {
  return rq_define_output(node, 0, &rq_input(node, 0)->shape);
}

rq_status rq_fill_run(const rq_node *node) {
  const rq_tensor *value = rq_input(node, VALUE), *output = rq_output(node, 0);
  int64_t zero;
  rq_zero_of(output, &zero);
  rq_fill(output->data, rq_bytes(output), value ? value->data : &zero, rq_dtype_size(output->dtype));
  return RQ_OK;
}

enum { START, LIMIT, DELTA };

static float real_input(const rq_node *node, size_t i) { return *(const float *)rq_input(node, i)->data; }
static int64_t integer_input(const rq_node *node, size_t i) {
  return rq_load_int(rq_input(node, i)->dtype, rq_input(node, i)->data, 0);
}

/* Negative or NaN if adding the delta never reaches the limit. */
static double count_elements(const rq_node *node) {
  if (rq_output(node, 0)->dtype == RQ_FLOAT32) {
    const float steps = (real_input(node, LIMIT) - real_input(node, START)) / real_input(node, DELTA);
    return steps < 0 ? -1 : ceilf(steps);
  }
  const int64_t start = integer_input(node, START), limit = integer_input(node, LIMIT),
                delta = integer_input(node, DELTA);
  if (delta == 0 || (limit != start && (limit < start) != (delta < 0))) return -1;
  const uint64_t distance = (uint64_t)rq_max(start, limit) - (uint64_t)rq_min(start, limit);
  const uint64_t steps = rq_divide_up(distance, delta < 0 ? -(uint64_t)delta : (uint64_t)delta);
  return (double)steps;
}

rq_status rq_range_prepare(rq_node *node) {
  for (size_t i = START; i <= DELTA; i++) {
    RQ_TRY(rq_expect_same_dtype(node, rq_input(node, i), rq_output(node, 0)));
    RQ_TRY(rq_expect_count(node, rq_input(node, i), 1));
    RQ_TRY(rq_need_value(node, rq_input(node, i)));
  }
  const double steps = count_elements(node);
  if (!(steps >= 0 && steps <= INT32_MAX))
    return rq_invalid(node, rq_input(node, DELTA),
                      "it must lead from the start to the limit, in at most %d steps", INT32_MAX);
  return rq_define_output(node, 0, &(rq_shape){1, {(int32_t)steps}});
}

rq_status rq_range_run(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  if (output->dtype == RQ_FLOAT32) {
    float *values = output->data;
    values[0] = real_input(node, START);
    for (size_t i = 1; i < output->count; i++)
      values[i] = values[i - 1] + real_input(node, DELTA); /* drifts as the runtimes' do */
    return RQ_OK;
  }
  const uint64_t start = (uint64_t)integer_input(node, START), delta = (uint64_t)integer_input(node, DELTA);
  for (size_t i = 0; i < output->count; i++)
    rq_store_int(output->dtype, output->data, i, (int64_t)(start + i * delta));
  return RQ_OK;
}
