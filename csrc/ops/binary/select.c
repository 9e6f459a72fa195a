/* SELECT and SELECT_V2. Elements move unchanged, so every dtype works. */
#include <string.h>

#include "kernels/inline.h"
#include "ops/binary/binary.h"
#include "ops/expect.h"

enum { CONDITION, IF_TRUE, IF_FALSE };

RQ_INLINE void select_loop(size_t size, size_t count, const void *const *in, char *out) {
  const uint8_t *condition = in[CONDITION];
  const char *choices[] = {in[IF_FALSE], in[IF_TRUE]};
  for (size_t i = 0; i < count; i++) memcpy(out + i * size, choices[condition[i] != 0] + i * size, size);
}

static void select_span(const void *params, size_t count, const void *const *in, void *out) {
  switch (*(const size_t *)params) {
    case 1: select_loop(1, count, in, out); break;
    case 2: select_loop(2, count, in, out); break;
    case 4: select_loop(4, count, in, out); break;
    default: select_loop(8, count, in, out); break;
  }
}

static rq_status plan_select(rq_node *node, const rq_shape *condition_shape, const rq_shape *shape) {
  const rq_tensor *if_true = rq_input(node, IF_TRUE), *if_false = rq_input(node, IF_FALSE);
  RQ_TRY(rq_expect_dtype(node, rq_input(node, CONDITION), RQ_B8));
  RQ_TRY(rq_expect_same_dtype(node, if_false, if_true));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), if_true));
  RQ_TRY(rq_start_elementwise(node, shape));
  rq_add_tensor_operand(node, rq_input(node, CONDITION), condition_shape);
  rq_add_tensor_operand(node, if_true, &if_true->shape);
  rq_add_tensor_operand(node, if_false, &if_false->shape);
  const size_t size = rq_dtype_size(if_true->dtype);
  return rq_set_span_function(node, select_span, &size, sizeof size);
}

/* LiteRT lets single values mix ranks freely, and gives the output the shape that the file declares. */
static bool selects_one_value(const rq_node *node) {
  for (size_t i = 0; i < node->input_count; i++)
    if (rq_input(node, i)->count != 1) return false;
  return rq_shape_count(&rq_output(node, 0)->spec->shape) == 1;
}

/* The condition has the values' shape, or is a scalar, or a vector that chooses along their first axis. */
rq_status rq_select_prepare(rq_node *node) {
  const rq_tensor *condition = rq_input(node, CONDITION);
  const rq_shape *shape = &rq_input(node, IF_TRUE)->shape;
  if (selects_one_value(node)) return plan_select(node, &condition->shape, &rq_output(node, 0)->spec->shape);
  RQ_TRY(rq_expect_shape(node, rq_input(node, IF_FALSE), shape));
  if (condition->shape.rank == 1 && shape->rank > 1 && condition->shape.dims[0] == shape->dims[0]) {
    const rq_shape rows = rq_channel_shape(shape, 0);
    return plan_select(node, &rows, shape);
  }
  if (condition->shape.rank) RQ_TRY(rq_expect_shape(node, condition, shape));
  return plan_select(node, &condition->shape, shape);
}

rq_status rq_select_v2_prepare(rq_node *node) {
  const rq_tensor *condition = rq_input(node, CONDITION);
  if (selects_one_value(node)) return plan_select(node, &condition->shape, &rq_output(node, 0)->spec->shape);
  rq_shape shape;
  RQ_TRY(
      rq_broadcast_shapes(node, &rq_input(node, IF_TRUE)->shape, &rq_input(node, IF_FALSE)->shape, &shape));
  RQ_TRY(rq_broadcast_shapes(node, &condition->shape, &shape, &shape));
  return plan_select(node, &condition->shape, &shape);
}
