#include "hexagon/executor/broadcast.h"

#include <string.h>

rq_status rq_nn_define_broadcast(rq_nn_node *node, bool one_way, size_t element_size) {
  const int32_t *a = node->inputs[A]->shape.dims, *b = node->inputs[B]->shape.dims;
  rq_nn_shape shape;
  for (int axis = 0; axis < RQ_NN_RANK; axis++) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1)
      return rq_nn_fail(node, "extents %d and %d on axis %d do not broadcast", a[axis], b[axis], axis);
    shape.dims[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  RQ_TRY(rq_nn_define(node, 0, shape, element_size));
  const size_t count = rq_nn_count(shape);
  size_t spread = 0;
  for (size_t i = A; i <= B; i++)
    if (node->inputs[i]->bytes < count) spread++;
  if (one_way && spread == 2) return rq_nn_fail(node, "only one of the two inputs may be broadcast");
  return rq_nn_reserve_scratch(node, spread * count);
}

/* Grows one axis at a time, in place and from the end, so that no slice is overwritten before it is copied.
 */
static void spread(const rq_nn_tensor *tensor, rq_nn_shape shape, uint8_t *out) {
  memcpy(out, tensor->data, tensor->bytes);
  for (int axis = DEPTH; axis >= BATCH; axis--) {
    if (tensor->shape.dims[axis] == shape.dims[axis]) continue;
    const size_t slice = rq_nn_span(shape, axis + 1, RQ_NN_RANK), total = slice * shape.dims[axis];
    for (size_t i = rq_nn_span(tensor->shape, BATCH, axis); i--;) {
      uint8_t *copies = out + i * total;
      if (i) memcpy(copies, out + i * slice, slice);
      for (size_t done = slice; done < total; done *= 2)
        memcpy(copies + done, copies, rq_min_size(done, total - done));
    }
  }
}

rq_nn_operands rq_nn_broadcast(const rq_nn_node *node) {
  const rq_nn_shape shape = node->outputs[0].shape;
  const size_t count = rq_nn_count(shape);
  uint8_t *scratch = node->context->scratch.data;
  const uint8_t *data[2] = {node->inputs[A]->data, node->inputs[B]->data};
  for (size_t i = A; i <= B; i++) {
    if (node->inputs[i]->bytes == count) continue;
    spread(node->inputs[i], shape, scratch);
    data[i] = scratch;
    scratch += count;
  }
  return (rq_nn_operands){data[A], data[B], count};
}
