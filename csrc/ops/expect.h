/* The checks and shape rules that operators have in common. Each fails with a message that
 * names the tensor. */
#ifndef RQ_OPS_EXPECT_H
#define RQ_OPS_EXPECT_H

#include "ops/op.h"

/* For an optional input that this form of the operator cannot do without. */
rq_status rq_expect_input(const rq_node *node, size_t i);

rq_status rq_expect_dtype(const rq_node *node, const rq_tensor *tensor, rq_dtypes allowed);
rq_status rq_expect_rank(const rq_node *node, const rq_tensor *tensor, int min, int max);
rq_status rq_expect_count(const rq_node *node, const rq_tensor *tensor, size_t count);
rq_status rq_expect_shape(const rq_node *node, const rq_tensor *tensor, const rq_shape *shape);

static inline rq_status rq_expect_same_dtype(const rq_node *node, const rq_tensor *tensor,
                                             const rq_tensor *as) {
  return rq_expect_dtype(node, tensor, 1U << as->dtype);
}

/* One finite, positive scale, and a zero point that fits the type. */
rq_status rq_expect_quantized(const rq_node *node, const rq_tensor *tensor);

/* The same of every entry, where there may also be one for each index along `axis`. */
rq_status rq_expect_quantized_along(const rq_node *node, const rq_tensor *tensor, int axis);

/* Maps an axis in [-rank, rank) to [0, rank). `tensor` is only for the message. */
rq_status rq_resolve_axis(const rq_node *node, const rq_tensor *tensor, int64_t axis, int rank,
                          int *resolved);

/* Reads all of an int32 or int64 tensor, which must have at most `capacity` values. May defer the node. */
rq_status rq_read_ints(rq_node *node, const rq_tensor *tensor, size_t capacity, int64_t *values);

/* The same for a tensor of exactly one value. */
rq_status rq_read_int(rq_node *node, const rq_tensor *tensor, int64_t *value);

/* Adds an axis at the end of `shape`, unless the rank or the extent is out of range. */
rq_status rq_append_axis(const rq_node *node, rq_shape *shape, int64_t extent);

/* Adds the axes [begin, end) of `from`. */
rq_status rq_append_axes(const rq_node *node, rq_shape *shape, const rq_shape *from, int begin, int end);

/* `from` with a new axis at position `axis`. */
rq_status rq_insert_axis(const rq_node *node, const rq_shape *from, int axis, int64_t extent,
                         rq_shape *shape);

/* A tensor's values as the extents of a shape. May defer the node. */
rq_status rq_read_shape(rq_node *node, const rq_tensor *tensor, rq_shape *shape);

/* NumPy's rule. `result` may be one of the operands. */
rq_status rq_broadcast_shapes(const rq_node *node, const rq_shape *a, const rq_shape *b, rq_shape *result);

/* Adds "int8, uint8" or the like to the current message. */
void rq_add_dtype_names(rq_dtypes set);

#endif
