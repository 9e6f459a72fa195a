/* Lowering of the operators that rearrange, pad, slice or resize one tensor. Each is one Hexagon NN node,
 * as PopulateSubGraph makes it in the delegate's builder of the same name, such as
 * builders/strided_slice_builder.cc. */
#include "hexagon/lower/rules.h"

enum { INPUT, PARAMETER };

/* The shape as the model states it, so with its -1, wherever that lists every axis. */
static const int32_t *stated_shape(const rq_node *node) {
  const rq_tensor *given = rq_input(node, PARAMETER);
  const rq_option *option = rq_find_option(node, "new_shape");
  const rq_shape *actual = &rq_output(node, 0)->shape;
  const size_t rank = (size_t)actual->rank;
  if (given) {
    const bool is_list = given->dtype == RQ_INT32 && given->shape.rank == 1 && given->count == rank;
    return is_list && rq_is_known(given) ? given->data : actual->dims;
  }
  return option && option->kind == RQ_OPTION_INTS && option->count == rank ? option->integers : actual->dims;
}

void rq_build_reshape(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *output = rq_output(node, 0);
  const size_t rank = (size_t)output->shape.rank;
  const rq_wire data = rq_emit_tensor(e, rq_input(node, INPUT));
  const rq_wire shape = rank ? rq_emit_ints(e, rank, stated_shape(node)) : rq_emit_int(e, 1);
  const rq_nn_output declared = rq_declare_output(&output->shape, 1);
  rq_bind_tensor(e, output, rq_emit_node(e, (rq_emitted){op, RQ_WIRES(data, shape)}, 1, &declared));
}

static void build_with(rq_emitter *e, const rq_node *node, rq_nn_op op, rq_wire parameter,
                       rq_nn_padding padding) {
  const rq_operand x = rq_emit_operand(e, rq_input(node, INPUT));
  rq_emit_result(e, (rq_emitted){op, RQ_WIRES(x.data, parameter, x.min, x.max), padding}, rq_output(node, 0));
}

void rq_build_transpose(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  build_with(e, node, op, rq_emit_tensor(e, rq_input(node, PARAMETER)), RQ_NN_PADDING_NONE);
}

void rq_build_blocks(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  build_with(e, node, op, rq_emit_int(e, rq_option_int(node, "block_size", 1)), RQ_NN_PADDING_NONE);
}

rq_status rq_check_pad(const rq_node *node) {
  return node->input_count == 2 ? RQ_OK : rq_refuse("it has a third input, for the value to pad with");
}

void rq_build_pad(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_operand x = rq_emit_operand(e, rq_input(node, INPUT));
  const rq_wire pads = rq_emit_tensor(e, rq_input(node, PARAMETER));
  rq_emit_result(e, (rq_emitted){op, RQ_WIRES(x.data, x.min, x.max, pads)}, rq_output(node, 0));
}

void rq_build_mirror_pad(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *given = rq_input(node, PARAMETER);
  int32_t pads[2 * RQ_NN_RANK] = {0};
  memcpy(pads + RQ_COUNT_OF(pads) - given->count, given->data, rq_bytes(given));
  const bool reflects = strcmp(rq_option_text(node, "mode", "REFLECT"), "REFLECT") == 0;
  build_with(e, node, op, rq_emit_const(e, RQ_INT32, (rq_shape){2, {RQ_NN_RANK, 2}}, pads),
             reflects ? RQ_NN_PADDING_REFLECT : RQ_NN_PADDING_SYMMETRIC);
}

static rq_wire emit_list(rq_emitter *e, const rq_tensor *list) {
  int32_t *values = rq_emit_staging(e, list->count * sizeof *values);
  for (size_t i = 0; values && i < list->count; i++)
    values[i] = rq_clamp(rq_load_int(list->dtype, list->data, i), INT32_MIN, INT32_MAX);
  return rq_emit_ints(e, list->count, values);
}

void rq_build_slice(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_operand x = rq_emit_operand(e, rq_input(node, INPUT));
  const rq_wire begin = emit_list(e, rq_input(node, 1)), size = emit_list(e, rq_input(node, 2));
  rq_emit_result(e, (rq_emitted){op, RQ_WIRES(x.data, begin, size, x.min, x.max)}, rq_output(node, 0));
}

rq_status rq_check_strided_slice(const rq_node *node) {
  static const char *const refused[] = {"ellipsis_mask", "new_axis_mask"};
  for (size_t i = 0; i < RQ_COUNT_OF(refused); i++)
    if (rq_option_flag(node, refused[i])) return rq_refuse("%s is set", refused[i]);
  return RQ_OK;
}

rq_status rq_strided_slice_failure(const rq_node *node) {
  if (rq_option_flag(node, "offset")) return rq_would_break("offset is set, which the delegate ignores");
  const size_t listed = rq_input(node, PARAMETER)->count;
  const int rank = rq_input(node, INPUT)->shape.rank;
  if (listed == (size_t)rank) return RQ_OK;
  return rq_would_fail("it lists %zu of %d axes, which Hexagon NN takes for the last ones", listed, rank);
}

static rq_wire emit_mask(rq_emitter *e, const rq_node *node, const char *name) {
  const uint32_t mask = (uint32_t)rq_option_int(node, name, 0);
  return rq_emit_int(e, rq_wrap32(mask << (RQ_NN_RANK - rq_input(node, INPUT)->shape.rank)));
}

void rq_build_strided_slice(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_operand x = rq_emit_operand(e, rq_input(node, INPUT));
  const rq_wire begin = emit_list(e, rq_input(node, 1)), end = emit_list(e, rq_input(node, 2)),
                strides = emit_list(e, rq_input(node, 3));
  const rq_wire from_start = emit_mask(e, node, "begin_mask"), to_end = emit_mask(e, node, "end_mask"),
                shrink = emit_mask(e, node, "shrink_axis_mask");
  const rq_wires inputs = RQ_WIRES(x.data, begin, end, strides, from_start, to_end, shrink, x.min, x.max);
  rq_emit_result(e, (rq_emitted){op, inputs}, rq_output(node, 0));
}

void rq_build_resize(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *output = rq_output(node, 0);
  const rq_operand x = rq_emit_operand(e, rq_input(node, INPUT));
  const rq_wire size = emit_list(e, rq_input(node, PARAMETER));
  const rq_wire corners = rq_emit_int(e, rq_option_flag(node, "align_corners")),
                centers = rq_emit_int(e, rq_option_flag(node, "half_pixel_centers"));
  rq_emit_result(e, (rq_emitted){op, RQ_WIRES(x.data, size, x.min, x.max, corners, centers)}, output);
}
