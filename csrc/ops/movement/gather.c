/* GATHER: takes the slices of PARAMS that INDICES names along one axis. Bytes move unchanged, so every
 * dtype works. */
#include <string.h>

#include "kernels/copy.h"
#include "ops/expect.h"
#include "ops/movement/indices.h"
#include "ops/movement/movement.h"
#include "ops/options.h"

enum { PARAMS, INDICES };

/* PARAMS seen as [batches][outer][extent][slice], and INDICES as [batches][picks]. */
typedef struct {
  size_t batches, outer, picks, slice_bytes;
  int32_t extent;
} gather_plan;

/* Runs whenever a shape changes, and checks all that can be known without the data. */
rq_status rq_gather_prepare(rq_node *node) {
  const rq_tensor *params = rq_input(node, PARAMS), *indices = rq_input(node, INDICES);
  int axis;
  RQ_TRY(rq_expect_dtype(node, indices, RQ_I16 | RQ_INDICES));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), params));
  RQ_TRY(rq_resolve_axis(node, params, rq_option_int(node, "axis", 0), params->shape.rank, &axis));
  const int32_t given = rq_option_int(node, "batch_dims", 0),
                batch_dims = given < 0 ? given + indices->shape.rank : given;
  if (batch_dims < 0 || batch_dims > axis || batch_dims > indices->shape.rank)
    return rq_invalid(node, NULL, "batch_dims %d does not fit axis %d and indices of rank %d", given, axis,
                      indices->shape.rank);
  if (memcmp(params->shape.dims, indices->shape.dims, (size_t)batch_dims * sizeof(int32_t)) != 0)
    return rq_invalid(node, indices, "its first %d axes must match those of %s", batch_dims,
                      rq_shape_text(&params->shape).text);
  rq_shape shape = {0};
  RQ_TRY(rq_append_axes(node, &shape, &params->shape, 0, axis));
  RQ_TRY(rq_append_axes(node, &shape, &indices->shape, batch_dims, indices->shape.rank));
  RQ_TRY(rq_append_axes(node, &shape, &params->shape, axis + 1, params->shape.rank));
  RQ_TRY(rq_define_output(node, 0, &shape));
  const gather_plan plan = {
      .batches = rq_count_between(&params->shape, 0, batch_dims),
      .outer = rq_count_between(&params->shape, batch_dims, axis),
      .picks = rq_count_between(&indices->shape, batch_dims, indices->shape.rank),
      .slice_bytes = rq_bytes_from(params, axis + 1),
      .extent = params->shape.dims[axis],
  };
  if (rq_output(node, 0)->count) rq_need_scratch(node, plan.picks * sizeof(int32_t));
  return rq_store_plan(node, &plan, sizeof plan);
}

/* The indices are data, so their range is checked here. */
rq_status rq_gather_run(const rq_node *node) {
  const gather_plan *plan = node->plan;
  const char *from = rq_input(node, PARAMS)->data;
  char *to = rq_output(node, 0)->data;
  int32_t *picks = rq_scratch(node);
  for (size_t batch = 0; batch < plan->batches; batch++) {
    for (size_t i = 0, index; i < plan->picks; i++) {
      RQ_TRY(
          rq_read_position(node, rq_input(node, INDICES), batch * plan->picks + i, 1, &plan->extent, &index));
      picks[i] = (int32_t)index;
    }
    for (size_t row = 0; row < plan->outer; row++) {
      rq_copy_picks(plan->slice_bytes, plan->picks, picks, from, to);
      from += plan->extent * plan->slice_bytes;
      to += plan->picks * plan->slice_bytes;
    }
  }
  return RQ_OK;
}
