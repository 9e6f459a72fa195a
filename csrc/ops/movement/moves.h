/* The plan of every operator that only moves bytes: a list of strided copies, run in order. */
#ifndef RQ_OPS_MOVEMENT_MOVES_H
#define RQ_OPS_MOVEMENT_MOVES_H

#include "kernels/copy.h"
#include "ops/expect.h"

typedef struct {
  const rq_tensor *from, *to; /* NULL is the scratch buffer */
  rq_copy copy;
} rq_move;

typedef struct {
  size_t count;
  rq_move at[];
} rq_moves;

/* Where a box lies in a dense array: the first element, and the distance between neighbours,
 * in elements. */
typedef struct {
  const rq_tensor *tensor;
  ptrdiff_t offset, strides[RQ_MAX_RANK];
} rq_layout;

/* All of an array of `shape`, which need not be the shape of the tensor that holds it, unless that has an
 * axis_order. */
rq_layout rq_dense_layout(const rq_tensor *tensor, const rq_shape *shape);

/* Axis i becomes what axis order[i] was. */
void rq_reorder_axes(const int *order, rq_shape *shape, rq_layout *layout);

/* Makes node->plan an empty list with room for `capacity` moves. */
rq_status rq_plan_moves(rq_node *node, size_t capacity);

/* Appends the copy of a box of `shape`, whose elements have the type of the node's first output. */
rq_move *rq_add_move(rq_node *node, const rq_shape *shape, const rq_layout *from, const rq_layout *to);

/* Defines the node's only output, of the same type as `from`, as a box of `shape` taken from there. */
rq_status rq_plan_extraction(rq_node *node, const rq_shape *output_shape, const rq_shape *shape,
                             const rq_layout *from);

void rq_run_move(const rq_node *node, const rq_move *move);
rq_status rq_moves_run(const rq_node *node);

/* Writes what stands for zero in `tensor` to the 8 bytes at `value`: its zero point, if it holds codes. */
void rq_zero_of(const rq_tensor *tensor, void *value);

#endif
