/* PAD, PADV2 and MIRROR_PAD.
 * Surrounding a tensor with a constant, or with its own mirror image. */
#include <inttypes.h>
#include <math.h>

#include "kernels/lookup.h"
#include "ops/movement/movement.h"
#include "ops/movement/moves.h"
#include "ops/options.h"
#include "quant/rescale.h"

enum { INPUT, PADDINGS, VALUE };

/* Defines the output and plans the move of the input into it, leaving room for `more_moves`. */
static rq_status plan_interior(rq_node *node, int64_t *paddings, size_t more_moves, rq_layout *interior) {
  const rq_tensor *input = rq_input(node, INPUT), *output = rq_output(node, 0);
  const size_t rank = (size_t)input->shape.rank;
  RQ_TRY(rq_expect_same_dtype(node, output, input));
  RQ_TRY(rq_expect_count(node, rq_input(node, PADDINGS), 2 * rank));
  RQ_TRY(rq_read_ints(node, rq_input(node, PADDINGS), 2 * rank, paddings));
  rq_shape shape = {0};
  for (size_t axis = 0; axis < rank; axis++) {
    const int64_t before = paddings[2 * axis], after = paddings[2 * axis + 1];
    if (rq_min(before, after) < 0 || rq_max(before, after) > INT32_MAX)
      return rq_invalid(node, rq_input(node, PADDINGS),
                        "axis %zu cannot be padded by %" PRId64 " and %" PRId64, axis, before, after);
    RQ_TRY(rq_append_axis(node, &shape, before + input->shape.dims[axis] + after));
  }
  RQ_TRY(rq_define_output(node, 0, &shape));
  RQ_TRY(rq_plan_moves(node, 1 + more_moves));
  const rq_layout from = rq_dense_layout(input, &input->shape);
  *interior = rq_dense_layout(output, &shape);
  for (size_t axis = 0; axis < rank; axis++) interior->offset += paddings[2 * axis] * interior->strides[axis];
  rq_add_move(node, &input->shape, &from, interior);
  return RQ_OK;
}

bool rq_pad_changes_codes(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  return node->target->unary.pads_through_floats && input->dtype == RQ_INT8 && input->scale > 0 &&
         rq_output(node, 0)->scale > 0;
}

/* This runs before the border is filled, so what it makes of the bytes there does not matter. */
static void take_through_floats(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT), *output = rq_output(node, 0);
  uint8_t table[RQ_LOOKUP_ENTRIES];
  for (int64_t code = INT8_MIN; code <= INT8_MAX; code++) {
    const float real = (float)(code - input->zero_point) * input->scale;
    const float moved = truncf(real / output->scale + (float)output->zero_point);
    table[(uint8_t)code] = (uint8_t)rq_clamp(rq_saturate32(moved), INT8_MIN, INT8_MAX);
  }
  uint8_t *codes = output->data;
  for (size_t i = 0; i < output->count; i++) codes[i] = table[codes[i]];
}

rq_status rq_pad_prepare(rq_node *node) {
  const rq_tensor *value = rq_input(node, VALUE);
  if (value) RQ_TRY(rq_expect_same_dtype(node, value, rq_input(node, INPUT)));
  if (value) RQ_TRY(rq_expect_count(node, value, 1));
  int64_t paddings[2 * RQ_MAX_RANK] = {0};
  rq_layout interior;
  return plan_interior(node, paddings, 0, &interior);
}

rq_status rq_pad_run(const rq_node *node) {
  const rq_tensor *value = rq_input(node, VALUE), *output = rq_output(node, 0);
  const rq_moves *moves = node->plan;
  int64_t zero;
  rq_zero_of(output, &zero);
  rq_moves_run(node);
  if (rq_pad_changes_codes(node)) take_through_floats(node);
  rq_fill_around(&moves->at[0].copy, output->data, rq_bytes(output), value ? value->data : &zero,
                 rq_dtype_size(output->dtype));
  return RQ_OK;
}

/* The filled box grows within the output one axis at a time, so corners are mirrors of mirrors. */
rq_status rq_mirror_pad_prepare(rq_node *node) {
  enum { REFLECT, SYMMETRIC };
  int mode;
  int64_t paddings[2 * RQ_MAX_RANK] = {0};
  rq_shape filled = rq_input(node, INPUT)->shape;
  rq_layout at;
  RQ_TRY(rq_option_choice(node, "mode", (const char *const[]){"REFLECT", "SYMMETRIC", NULL}, &mode));
  RQ_TRY(plan_interior(node, paddings, 2 * (size_t)filled.rank, &at));
  const int32_t edge = mode == REFLECT; /* the outermost value is not repeated */
  for (int axis = filled.rank - 1; axis >= 0; axis--) {
    const int32_t extent = filled.dims[axis], before = (int32_t)paddings[2 * axis],
                  after = (int32_t)paddings[2 * axis + 1];
    if (rq_max(before, after) > rq_max(extent - edge, 0))
      return rq_invalid(node, rq_input(node, INPUT), "axis %d is too short to mirror %d and %d values", axis,
                        before, after);
    const ptrdiff_t stride = at.strides[axis];
    const struct {
      int32_t width, from, to;
    } sides[] = {{before, before - 1 + edge, -before}, {after, extent - 1 - edge, extent}};
    for (size_t i = 0; i < 2; i++) {
      rq_layout from = at, to = at;
      from.offset += sides[i].from * stride;
      from.strides[axis] = -stride;
      to.offset += sides[i].to * stride;
      filled.dims[axis] = sides[i].width;
      if (sides[i].width) rq_add_move(node, &filled, &from, &to);
    }
    filled.dims[axis] = before + extent + after;
    at.offset -= before * stride;
  }
  return RQ_OK;
}
