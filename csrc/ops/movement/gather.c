/* Taking the slices that a tensor of indices names. */
#include <string.h>

#include "ops/expect.h"
#include "ops/movement/indices.h"
#include "ops/movement/movement.h"
#include "ops/options.h"

enum { PARAMS, INDICES };

/* PARAMS seen as [batches][outer][extent][slice], and INDICES as [batches][picks]. */
typedef struct {
  size_t batches, outer, picks, slice_bytes;
  int32_t extent;
} gather_plan;

static rq_status expect_gather_types(const rq_node *node) {
  RQ_TRY(rq_expect_dtype(node, rq_input(node, INDICES), RQ_I16 | RQ_INDICES));
  return rq_expect_same_dtype(node, rq_output(node, 0), rq_input(node, PARAMS));
}

static size_t bytes_from(const rq_tensor *tensor, int axis) {
  return rq_count_between(&tensor->shape, axis, tensor->shape.rank) * rq_dtype_size(tensor->dtype);
}

rq_status rq_gather_prepare(rq_node *node) {
  const rq_tensor *params = rq_input(node, PARAMS), *indices = rq_input(node, INDICES);
  int axis;
  RQ_TRY(expect_gather_types(node));
  RQ_TRY(rq_resolve_axis(node, params, rq_option_int(node, "axis", 0), params->shape.rank, &axis));
  const int32_t given = rq_option_int(node, "batch_dims", 0),
                shared = given < 0 ? given + indices->shape.rank : given;
  if (shared < 0 || shared > axis || shared > indices->shape.rank)
    return rq_invalid(node, NULL, "batch_dims %d does not fit axis %d and indices of rank %d", given, axis,
                      indices->shape.rank);
  if (memcmp(params->shape.dims, indices->shape.dims, (size_t)shared * sizeof(int32_t)) != 0)
    return rq_invalid(node, indices, "its first %d axes must match those of %s", shared,
                      rq_shape_text(&params->shape).text);
  rq_shape shape = {0};
  RQ_TRY(rq_append_axes(node, &shape, &params->shape, 0, axis));
  RQ_TRY(rq_append_axes(node, &shape, &indices->shape, shared, indices->shape.rank));
  RQ_TRY(rq_append_axes(node, &shape, &params->shape, axis + 1, params->shape.rank));
  RQ_TRY(rq_define_output(node, 0, &shape));
  const gather_plan plan = {
      .batches = rq_count_between(&params->shape, 0, shared),
      .outer = rq_count_between(&params->shape, shared, axis),
      .picks = rq_count_between(&indices->shape, shared, indices->shape.rank),
      .slice_bytes = bytes_from(params, axis + 1),
      .extent = params->shape.dims[axis],
  };
  return rq_store_plan(node, &plan, sizeof plan);
}

rq_status rq_gather_run(const rq_node *node) {
  const gather_plan *plan = node->plan;
  const char *from = rq_input(node, PARAMS)->data;
  char *to = rq_output(node, 0)->data;
  for (size_t row = 0; row < plan->batches * plan->outer; row++, from += plan->extent * plan->slice_bytes) {
    const size_t first_pick = row / plan->outer * plan->picks;
    for (size_t pick = 0, index; pick < plan->picks; pick++, to += plan->slice_bytes) {
      RQ_TRY(rq_read_position(node, rq_input(node, INDICES), first_pick + pick, 1, &plan->extent, &index));
      memcpy(to, from + index * plan->slice_bytes, plan->slice_bytes);
    }
  }
  return RQ_OK;
}

rq_status rq_gather_nd_prepare(rq_node *node) {
  const rq_tensor *params = rq_input(node, PARAMS), *indices = rq_input(node, INDICES);
  RQ_TRY(expect_gather_types(node));
  RQ_TRY(rq_expect_rank(node, indices, 1, RQ_MAX_RANK));
  const int32_t length = rq_extent_from_end(&indices->shape, 0);
  if (length > params->shape.rank)
    return rq_invalid(node, indices, "it indexes %d axes of a tensor that has %d", length,
                      params->shape.rank);
  rq_shape shape = indices->shape;
  shape.rank--;
  RQ_TRY(rq_append_axes(node, &shape, &params->shape, length, params->shape.rank));
  return rq_define_output(node, 0, &shape);
}

rq_status rq_gather_nd_run(const rq_node *node) {
  const rq_tensor *params = rq_input(node, PARAMS), *indices = rq_input(node, INDICES),
                  *output = rq_output(node, 0);
  const int32_t length = rq_extent_from_end(&indices->shape, 0);
  const size_t slice_bytes = bytes_from(params, length);
  for (size_t i = 0, position; i * slice_bytes < rq_bytes(output); i++) {
    RQ_TRY(rq_read_position(node, indices, i, length, params->shape.dims, &position));
    memcpy((char *)output->data + i * slice_bytes, (const char *)params->data + position * slice_bytes,
           slice_bytes);
  }
  return RQ_OK;
}

enum { IDS, TABLE };

/* A quantized table with a float output is dequantized as it is read. */
static rq_status expect_dequantizable(const rq_node *node, const rq_tensor *table) {
  const rq_quantization *quantization = &table->spec->quantization;
  RQ_TRY(rq_expect_dtype(node, table, RQ_I4 | RQ_I8 | RQ_U8));
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_F32));
  if (!quantization->block_size) return rq_expect_quantized_along(node, table, 0);
  if (quantization->block_size > 0 && quantization->count * quantization->block_size == table->count)
    return RQ_OK;
  return rq_invalid(node, table, "%zu blocks of %d values do not cover it", quantization->count,
                    quantization->block_size);
}

rq_status rq_embedding_lookup_prepare(rq_node *node) {
  const rq_tensor *ids = rq_input(node, IDS), *table = rq_input(node, TABLE);
  RQ_TRY(rq_expect_dtype(node, ids, RQ_INDICES));
  RQ_TRY(rq_expect_rank(node, ids, 1, 1));
  RQ_TRY(rq_expect_rank(node, table, 2, RQ_MAX_RANK));
  if (rq_output(node, 0)->dtype != table->dtype) RQ_TRY(expect_dequantizable(node, table));
  rq_shape shape = table->shape;
  shape.dims[0] = ids->shape.dims[0];
  return rq_define_output(node, 0, &shape);
}

/* Tables are symmetric. Old converters typed them uint8, but the bytes are signed all the same. */
static void dequantize_row(const rq_tensor *table, size_t first, size_t count, float *reals) {
  const rq_quantization *quantization = &table->spec->quantization;
  const size_t values_per_scale = table->count / quantization->count;
  for (size_t i = 0; i < count;) {
    const size_t entry = (first + i) / values_per_scale,
                 end = rq_min_size((entry + 1) * values_per_scale - first, count);
    for (; i < end; i++)
      reals[i] = (float)((const int8_t *)table->data)[first + i] * quantization->scales[entry];
  }
}

rq_status rq_embedding_lookup_run(const rq_node *node) {
  const rq_tensor *ids = rq_input(node, IDS), *table = rq_input(node, TABLE), *output = rq_output(node, 0);
  const size_t width = output->count / ids->count, row_bytes = bytes_from(table, 1);
  for (size_t i = 0, row; i < ids->count; i++) {
    RQ_TRY(rq_read_position(node, ids, i, 1, table->shape.dims, &row));
    if (output->dtype == table->dtype)
      memcpy((char *)output->data + i * row_bytes, (const char *)table->data + row * row_bytes, row_bytes);
    else
      dequantize_row(table, row * width, width, (float *)output->data + i * width);
  }
  return RQ_OK;
}

enum { SEQUENCES, LENGTHS };

typedef struct {
  int time_axis, batch_axis;
} sequence_axes;

rq_status rq_reverse_sequence_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, SEQUENCES);
  sequence_axes axes;
  RQ_TRY(expect_gather_types(node));
  RQ_TRY(rq_resolve_axis(node, input, rq_option_int(node, "seq_dim", 0), input->shape.rank, &axes.time_axis));
  RQ_TRY(
      rq_resolve_axis(node, input, rq_option_int(node, "batch_dim", 0), input->shape.rank, &axes.batch_axis));
  if (axes.time_axis == axes.batch_axis)
    return rq_invalid(node, NULL, "seq_dim and batch_dim are both axis %d", axes.time_axis);
  RQ_TRY(rq_expect_count(node, rq_input(node, LENGTHS), (size_t)input->shape.dims[axes.batch_axis]));
  RQ_TRY(rq_define_output(node, 0, &input->shape));
  return rq_store_plan(node, &axes, sizeof axes);
}

rq_status rq_reverse_sequence_run(const rq_node *node) {
  const rq_tensor *input = rq_input(node, SEQUENCES), *lengths = rq_input(node, LENGTHS);
  const sequence_axes *axes = node->plan;
  const size_t time_bytes = bytes_from(input, axes->time_axis + 1),
               batch_bytes = bytes_from(input, axes->batch_axis + 1);
  const size_t slice_bytes = rq_min_size(time_bytes, batch_bytes);
  const int32_t steps = input->shape.dims[axes->time_axis];
  for (size_t at = 0; at < rq_bytes(input); at += slice_bytes) {
    const int64_t length = rq_load_int(lengths->dtype, lengths->data, at / batch_bytes % lengths->count);
    if (length < 0 || length > steps)
      return rq_bad_data(node, lengths, "length %" PRId64 " is outside [0, %d]", length, steps);
    const size_t time = at / time_bytes % steps, source = time < (size_t)length ? length - 1 - time : time;
    memcpy((char *)rq_output(node, 0)->data + at,
           (const char *)input->data + (at + (source - time) * time_bytes), slice_bytes);
  }
  return RQ_OK;
}
