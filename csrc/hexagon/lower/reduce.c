/* Lowering of the pools, MEAN, ARG_MAX and ARG_MIN. Follows PopulateSubGraph in the delegate's
 * builders/pool_2d_builder.cc, reduce_builder.cc and arg_min_max_builder.cc. */
#include "hexagon/lower/rules.h"

enum { INPUT, AXES };
enum { MAX_SAME_WINDOW = 12 };

static int32_t window_rows(const rq_node *node) { return rq_option_int(node, "filter_height", 1); }
static int32_t window_columns(const rq_node *node) { return rq_option_int(node, "filter_width", 1); }

rq_status rq_check_max_pool(const rq_node *node) {
  const int32_t rows = window_rows(node), columns = window_columns(node);
  if (rq_window_padding(node) == RQ_NN_PADDING_SAME && rq_max(rows, columns) > MAX_SAME_WINDOW)
    return rq_refuse("the window is %dx%d, and with SAME padding the limit is %d", rows, columns,
                     MAX_SAME_WINDOW);
  return rq_check_no_activation(node);
}

void rq_build_pool(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *output = rq_output(node, 0);
  const rq_operand x = rq_emit_operand(e, rq_input(node, INPUT));
  const rq_wire window = rq_emit_window(e, window_rows(node), window_columns(node));
  const rq_emitted pool = {op, RQ_WIRES(x.data, x.min, x.max, window, rq_emit_stride(e, node)),
                           rq_window_padding(node)};
  if (op == RQ_NN_AVG_POOL)
    rq_emit_requantized(e, RQ_NN_REQUANTIZE_8TO8, rq_emit_codes(e, pool, &output->shape), output);
  else
    rq_emit_result(e, pool, output);
}

rq_status rq_mean_failure(const rq_node *node) {
  const rq_tensor *axes = rq_input(node, AXES);
  const int rank = rq_input(node, INPUT)->shape.rank;
  for (size_t i = 0; rank < RQ_NN_RANK && i < axes->count; i++)
    if (((const int32_t *)axes->data)[i] < 0)
      return rq_would_fail("the delegate misplaces a negative axis in an input of rank %d", rank);
  return RQ_OK;
}

void rq_build_mean(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *input = rq_input(node, INPUT), *axes = rq_input(node, AXES), *output = rq_output(node, 0);
  const rq_operand x = rq_emit_operand(e, input);
  int32_t *moved = rq_emit_staging(e, rq_bytes(axes));
  for (size_t i = 0; moved && i < axes->count; i++)
    moved[i] = rq_wrap32((int64_t)((const int32_t *)axes->data)[i] + RQ_NN_RANK - input->shape.rank);
  const rq_wire over = rq_emit_ints(e, axes->count, moved);
  const rq_limits out = rq_emit_range(e, output);

  /* The delegate declares one byte for each end of the range, which Hexagon NN lets pass. */
  const rq_nn_output end = rq_declare_output(&(rq_shape){0}, 1);
  const rq_nn_output outputs[] = {rq_declare_output(&output->shape, 1), end, end};
  const rq_emitted mean = {op, RQ_WIRES(x.data, x.min, x.max, over, out.min, out.max)};
  const uint32_t id = rq_emit_node(e, mean, RQ_COUNT_OF(outputs), outputs).src_id;
  rq_emit_requantized(e, RQ_NN_REQUANTIZE_8TO8, (rq_operand){{id, 0}, {id, 1}, {id, 2}}, output);
}

rq_status rq_arg_failure(const rq_node *node) {
  const int rank = rq_input(node, INPUT)->shape.rank;
  if (rank == RQ_NN_RANK) return RQ_OK;
  return rq_would_fail("the delegate misplaces the axis in an input of rank %d, below 4", rank);
}

void rq_build_arg(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_tensor *input = rq_input(node, INPUT), *output = rq_output(node, 0);
  const rq_operand x = rq_emit_operand(e, input);
  const rq_wire axis = rq_emit_int(e, rq_axis_of_four(input, *(const int32_t *)rq_input(node, AXES)->data));
  const rq_nn_output indices = rq_declare_output(&output->shape, sizeof(int32_t));
  rq_bind_tensor(e, output,
                 rq_emit_node(e, (rq_emitted){op, RQ_WIRES(x.data, axis, x.min, x.max)}, 1, &indices));
}
