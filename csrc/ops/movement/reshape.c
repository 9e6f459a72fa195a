/* RESHAPE, SQUEEZE, EXPAND_DIMS, DENSIFY and BITCAST.
 * Operators that give the same bytes another shape. */
#include "ops/expect.h"
#include "ops/movement/movement.h"
#include "ops/options.h"

static rq_status define_view(rq_node *node, const rq_shape *shape) {
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), rq_input(node, 0)));
  return rq_define_output(node, 0, shape);
}

/* A 1-D shape tensor wins over the option. Some writers give neither, and rely on the output's declared
 * shape. */
static rq_status requested_shape(rq_node *node, rq_shape *shape) {
  const rq_tensor *given = rq_input(node, 1);
  const rq_option *option = rq_find_option(node, "new_shape");
  const bool from_tensor = given && given->shape.rank == 1 && rq_dtype_in(given->dtype, RQ_INDICES);
  const size_t rank = from_tensor ? given->count : option ? option->count : 0;
  if (rank > RQ_MAX_RANK)
    return rq_unsupported(node, given, "a rank of %zu is above the limit of %d", rank, RQ_MAX_RANK);
  *shape = (rq_shape){.rank = (int)rank};
  if (from_tensor) RQ_TRY(rq_need_value(node, given));
  for (size_t i = 0; i < rank; i++)
    shape->dims[i] = from_tensor ? rq_clamp(rq_load_int(given->dtype, given->data, i), INT32_MIN, INT32_MAX)
                                 : option->integers[i];
  if (from_tensor) return RQ_OK;
  const bool one_value = rq_input(node, 0)->count == 1;
  if (rank == 1 && shape->dims[0] == 0 && one_value)
    shape->rank = 0; /* old converters' way to write a scalar */
  if (rank == 0 && !one_value) *shape = rq_output(node, 0)->spec->shape;
  return RQ_OK;
}

static size_t product_without_zeros(const rq_shape *shape) {
  size_t product = 1;
  for (int axis = 0; axis < shape->rank; axis++) product *= (size_t)rq_max(shape->dims[axis], 1);
  return rq_max_size(product, 1);
}

rq_status rq_reshape_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  rq_shape requested;
  RQ_TRY(requested_shape(node, &requested));
  rq_shape shape = requested;
  int free_axis = -1;
  for (int axis = 0; axis < shape.rank; axis++) {
    if (shape.dims[axis] != -1) continue;
    if (free_axis >= 0)
      return rq_invalid(node, NULL, "the new shape %s has more than one -1", rq_shape_text(&requested).text);
    free_axis = axis;
    shape.dims[axis] = 1;
  }
  if (free_axis >= 0 && rq_shape_is_valid(&shape)) {
    const size_t others = rq_shape_count(&shape);
    shape.dims[free_axis] =
        (int32_t)(others ? input->count / others
                         : product_without_zeros(&input->shape) / product_without_zeros(&shape));
  }
  if (!rq_shape_is_valid(&shape) || rq_shape_count(&shape) != input->count)
    return rq_invalid(node, input, "its %zu values do not fit the new shape %s", input->count,
                      rq_shape_text(&requested).text);
  return define_view(node, &shape);
}

rq_status rq_squeeze_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  const rq_option *listed = rq_find_option(node, "squeeze_dims");
  const size_t count = listed ? listed->count : 0;
  bool dropped[RQ_MAX_RANK] = {0};
  for (size_t i = 0; i < count; i++) {
    int axis;
    RQ_TRY(rq_resolve_axis(node, input, listed->integers[i], input->shape.rank, &axis));
    if (input->shape.dims[axis] != 1)
      return rq_invalid(node, input, "axis %d cannot be squeezed, as its size is not 1", axis);
    dropped[axis] = true;
  }
  rq_shape shape = {0};
  for (int axis = 0; axis < input->shape.rank; axis++)
    if (count ? !dropped[axis] : input->shape.dims[axis] != 1)
      shape.dims[shape.rank++] = input->shape.dims[axis];
  return define_view(node, &shape);
}

rq_status rq_expand_dims_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  int64_t given;
  int axis;
  rq_shape shape;
  RQ_TRY(rq_read_int(node, rq_input(node, 1), &given));
  RQ_TRY(rq_resolve_axis(node, input, given, input->shape.rank + 1, &axis));
  RQ_TRY(rq_insert_axis(node, &input->shape, axis, 1, &shape));
  return define_view(node, &shape);
}

/* Sparse weights are made dense as the file is read. */
rq_status rq_densify_prepare(rq_node *node) { return define_view(node, &rq_input(node, 0)->shape); }

/* A narrower type adds a last axis; a wider one consumes it. */
rq_status rq_bitcast_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_ANY_VALUES & ~(RQ_I4 | RQ_B8)));
  const size_t from = rq_dtype_size(input->dtype), to = rq_dtype_size(rq_output(node, 0)->dtype);
  rq_shape shape = input->shape;
  if (from > to) RQ_TRY(rq_append_axis(node, &shape, (int64_t)(from / to)));
  if (from < to) {
    if ((size_t)rq_extent_from_end(&shape, 0) != to / from)
      return rq_invalid(node, input, "its last axis must have size %zu", to / from);
    shape.rank--;
  }
  return rq_define_output(node, 0, &shape);
}
