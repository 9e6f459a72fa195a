/* Plans and runs the strided copies to which the data-movement operators reduce. */
#include "ops/movement/moves.h"

#include "ops/movement/movement.h"
#include "ops/options.h"

static const int *order_of(const rq_tensor *tensor) { return tensor ? tensor->axis_order : NULL; }

rq_layout rq_dense_layout(const rq_tensor *tensor, const rq_shape *shape) {
  rq_layout layout = {.tensor = tensor};
  ptrdiff_t stride = 1;
  for (int level = shape->rank - 1; level >= 0; level--) {
    const int axis = rq_axis_at(order_of(tensor), level);
    layout.strides[axis] = stride;
    stride *= shape->dims[axis];
  }
  return layout;
}

void rq_reorder_axes(const int *order, rq_shape *shape, rq_layout *layout) {
  const rq_shape old_shape = *shape;
  const rq_layout old_layout = *layout;
  for (int axis = 0; axis < shape->rank; axis++) {
    shape->dims[axis] = old_shape.dims[order[axis]];
    layout->strides[axis] = old_layout.strides[order[axis]];
  }
}

rq_status rq_plan_moves(rq_node *node, size_t capacity) {
  node->kernel = "copy";
  node->plan = rq_plan_memory(node, 1, sizeof(rq_moves) + capacity * sizeof(rq_move));
  return node->plan ? RQ_OK : RQ_NO_MEMORY;
}

rq_move *rq_add_move(rq_node *node, const rq_shape *shape, const rq_layout *from, const rq_layout *to) {
  rq_moves *moves = node->plan;
  rq_move *move = &moves->at[moves->count++];
  const ptrdiff_t size = (ptrdiff_t)rq_dtype_size(rq_output(node, 0)->dtype);
  *move = (rq_move){from->tensor,
                    to->tensor,
                    {.element = (size_t)size,
                     .from = from->offset * size,
                     .to = to->offset * size,
                     .cpu = node->host->cpu}};
  for (int level = 0; level < shape->rank; level++) {
    const int axis = rq_axis_at(order_of(to->tensor), level);
    rq_copy_add_axis(&move->copy, (size_t)shape->dims[axis], from->strides[axis], to->strides[axis]);
  }
  rq_copy_finish(&move->copy);
  return move;
}

rq_status rq_plan_extraction(rq_node *node, const rq_shape *output_shape, const rq_shape *shape,
                             const rq_layout *from) {
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), from->tensor));
  RQ_TRY(rq_define_output(node, 0, output_shape));
  RQ_TRY(rq_plan_moves(node, 1));
  if (!rq_output(node, 0)->count) return RQ_OK;
  const rq_layout to = rq_dense_layout(rq_output(node, 0), shape);
  rq_add_move(node, shape, from, &to);
  return RQ_OK;
}

/* A slice that drops or adds axes moves a box whose axes are not those of its output. */
bool rq_can_move_in_any_order(const rq_node *node) {
  return !node->late && node->op->flags & RQ_OP_ANY_ORDER && !rq_option_int(node, "new_axis_mask", 0) &&
         rq_output(node, 0)->shape.rank == rq_input(node, (size_t)node->op->typed_input)->shape.rank;
}

void rq_run_move(const rq_node *node, const rq_move *move) {
  rq_copy_strided(&move->copy, move->from ? move->from->data : rq_scratch(node),
                  move->to ? move->to->data : rq_scratch(node), node->host->pool);
}

rq_status rq_moves_run(const rq_node *node) {
  const rq_moves *moves = node->plan;
  for (size_t i = 0; i < moves->count; i++) rq_run_move(node, &moves->at[i]);
  return RQ_OK;
}

void rq_zero_of(const rq_tensor *tensor, void *value) {
  rq_store_int(tensor->dtype, value, 0, rq_dtype_in(tensor->dtype, RQ_CODES) ? tensor->zero_point : 0);
}
