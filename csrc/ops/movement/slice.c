/* SLICE and STRIDED_SLICE take a part out of a tensor; DYNAMIC_UPDATE_SLICE puts one in. */
#include <inttypes.h>

#include "ops/movement/movement.h"
#include "ops/movement/moves.h"
#include "ops/options.h"

enum { INPUT, BEGIN, SIZE, END = SIZE, STRIDES };
enum { MAX_ENTRIES = 2 * RQ_MAX_RANK + 1 }; /* each old axis, each new one, and an ellipsis */

rq_status rq_slice_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  rq_shape shape = input->shape;
  int64_t begin[RQ_MAX_RANK], size[RQ_MAX_RANK];
  RQ_TRY(rq_expect_count(node, rq_input(node, BEGIN), (size_t)shape.rank));
  RQ_TRY(rq_expect_count(node, rq_input(node, SIZE), (size_t)shape.rank));
  RQ_TRY(rq_read_ints(node, rq_input(node, BEGIN), RQ_MAX_RANK, begin));
  RQ_TRY(rq_read_ints(node, rq_input(node, SIZE), RQ_MAX_RANK, size));
  rq_layout from = rq_dense_layout(input, &input->shape);
  for (int axis = 0; axis < shape.rank; axis++) {
    const int64_t extent = shape.dims[axis];
    if (begin[axis] < 0 || begin[axis] > extent || size[axis] < -1 || size[axis] > extent - begin[axis])
      return rq_invalid(node, input, "%" PRId64 " values from position %" PRId64 " do not lie within axis %d",
                        size[axis], begin[axis], axis);
    shape.dims[axis] = (int32_t)(size[axis] == -1 ? extent - begin[axis] : size[axis]);
    from.offset += begin[axis] * from.strides[axis];
  }
  return rq_plan_extraction(node, &shape, &shape, &from);
}

/* One entry of a NumPy index: begin:end:stride, a single position, a new axis or an ellipsis. */
typedef struct {
  int64_t begin, end, stride;
  bool whole_begin, whole_end, single, new_axis, ellipsis;
} entry;

static bool mask_has(const rq_node *node, const char *mask, size_t bit) {
  return rq_option_int(node, mask, 0) >> bit & 1;
}

static rq_status read_entries(rq_node *node, entry *entries) {
  const size_t count = rq_input(node, BEGIN)->count;
  int64_t values[3][MAX_ENTRIES];
  for (size_t i = BEGIN; i <= STRIDES; i++) {
    RQ_TRY(rq_expect_count(node, rq_input(node, i), count));
    RQ_TRY(rq_read_ints(node, rq_input(node, i), MAX_ENTRIES, values[i - BEGIN]));
  }
  for (size_t i = 0; i < count; i++) {
    const bool ellipsis = mask_has(node, "ellipsis_mask", i);
    entries[i] = (entry){
        .begin = rq_clamp(values[0][i], INT32_MIN, INT32_MAX),
        .end = rq_clamp(values[1][i], INT32_MIN, INT32_MAX),
        .stride = rq_clamp(values[2][i], INT32_MIN, INT32_MAX),
        .whole_begin = mask_has(node, "begin_mask", i),
        .whole_end = mask_has(node, "end_mask", i),
        .single = mask_has(node, "shrink_axis_mask", i),
        .new_axis = !ellipsis && mask_has(node, "new_axis_mask", i),
        .ellipsis = ellipsis,
    };
    if (rq_option_flag(node, "offset")) entries[i].end += entries[i].begin;
  }
  return RQ_OK;
}

/* Narrows one axis of `box`, which lies at `from`. */
static rq_status apply_entry(const rq_node *node, const entry *slice, int axis, rq_shape *box,
                             rq_layout *from) {
  const int32_t extent = box->dims[axis];
  if (slice->stride == 0)
    return rq_invalid(node, rq_input(node, STRIDES), "the stride of axis %d is 0", axis);
  const bool forward = slice->stride > 0;
  const int32_t low = forward ? 0 : -1, high = forward ? extent : extent - 1;
  const int64_t given_begin = slice->begin + (slice->begin < 0 ? extent : 0);
  const int64_t given_end = slice->end + (slice->end < 0 ? extent : 0);
  const int64_t begin = slice->whole_begin ? (forward ? low : high) : rq_clamp(given_begin, low, high);
  const int64_t end = slice->whole_end ? (forward ? high : low) : rq_clamp(given_end, low, high);
  if (slice->single && (begin < 0 || begin >= extent))
    return rq_invalid(node, rq_input(node, INPUT), "position %" PRId64 " is outside axis %d", slice->begin,
                      axis);
  const int64_t distance = forward ? end - begin : begin - end,
                magnitude = forward ? slice->stride : -slice->stride;
  box->dims[axis] = slice->single ? 1 : (int32_t)rq_max((distance + magnitude - 1) / magnitude, 0);
  from->offset += begin * from->strides[axis];
  if (box->dims[axis] > 1) from->strides[axis] *= slice->stride;
  return RQ_OK;
}

rq_status rq_strided_slice_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  entry entries[MAX_ENTRIES] = {0};
  RQ_TRY(read_entries(node, entries));
  const size_t count = rq_input(node, BEGIN)->count;
  int unnamed = input->shape.rank, ellipses = 0;
  for (size_t i = 0; i < count; i++) {
    unnamed -= !entries[i].ellipsis && !entries[i].new_axis;
    ellipses += entries[i].ellipsis;
  }
  if (unnamed < 0) return rq_invalid(node, input, "it is sliced along %d axes", input->shape.rank - unnamed);
  if (ellipses > 1) return rq_invalid(node, NULL, "ellipsis_mask marks more than one ellipsis");

  rq_shape box = input->shape, shape = {0};
  rq_layout from = rq_dense_layout(input, &input->shape);
  int axis = 0;
  for (const entry *slice = entries; slice < entries + count; slice++) {
    if (slice->ellipsis) {
      RQ_TRY(rq_append_axes(node, &shape, &box, axis, axis + unnamed));
      axis += unnamed;
    } else if (slice->new_axis) {
      RQ_TRY(rq_append_axis(node, &shape, 1));
    } else {
      RQ_TRY(apply_entry(node, slice, axis, &box, &from));
      if (!slice->single) RQ_TRY(rq_append_axis(node, &shape, box.dims[axis]));
      axis++;
    }
  }
  RQ_TRY(rq_append_axes(node, &shape, &box, axis, box.rank));
  return rq_plan_extraction(node, &shape, &box, &from);
}

enum { UPDATE = 1, START };

rq_status rq_update_slice_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT), *update = rq_input(node, UPDATE),
                  *output = rq_output(node, 0);
  RQ_TRY(rq_expect_same_dtype(node, update, input));
  RQ_TRY(rq_expect_same_dtype(node, output, input));
  RQ_TRY(rq_expect_rank(node, update, input->shape.rank, input->shape.rank));
  RQ_TRY(rq_expect_dtype(node, rq_input(node, START), RQ_INDICES));
  RQ_TRY(rq_expect_count(node, rq_input(node, START), (size_t)input->shape.rank));
  for (int axis = 0; axis < input->shape.rank; axis++)
    if (update->shape.dims[axis] > input->shape.dims[axis])
      return rq_invalid(node, update, "axis %d is longer than the operand's", axis);
  RQ_TRY(rq_define_output(node, 0, &input->shape));
  RQ_TRY(rq_plan_moves(node, 1));
  const rq_layout from = rq_dense_layout(update, &update->shape),
                  to = rq_dense_layout(output, &output->shape);
  rq_add_move(node, &update->shape, &from, &to);
  return RQ_OK;
}

/* A start that would put the update out of bounds is moved until it fits. */
rq_status rq_update_slice_run(const rq_node *node) {
  const rq_tensor *update = rq_input(node, UPDATE), *start = rq_input(node, START),
                  *output = rq_output(node, 0);
  size_t offset = 0;
  for (int axis = 0; axis < output->shape.rank; axis++) {
    const int32_t extent = output->shape.dims[axis];
    offset = offset * extent +
             rq_clamp(rq_load_int(start->dtype, start->data, axis), 0, extent - update->shape.dims[axis]);
  }
  rq_move move = ((const rq_moves *)node->plan)->at[0];
  move.copy.to = (ptrdiff_t)(offset * rq_dtype_size(output->dtype));
  rq_copy_run(node);
  rq_run_move(node, &move);
  return RQ_OK;
}
