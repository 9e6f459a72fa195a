/* ONE_HOT: adds an axis, along which the position that each index names is "on" and the rest are "off". */
#include <string.h>

#include "kernels/copy.h"
#include "ops/expect.h"
#include "ops/movement/movement.h"
#include "ops/options.h"

enum { INDICES, DEPTH, ON, OFF };

rq_status rq_one_hot_prepare(rq_node *node) {
  const rq_tensor *indices = rq_input(node, INDICES);
  RQ_TRY(rq_expect_dtype(node, indices, RQ_INDICES));
  for (size_t i = ON; i <= OFF; i++) {
    RQ_TRY(rq_expect_same_dtype(node, rq_input(node, i), rq_output(node, 0)));
    RQ_TRY(rq_expect_count(node, rq_input(node, i), 1));
  }
  int axis;
  int64_t depth;
  rq_shape shape;
  RQ_TRY(rq_resolve_axis(node, indices, rq_option_int(node, "axis", 0), indices->shape.rank + 1, &axis));
  RQ_TRY(rq_read_int(node, rq_input(node, DEPTH), &depth));
  RQ_TRY(rq_insert_axis(node, &indices->shape, axis, depth, &shape));
  RQ_TRY(rq_define_output(node, 0, &shape));
  return rq_store_plan(node, &axis, sizeof axis);
}

/* An index out of range is no error: it turns nothing on. */
rq_status rq_one_hot_run(const rq_node *node) {
  const rq_tensor *indices = rq_input(node, INDICES), *output = rq_output(node, 0);
  const int axis = *(const int *)node->plan;
  const size_t size = rq_dtype_size(output->dtype), depth = (size_t)output->shape.dims[axis];
  const size_t inner = rq_count_between(&indices->shape, axis, indices->shape.rank);
  rq_fill(output->data, rq_bytes(output), rq_input(node, OFF)->data, size);
  for (size_t i = 0; i < indices->count; i++) {
    const uint64_t index = (uint64_t)rq_load_int(indices->dtype, indices->data, i);
    if (index < depth)
      memcpy((char *)output->data + ((i / inner * depth + index) * inner + i % inner) * size,
             rq_input(node, ON)->data, size);
  }
  return RQ_OK;
}
