/* Validation of a node's tensors (type, rank, shape, quantization), and common shape inference. */
#include "ops/expect.h"

#include <inttypes.h>
#include <math.h>

rq_status rq_expect_input(const rq_node *node, size_t i) {
  return rq_input(node, i) ? RQ_OK : rq_invalid(node, NULL, "input %zu is needed but left out", i);
}

void rq_add_dtype_names(rq_dtypes set) {
  const char *separator = "";
  for (rq_dtype dtype = 0; dtype < RQ_DTYPE_COUNT; dtype++) {
    if (!rq_dtype_in(dtype, set)) continue;
    rq_add_message("%s%s", separator, rq_dtype_name(dtype));
    separator = ", ";
  }
}

rq_status rq_expect_dtype(const rq_node *node, const rq_tensor *tensor, rq_dtypes allowed) {
  if (rq_dtype_in(tensor->dtype, allowed)) return RQ_OK;
  rq_blame(node, tensor, "its type must be %s", allowed & (allowed - 1) ? "one of " : "");
  rq_add_dtype_names(allowed);
  return RQ_UNSUPPORTED;
}

rq_status rq_expect_rank(const rq_node *node, const rq_tensor *tensor, int min, int max) {
  if (tensor->shape.rank >= min && tensor->shape.rank <= max) return RQ_OK;
  if (min == max) return rq_invalid(node, tensor, "its rank must be %d", min);
  return rq_invalid(node, tensor, "its rank must be %d to %d", min, max);
}

rq_status rq_expect_count(const rq_node *node, const rq_tensor *tensor, size_t count) {
  return tensor->count == count
             ? RQ_OK
             : rq_invalid(node, tensor, "it has %zu values, not %zu", tensor->count, count);
}

rq_status rq_expect_shape(const rq_node *node, const rq_tensor *tensor, const rq_shape *shape) {
  if (rq_shapes_equal(&tensor->shape, shape)) return RQ_OK;
  return rq_invalid(node, tensor, "its shape must be %s", rq_shape_text(shape).text);
}

static rq_status expect_valid_entries(const rq_node *node, const rq_tensor *tensor) {
  const rq_quantization *quantization = &tensor->spec->quantization;
  if (!quantization->count)
    return rq_invalid(node, tensor, "it needs a scale and a zero point, but has none");
  for (size_t i = 0; i < quantization->count; i++) {
    const float scale = quantization->scales[i];
    const int32_t zero_point = quantization->zero_points[i];
    /* Converters give a scale of 0 to a constant's channel or row whose values are all 0. */
    const bool is_blank = scale == 0 && quantization->count > 1 && tensor->origin == RQ_CONSTANT &&
                          rq_output(node, 0)->dtype == RQ_FLOAT32;
    if (!(scale > 0 || is_blank) || isinf(scale))
      return rq_invalid(node, tensor, "scale %zu is %g; it must be finite and positive", i, scale);
    if (zero_point < rq_dtype_min(tensor->dtype) || zero_point > rq_dtype_max(tensor->dtype))
      return rq_invalid(node, tensor, "zero point %zu is %d, which its type cannot hold", i, zero_point);
  }
  return RQ_OK;
}

rq_status rq_expect_quantized(const rq_node *node, const rq_tensor *tensor) {
  const size_t count = tensor->spec->quantization.count;
  if (count > 1)
    return rq_unsupported(node, tensor, "it has %zu scales, but must be quantized per tensor", count);
  return expect_valid_entries(node, tensor);
}

rq_status rq_expect_quantized_along(const rq_node *node, const rq_tensor *tensor, int axis) {
  const rq_quantization *quantization = &tensor->spec->quantization;
  if (quantization->count > 1) {
    if (quantization->block_size)
      return rq_unsupported(node, tensor, "it cannot be quantized in blocks here");
    if (axis < 0 || axis >= tensor->shape.rank)
      return rq_invalid(node, tensor, "it is quantized along axis %d, which it does not have", axis);
    if (quantization->axis != axis)
      return rq_unsupported(node, tensor, "it is quantized along axis %d, not %d", quantization->axis, axis);
    if (quantization->count != (size_t)tensor->shape.dims[axis])
      return rq_invalid(node, tensor, "it has %zu scales for the %d channels of axis %d", quantization->count,
                        tensor->shape.dims[axis], axis);
  }
  return expect_valid_entries(node, tensor);
}

rq_status rq_resolve_axis(const rq_node *node, const rq_tensor *tensor, int64_t axis, int rank,
                          int *resolved) {
  if (axis < -rank || axis >= rank)
    return rq_invalid(node, tensor, "axis %" PRId64 " is outside [%d, %d)", axis, -rank, rank);
  *resolved = (int)(axis < 0 ? axis + rank : axis);
  return RQ_OK;
}

rq_status rq_read_ints(rq_node *node, const rq_tensor *tensor, size_t capacity, int64_t *values) {
  RQ_TRY(rq_expect_dtype(node, tensor, RQ_INDICES));
  if (tensor->count > capacity)
    return rq_invalid(node, tensor, "it has %zu values, but at most %zu are allowed", tensor->count,
                      capacity);
  RQ_TRY(rq_need_value(node, tensor));
  for (size_t i = 0; i < tensor->count; i++) values[i] = rq_load_int(tensor->dtype, tensor->data, i);
  return RQ_OK;
}

rq_status rq_read_int(rq_node *node, const rq_tensor *tensor, int64_t *value) {
  RQ_TRY(rq_expect_count(node, tensor, 1));
  return rq_read_ints(node, tensor, 1, value);
}

rq_status rq_append_axis(const rq_node *node, rq_shape *shape, int64_t extent) {
  if (shape->rank == RQ_MAX_RANK)
    return rq_unsupported(node, NULL, "the result's rank would be above the limit of %d", RQ_MAX_RANK);
  if (extent < 0 || extent > INT32_MAX)
    return rq_invalid(node, NULL, "axis %d of the result would have size %" PRId64, shape->rank, extent);
  shape->dims[shape->rank++] = (int32_t)extent;
  return RQ_OK;
}

rq_status rq_append_axes(const rq_node *node, rq_shape *shape, const rq_shape *from, int begin, int end) {
  for (int axis = begin; axis < end; axis++) RQ_TRY(rq_append_axis(node, shape, from->dims[axis]));
  return RQ_OK;
}

rq_status rq_insert_axis(const rq_node *node, const rq_shape *from, int axis, int64_t extent,
                         rq_shape *shape) {
  *shape = (rq_shape){0};
  RQ_TRY(rq_append_axes(node, shape, from, 0, axis));
  RQ_TRY(rq_append_axis(node, shape, extent));
  return rq_append_axes(node, shape, from, axis, from->rank);
}

rq_status rq_read_shape(rq_node *node, const rq_tensor *tensor, rq_shape *shape) {
  int64_t extents[RQ_MAX_RANK] = {0};
  RQ_TRY(rq_read_ints(node, tensor, RQ_MAX_RANK, extents));
  *shape = (rq_shape){0};
  for (size_t i = 0; i < tensor->count; i++) RQ_TRY(rq_append_axis(node, shape, extents[i]));
  return RQ_OK;
}

rq_status rq_broadcast_shapes(const rq_node *node, const rq_shape *a, const rq_shape *b, rq_shape *result) {
  rq_shape joint = {.rank = (int)rq_max(a->rank, b->rank)};
  for (int back = 0; back < joint.rank; back++) {
    const int32_t from_a = rq_extent_from_end(a, back), from_b = rq_extent_from_end(b, back);
    if (from_a != from_b && from_a != 1 && from_b != 1)
      return rq_invalid(node, NULL, "the shapes %s and %s do not broadcast", rq_shape_text(a).text,
                        rq_shape_text(b).text);
    joint.dims[joint.rank - 1 - back] = from_a == 1 ? from_b : from_a;
  }
  *result = joint;
  return RQ_OK;
}
