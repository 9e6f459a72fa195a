/* Concatenation, stacking and splitting: Concat, Pack and Split. The inputs of the first two are an axis,
 * the tensors, their minima and their maxima. Each tensor is requantized to the range that holds them all. */
#include <string.h>

#include "hexagon/executor/operators.h"
#include "hexagon/executor/unary.h"

enum { AXIS, FIRST_TENSOR, SPLIT_RANGE };

typedef struct {
  bool recoded;
  uint8_t table[256];
} part;

typedef struct {
  size_t count, rows; /* each tensor gives one run of bytes to each row */
  part parts[];
} join_plan;

static rq_nn_range range_of(const rq_nn_node *node, size_t i) {
  const size_t count = ((const join_plan *)node->plan)->count;
  return (rq_nn_range){rq_nn_scalar(node, FIRST_TENSOR + count + i),
                       rq_nn_scalar(node, FIRST_TENSOR + 2 * count + i)};
}

/* Checks the inputs and finds the range that holds them all, and zero. */
static rq_status start_plan(rq_nn_node *node, bool may_have_range, rq_nn_range *joint) {
  const size_t count = node->input_count ? (node->input_count - 1) / 3 : 0;
  const size_t extra = node->input_count - 3 * count;
  if (!count || (extra != 1 && !(extra == 3 && may_have_range)))
    return rq_nn_fail(node, "cannot have %zu inputs", node->input_count);
  for (size_t i = 0; i < node->input_count; i++)
    RQ_TRY(rq_nn_expect(node, i, i == AXIS ? CONST_VALUES : i <= count ? CODES : SCALAR));
  join_plan *plan = rq_nn_new_plan(node, rq_size_sum(sizeof *plan, rq_size_product(count, sizeof(part))));
  if (!plan) return RQ_NO_MEMORY;
  plan->count = count;
  *joint = (rq_nn_range){0, 0};
  for (size_t i = 0; i < count; i++) {
    RQ_TRY(rq_nn_check_range(node, range_of(node, i)));
    *joint = rq_nn_join(*joint, range_of(node, i));
    RQ_TRY(rq_nn_reserve_scratch(node, node->inputs[FIRST_TENSOR + i]->bytes));
  }
  return rq_nn_check_range(node, *joint);
}

/* The tensors must agree on every axis but `axis`, along which their extents add up. */
static rq_status join_shapes(const rq_nn_node *node, int32_t axis, rq_nn_shape *shape) {
  *shape = node->inputs[FIRST_TENSOR]->shape;
  for (size_t i = 1; i < ((const join_plan *)node->plan)->count; i++) {
    const int32_t *dims = node->inputs[FIRST_TENSOR + i]->shape.dims;
    for (int at = 0; at < RQ_NN_RANK; at++) {
      if (at == axis)
        shape->dims[at] = rq_nn_extent((int64_t)shape->dims[at] + dims[at]);
      else if (dims[at] != shape->dims[at])
        return rq_nn_fail(node, "tensor %zu has extent %d on axis %d, not %d", i, dims[at], at,
                          shape->dims[at]);
    }
  }
  return RQ_OK;
}

/* code * gain + offset, with 15 fraction bits. A gain this near 1 is taken for a plain copy, as in nnlib's
 * ops/src/op_concat.c and op_pack.c (pack_work). */
static void fill_table(int32_t gain, int64_t offset, uint8_t table[256]) {
  gain = gain >= 0x7FC0 && !offset ? 1 << 15 : rq_clamp(gain, 0, INT16_MAX);
  for (int code = 0; code < 256; code++)
    table[code] = rq_nn_saturate((code * gain + offset + (1 << 14)) >> 15);
}

static rq_status prepare_concat(rq_nn_node *node) {
  rq_nn_range out;
  rq_nn_shape shape;
  int32_t axis;
  RQ_TRY(start_plan(node, true, &out));
  RQ_TRY(rq_nn_read_axis(node, AXIS, &axis));
  RQ_TRY(join_shapes(node, axis, &shape));
  join_plan *plan = node->plan;
  plan->rows = rq_nn_span(shape, 0, axis);
  const bool range_given = node->input_count % 3 == 0;
  out = rq_nn_widen_for_zero(out);
  if (range_given) RQ_TRY(rq_nn_read_range(node, node->input_count - 2, &out));
  const float per_unit = rq_nn_codes_per_unit(out);
  for (size_t i = 0; i < plan->count; i++) {
    const rq_nn_range in = range_of(node, i);
    uint8_t *table = plan->parts[i].table;
    if (range_given && !rq_nn_same_range(in, out))
      RQ_TRY(rq_nn_requantize_table(node, in, out, table));
    else
      fill_table(rq_nn_truncate(per_unit * rq_nn_step(in) * 0x1p15f),
                 (int64_t)rq_nn_truncate((in.min - out.min) * per_unit * 128) * 256, table);
    plan->parts[i].recoded = !rq_nn_is_identity(table);
  }
  return rq_nn_define_codes(node, shape, out);
}

/* The tensors have three axes, to which the new one is added. */
static rq_status prepare_pack(rq_nn_node *node) {
  rq_nn_range out;
  rq_nn_shape shape;
  int32_t axis;
  RQ_TRY(start_plan(node, false, &out));
  RQ_TRY(rq_nn_read_axis(node, AXIS, &axis));
  RQ_TRY(join_shapes(node, RQ_NN_RANK, &shape));
  if (shape.dims[BATCH] != 1) return rq_nn_fail(node, "the tensors already have four axes");
  join_plan *plan = node->plan;
  for (int at = 0; at < axis; at++) shape.dims[at] = shape.dims[at + 1];
  shape.dims[axis] = rq_nn_extent((int64_t)plan->count);
  plan->rows = rq_nn_span(shape, 0, axis);
  for (size_t i = 0; i < plan->count; i++) {
    rq_nn_range in = range_of(node, i);
    in.min = rq_nn_least(in.min, 0);
    const int32_t gain = rq_nn_saturate16(rq_nn_round(rq_nn_codes_per_unit(out) * rq_nn_step(in) * 0x1p15f));
    fill_table(gain, (int64_t)rq_nn_round((in.min - out.min) / rq_nn_step(in)) * gain, plan->parts[i].table);
    plan->parts[i].recoded = !rq_nn_is_identity(plan->parts[i].table);
  }
  return rq_nn_define_codes(node, shape, out);
}

static void copy_rows(size_t rows, size_t bytes, const uint8_t *in, size_t in_stride, uint8_t *out,
                      size_t out_stride) {
  for (size_t row = 0; row < rows; row++) memcpy(out + row * out_stride, in + row * in_stride, bytes);
}

static rq_status run_join(const rq_nn_node *node) {
  const join_plan *plan = node->plan;
  const size_t stride = node->outputs[0].bytes / plan->rows;
  uint8_t *out = node->outputs[0].data;
  for (size_t i = 0; i < plan->count; i++) {
    const rq_nn_tensor *tensor = node->inputs[FIRST_TENSOR + i];
    const uint8_t *in = tensor->data;
    if (plan->parts[i].recoded) {
      /* Runs may be a few bytes long, so the whole tensor is recoded first. */
      node->context->kernels.lookup(plan->parts[i].table, tensor->bytes, in, node->context->scratch.data);
      in = node->context->scratch.data;
    }
    const size_t bytes = tensor->bytes / plan->rows;
    copy_rows(plan->rows, bytes, in, bytes, out, stride);
    out += bytes;
  }
  return RQ_OK;
}

/* The outputs are equal parts, then the range. The plan is the number of rows. */
static rq_status prepare_split(rq_nn_node *node) {
  int32_t axis;
  RQ_TRY(rq_nn_read_axis(node, AXIS, &axis));
  rq_nn_shape shape = node->inputs[FIRST_TENSOR]->shape;
  if (node->output_count < 3) return rq_nn_fail(node, "%zu outputs are too few", node->output_count);
  const size_t count = node->output_count - 2;
  if (shape.dims[axis] % count)
    return rq_nn_fail(node, "an extent of %d does not split into %zu", shape.dims[axis], count);
  shape.dims[axis] /= (int32_t)count;
  for (size_t i = 0; i < count; i++) RQ_TRY(rq_nn_define(node, i, shape, 1));
  rq_nn_set_range(node, rq_nn_range_at(node, SPLIT_RANGE));
  size_t *rows = rq_nn_new_plan(node, sizeof *rows);
  if (!rows) return RQ_NO_MEMORY;
  *rows = rq_nn_span(shape, 0, axis);
  return RQ_OK;
}

static rq_status run_split(const rq_nn_node *node) {
  const size_t rows = *(const size_t *)node->plan, bytes = node->outputs[0].bytes / rows;
  const size_t count = node->output_count - 2;
  const uint8_t *in = node->inputs[FIRST_TENSOR]->data;
  for (size_t i = 0; i < count; i++)
    copy_rows(rows, bytes, in + i * bytes, count * bytes, node->outputs[i].data, bytes);
  return RQ_OK;
}

const rq_nn_operator rq_nn_concat = {prepare_concat, run_join, .variadic = true};
const rq_nn_operator rq_nn_pack = {prepare_pack, run_join, .variadic = true};
const rq_nn_operator rq_nn_split = {
    prepare_split, run_split,
    .inputs = {[AXIS] = CONST_VALUES, [FIRST_TENSOR] = CODES, [SPLIT_RANGE] = RANGE}, .outputs = ANY_OUTPUTS};
