/* SCATTER_ND and SPARSE_TO_DENSE: write values where a tensor of indices says. */
#include <string.h>

#include "kernels/copy.h"
#include "ops/expect.h"
#include "ops/movement/indices.h"
#include "ops/movement/movement.h"

enum { INDICES };

static rq_status define_from_shape_input(rq_node *node, const rq_tensor *given, const rq_tensor *values) {
  rq_shape shape;
  RQ_TRY(rq_expect_dtype(node, rq_input(node, INDICES), RQ_INDICES));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), values));
  RQ_TRY(rq_read_shape(node, given, &shape));
  return rq_define_output(node, 0, &shape);
}

enum { UPDATES = 1, SCATTER_SHAPE };

rq_status rq_scatter_nd_prepare(rq_node *node) {
  const rq_tensor *indices = rq_input(node, INDICES), *output = rq_output(node, 0);
  RQ_TRY(rq_expect_rank(node, indices, 1, RQ_MAX_RANK));
  RQ_TRY(define_from_shape_input(node, rq_input(node, SCATTER_SHAPE), rq_input(node, UPDATES)));
  rq_shape updates;
  RQ_TRY(rq_shape_of_slices(node, output, indices, &updates));
  return rq_expect_shape(node, rq_input(node, UPDATES), &updates);
}

static void accumulate(const rq_tensor *from, size_t i, const rq_tensor *to, size_t at) {
  if (to->dtype == RQ_FLOAT32) {
    ((float *)to->data)[at] += ((const float *)from->data)[i];
    return;
  }
  const uint64_t sum =
      (uint64_t)rq_load_int(to->dtype, to->data, at) + (uint64_t)rq_load_int(from->dtype, from->data, i);
  rq_store_int(to->dtype, to->data, at, to->dtype == RQ_BOOL ? sum != 0 : (int64_t)sum);
}

/* Updates for the same place add up. */
rq_status rq_scatter_nd_run(const rq_node *node) {
  const rq_tensor *indices = rq_input(node, INDICES), *updates = rq_input(node, UPDATES),
                  *output = rq_output(node, 0);
  const int32_t length = rq_extent_from_end(&indices->shape, 0);
  const size_t width = rq_count_between(&output->shape, length, output->shape.rank);
  memset(output->data, 0, rq_bytes(output));
  for (size_t i = 0, position; i * width < updates->count; i++) {
    RQ_TRY(rq_read_position(node, indices, i, length, output->shape.dims, &position));
    for (size_t k = 0; k < width; k++) accumulate(updates, i * width + k, output, position * width + k);
  }
  return RQ_OK;
}

enum { DENSE_SHAPE = 1, VALUES, DEFAULT };

static size_t count_points(const rq_tensor *indices) {
  return indices->shape.rank ? (size_t)indices->shape.dims[0] : 1;
}

rq_status rq_sparse_to_dense_prepare(rq_node *node) {
  const rq_tensor *indices = rq_input(node, INDICES), *values = rq_input(node, VALUES);
  RQ_TRY(rq_expect_rank(node, indices, 0, 2));
  RQ_TRY(rq_expect_same_dtype(node, rq_input(node, DEFAULT), values));
  RQ_TRY(rq_expect_count(node, rq_input(node, DEFAULT), 1));
  if (values->shape.rank) RQ_TRY(rq_expect_count(node, values, count_points(indices)));
  RQ_TRY(rq_expect_count(node, rq_input(node, DENSE_SHAPE),
                         indices->shape.rank == 2 ? (size_t)indices->shape.dims[1] : 1));
  return define_from_shape_input(node, rq_input(node, DENSE_SHAPE), values);
}

rq_status rq_sparse_to_dense_run(const rq_node *node) {
  const rq_tensor *indices = rq_input(node, INDICES), *values = rq_input(node, VALUES),
                  *output = rq_output(node, 0);
  const size_t size = rq_dtype_size(output->dtype);
  rq_fill(output->data, rq_bytes(output), rq_input(node, DEFAULT)->data, size);
  for (size_t i = 0, position; i < count_points(indices); i++) {
    RQ_TRY(rq_read_position(node, indices, i, output->shape.rank, output->shape.dims, &position));
    memcpy((char *)output->data + position * size,
           (const char *)values->data + (values->shape.rank ? i * size : 0), size);
  }
  return RQ_OK;
}
