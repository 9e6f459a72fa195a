/* Indices that are data, and so are checked as the node runs. */
#ifndef RQ_OPS_MOVEMENT_INDICES_H
#define RQ_OPS_MOVEMENT_INDICES_H

#include <inttypes.h>

#include "ops/op.h"

/* The size of the slice of `tensor` that spans `axis` and every later axis. */
static inline size_t rq_bytes_from(const rq_tensor *tensor, int axis) {
  return rq_count_between(&tensor->shape, axis, tensor->shape.rank) * rq_dtype_size(tensor->dtype);
}

/* Reads tuple `i` of `indices`, whose tuples have `length` entries,
 * as a row-major position within `extents`. */
static inline rq_status rq_read_position(const rq_node *node, const rq_tensor *indices, size_t i, int length,
                                         const int32_t *extents, size_t *position) {
  *position = 0;
  for (int k = 0; k < length; k++) {
    const int64_t index = rq_load_int(indices->dtype, indices->data, i * length + k);
    if (index < 0 || index >= extents[k])
      return rq_bad_data(node, indices, "index %" PRId64 " is outside [0, %d)", index, extents[k]);
    *position = *position * extents[k] + (size_t)index;
  }
  return RQ_OK;
}

#endif
