/* GATHER_ND: each row of INDICES names a slice of PARAMS by its position on the leading axes. */
#include <string.h>

#include "ops/expect.h"
#include "ops/movement/indices.h"
#include "ops/movement/movement.h"

enum { PARAMS, INDICES };

rq_status rq_shape_of_slices(const rq_node *node, const rq_tensor *whole, const rq_tensor *indices,
                             rq_shape *shape) {
  const int32_t length = rq_extent_from_end(&indices->shape, 0);
  if (length > whole->shape.rank)
    return rq_invalid(node, indices, "it indexes %d axes of a tensor that has %d", length, whole->shape.rank);
  *shape = indices->shape;
  shape->rank--;
  return rq_append_axes(node, shape, &whole->shape, length, whole->shape.rank);
}

rq_status rq_gather_nd_prepare(rq_node *node) {
  const rq_tensor *params = rq_input(node, PARAMS), *indices = rq_input(node, INDICES);
  RQ_TRY(rq_expect_dtype(node, indices, RQ_I16 | RQ_INDICES));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), params));
  RQ_TRY(rq_expect_rank(node, indices, 1, RQ_MAX_RANK));
  rq_shape shape;
  RQ_TRY(rq_shape_of_slices(node, params, indices, &shape));
  return rq_define_output(node, 0, &shape);
}

rq_status rq_gather_nd_run(const rq_node *node) {
  const rq_tensor *params = rq_input(node, PARAMS), *indices = rq_input(node, INDICES),
                  *output = rq_output(node, 0);
  const int32_t length = rq_extent_from_end(&indices->shape, 0);
  const size_t slice_bytes = rq_bytes_from(params, length);
  for (size_t i = 0, position; i * slice_bytes < rq_bytes(output); i++) {
    RQ_TRY(rq_read_position(node, indices, i, length, params->shape.dims, &position));
    memcpy((char *)output->data + i * slice_bytes, (const char *)params->data + position * slice_bytes,
           slice_bytes);
  }
  return RQ_OK;
}
