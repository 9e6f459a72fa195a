/* TRANSPOSE, REVERSE_V2, BROADCAST_TO and TILE.
 * Operators that read one tensor in another order, or more than once. */
#include "ops/movement/movement.h"
#include "ops/movement/moves.h"

enum { INPUT, PARAMETER };

/* Reads a list of distinct axes of the input. */
static rq_status read_axes(rq_node *node, int *axes) {
  const rq_tensor *list = rq_input(node, PARAMETER);
  int64_t given[RQ_MAX_RANK];
  bool seen[RQ_MAX_RANK] = {0};
  RQ_TRY(rq_read_ints(node, list, RQ_MAX_RANK, given));
  for (size_t i = 0; i < list->count; i++) {
    RQ_TRY(rq_resolve_axis(node, list, given[i], rq_input(node, INPUT)->shape.rank, &axes[i]));
    if (seen[axes[i]]) return rq_invalid(node, list, "it names axis %d twice", axes[i]);
    seen[axes[i]] = true;
  }
  return RQ_OK;
}

rq_status rq_transpose_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  int order[RQ_MAX_RANK] = {0};
  RQ_TRY(rq_expect_count(node, rq_input(node, PARAMETER), (size_t)input->shape.rank));
  RQ_TRY(read_axes(node, order));
  rq_shape shape = input->shape;
  rq_layout from = rq_dense_layout(input, &shape);
  rq_reorder_axes(order, &shape, &from);
  return rq_plan_extraction(node, &shape, &shape, &from);
}

bool rq_transpose_keeps_bytes(const rq_node *node) {
  const rq_moves *moves = node->plan;
  return moves->count && moves->at[0].copy.element == rq_bytes(rq_output(node, 0));
}

rq_status rq_reverse_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  int axes[RQ_MAX_RANK] = {0};
  RQ_TRY(read_axes(node, axes));
  rq_layout from = rq_dense_layout(input, &input->shape);
  for (size_t i = 0; i < rq_input(node, PARAMETER)->count; i++) {
    from.offset += (input->shape.dims[axes[i]] - 1) * from.strides[axes[i]];
    from.strides[axes[i]] *= -1;
  }
  return rq_plan_extraction(node, &input->shape, &input->shape, &from);
}

rq_status rq_broadcast_to_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  rq_shape shape, joint;
  RQ_TRY(rq_read_shape(node, rq_input(node, PARAMETER), &shape));
  RQ_TRY(rq_broadcast_shapes(node, &input->shape, &shape, &joint));
  if (!rq_shapes_equal(&joint, &shape))
    return rq_invalid(node, input, "it does not broadcast to %s", rq_shape_text(&shape).text);
  const rq_layout dense = rq_dense_layout(input, &input->shape);
  rq_layout from = {.tensor = input};
  for (int axis = 0; axis < input->shape.rank; axis++)
    if (input->shape.dims[axis] != 1)
      from.strides[shape.rank - input->shape.rank + axis] = dense.strides[axis];
  return rq_plan_extraction(node, &shape, &shape, &from);
}

/* Each axis becomes two: which repeat, and where in it. That may be more axes than a shape has. */
rq_status rq_tile_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT), *output = rq_output(node, 0);
  rq_shape repeats, shape = {0};
  RQ_TRY(rq_expect_same_dtype(node, output, input));
  RQ_TRY(rq_expect_count(node, rq_input(node, PARAMETER), (size_t)input->shape.rank));
  RQ_TRY(rq_read_shape(node, rq_input(node, PARAMETER), &repeats));
  for (int axis = 0; axis < repeats.rank; axis++)
    RQ_TRY(rq_append_axis(node, &shape, (int64_t)repeats.dims[axis] * input->shape.dims[axis]));
  RQ_TRY(rq_define_output(node, 0, &shape));
  RQ_TRY(rq_plan_moves(node, 1));
  if (!output->count) return RQ_OK;

  const rq_layout from = rq_dense_layout(input, &input->shape), to = rq_dense_layout(output, &shape);
  rq_moves *moves = node->plan;
  rq_move *move = &moves->at[moves->count++];
  *move = (rq_move){input, output, {.element = rq_dtype_size(input->dtype)}};
  for (int axis = 0; axis < shape.rank; axis++) {
    rq_copy_add_axis(&move->copy, (size_t)repeats.dims[axis], 0, input->shape.dims[axis] * to.strides[axis]);
    rq_copy_add_axis(&move->copy, (size_t)input->shape.dims[axis], from.strides[axis], to.strides[axis]);
  }
  rq_copy_finish(&move->copy);
  return RQ_OK;
}
