/* WHERE: lists the coordinates of the values that are not zero, so its shape depends on the data. */
#include "ops/expect.h"
#include "ops/movement/movement.h"

static bool is_true(const rq_tensor *tensor, size_t i) {
  return tensor->dtype == RQ_FLOAT32 ? ((const float *)tensor->data)[i] != 0
                                     : rq_load_int(tensor->dtype, tensor->data, i) != 0;
}

rq_status rq_where_prepare(rq_node *node) {
  const rq_tensor *condition = rq_input(node, 0);
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_INDICES));
  RQ_TRY(rq_need_value(node, condition));
  int32_t found = 0;
  for (size_t i = 0; i < condition->count; i++) found += is_true(condition, i);
  return rq_define_output(node, 0, &(rq_shape){2, {found, condition->shape.rank}});
}

rq_status rq_where_run(const rq_node *node) {
  const rq_tensor *condition = rq_input(node, 0), *output = rq_output(node, 0);
  const rq_shape *shape = &condition->shape;
  for (size_t i = 0, written = 0; i < condition->count; i++) {
    if (!is_true(condition, i)) continue;
    size_t rest = i;
    for (int axis = shape->rank - 1; axis >= 0; rest /= shape->dims[axis--])
      rq_store_int(output->dtype, output->data, written + axis, (int64_t)(rest % shape->dims[axis]));
    written += shape->rank;
  }
  return RQ_OK;
}
