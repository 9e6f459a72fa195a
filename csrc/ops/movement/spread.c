/* MATRIX_DIAG, MATRIX_SET_DIAG and DILATE.
 * Operators that spread their input out over a larger output: along a diagonal, or with gaps between. */
#include <inttypes.h>
#include <string.h>

#include "ops/movement/movement.h"
#include "ops/movement/moves.h"

/* Plans one move, of all of `values` to where `to` says. */
static rq_status plan_spreading(rq_node *node, const rq_tensor *values, const rq_layout *to) {
  RQ_TRY(rq_expect_same_dtype(node, values, rq_output(node, 0)));
  RQ_TRY(rq_plan_moves(node, 1));
  const rq_layout from = rq_dense_layout(values, &values->shape);
  if (values->count) rq_add_move(node, &values->shape, &from, to);
  return RQ_OK;
}

static rq_status plan_diagonal(rq_node *node, const rq_shape *shape, const rq_tensor *diagonal) {
  RQ_TRY(rq_define_output(node, 0, shape));
  rq_layout to = rq_dense_layout(rq_output(node, 0), shape);
  to.strides[shape->rank - 2]++;
  return plan_spreading(node, diagonal, &to);
}

rq_status rq_matrix_diag_prepare(rq_node *node) {
  const rq_tensor *diagonal = rq_input(node, 0);
  RQ_TRY(rq_expect_rank(node, diagonal, 1, RQ_MAX_RANK - 1));
  rq_shape shape = diagonal->shape;
  RQ_TRY(rq_append_axis(node, &shape, rq_extent_from_end(&diagonal->shape, 0)));
  return plan_diagonal(node, &shape, diagonal);
}

rq_status rq_matrix_diag_run(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  memset(output->data, 0, rq_bytes(output)); /* as on the targets, whatever the zero point */
  return rq_moves_run(node);
}

enum { MATRICES, DIAGONAL };

rq_status rq_matrix_set_diag_prepare(rq_node *node) {
  const rq_tensor *matrices = rq_input(node, MATRICES);
  RQ_TRY(rq_expect_rank(node, matrices, 2, RQ_MAX_RANK));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), matrices));
  rq_shape expected = matrices->shape;
  expected.rank--;
  expected.dims[expected.rank - 1] =
      (int32_t)rq_min(rq_extent_from_end(&matrices->shape, 0), rq_extent_from_end(&matrices->shape, 1));
  RQ_TRY(rq_expect_shape(node, rq_input(node, DIAGONAL), &expected));
  return plan_diagonal(node, &matrices->shape, rq_input(node, DIAGONAL));
}

rq_status rq_matrix_set_diag_run(const rq_node *node) {
  RQ_TRY(rq_copy_run(node));
  return rq_moves_run(node);
}

enum { INPUT, FACTORS, FILLER };

rq_status rq_dilate_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  int64_t factors[RQ_MAX_RANK];
  RQ_TRY(rq_expect_same_dtype(node, rq_input(node, FILLER), input));
  RQ_TRY(rq_expect_count(node, rq_input(node, FILLER), 1));
  RQ_TRY(rq_expect_dtype(node, rq_input(node, FACTORS), RQ_I32));
  RQ_TRY(rq_expect_count(node, rq_input(node, FACTORS), (size_t)input->shape.rank));
  RQ_TRY(rq_read_ints(node, rq_input(node, FACTORS), RQ_MAX_RANK, factors));
  rq_shape shape = {0};
  for (int axis = 0; axis < input->shape.rank; axis++) {
    if (factors[axis] < 1)
      return rq_invalid(node, rq_input(node, FACTORS), "factor %d is %" PRId64 "; it must be positive", axis,
                        factors[axis]);
    RQ_TRY(rq_append_axis(node, &shape, rq_max((input->shape.dims[axis] - 1) * factors[axis] + 1, 0)));
  }
  RQ_TRY(rq_define_output(node, 0, &shape));
  rq_layout to = rq_dense_layout(rq_output(node, 0), &shape);
  for (int axis = 0; axis < shape.rank && input->count; axis++)
    if (shape.dims[axis] > 1) to.strides[axis] *= (ptrdiff_t)factors[axis];
  return plan_spreading(node, input, &to);
}

rq_status rq_dilate_run(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  rq_fill(output->data, rq_bytes(output), rq_input(node, FILLER)->data, rq_dtype_size(output->dtype));
  return rq_moves_run(node);
}
