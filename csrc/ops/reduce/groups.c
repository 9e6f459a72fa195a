/* Lays out a reduction: reads its axes, shapes its output, and views its input as [outer][length][inner]. */
#include "ops/reduce/groups.h"

#include <string.h>

#include "ops/expect.h"
#include "ops/options.h"

static rq_groups groups_of(const rq_shape *shape, uint32_t axes) {
  rq_groups groups = {1, 1, 1, axes};
  for (int axis = 0; axis < shape->rank; axis++) {
    const size_t extent = (size_t)shape->dims[axis];
    if (axes >> axis & 1) {
      groups.scattered |= extent != 1 && groups.inner != 1;
      groups.length *= extent;
    } else if (groups.length == 1) {
      groups.outer *= extent;
    } else {
      groups.inner *= extent;
    }
  }
  if (groups.scattered) {
    groups.outer *= groups.inner;
    groups.inner = 1;
  }
  return groups;
}

rq_groups rq_groups_along(const rq_shape *shape, int axis) { return groups_of(shape, 1U << axis); }

rq_status rq_read_one_axis(rq_node *node, int *axis) {
  int64_t given;
  RQ_TRY(rq_read_int(node, rq_input(node, 1), &given));
  return rq_resolve_axis(node, rq_input(node, 1), given, rq_input(node, 0)->shape.rank, axis);
}

/* Axes may repeat, and a scalar ignores them. */
static rq_status read_axes(rq_node *node, int rank, uint32_t *axes) {
  const rq_tensor *given = rq_input(node, 1);
  RQ_TRY(rq_expect_dtype(node, given, RQ_INDICES));
  RQ_TRY(rq_need_value(node, given));
  *axes = 0;
  for (size_t i = 0; rank && i < given->count; i++) {
    int axis;
    RQ_TRY(rq_resolve_axis(node, given, rq_load_int(given->dtype, given->data, i), rank, &axis));
    *axes |= 1U << axis;
  }
  return RQ_OK;
}

rq_status rq_prepare_groups(rq_node *node, rq_groups *groups) {
  const rq_tensor *input = rq_input(node, 0);
  uint32_t axes;
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  RQ_TRY(read_axes(node, input->shape.rank, &axes));
  *groups = groups_of(&input->shape, axes);
  if (groups->scattered) rq_need_scratch(node, rq_bytes(input));

  const bool keep = rq_option_flag(node, "keep_dims");
  rq_shape shape = {0};
  for (int axis = 0; axis < input->shape.rank; axis++) {
    const bool reduced = axes >> axis & 1;
    if (keep || !reduced) shape.dims[shape.rank++] = reduced ? 1 : input->shape.dims[axis];
  }
  return rq_define_output(node, 0, &shape);
}

const void *rq_grouped_input(const rq_node *node, const rq_groups *groups) {
  const rq_tensor *input = rq_input(node, 0);
  if (!groups->scattered || !input->count) return input->data;

  const rq_shape *shape = &input->shape;
  size_t strides[RQ_MAX_RANK] = {0}, within = 1, between = groups->length;
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    size_t *stride = groups->axes >> axis & 1 ? &within : &between;
    strides[axis] = *stride;
    *stride *= (size_t)shape->dims[axis];
  }
  const size_t size = rq_dtype_size(input->dtype);
  int32_t index[RQ_MAX_RANK] = {0};
  for (size_t from = 0, to = 0; from < input->count; from++) {
    memcpy((char *)rq_scratch(node) + to * size, (const char *)input->data + from * size, size);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
      to += strides[axis];
      if (++index[axis] < shape->dims[axis]) break;
      to -= strides[axis] * (size_t)index[axis];
      index[axis] = 0;
    }
  }
  return rq_scratch(node);
}
