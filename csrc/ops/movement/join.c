/* CONCATENATION, PACK, UNPACK, SPLIT and SPLIT_V.
 * Joining tensors along an axis, and cutting one apart. */
#include <inttypes.h>
#include <math.h>

#include "kernels/lookup.h"
#include "ops/movement/movement.h"
#include "ops/movement/moves.h"
#include "ops/options.h"
#include "quant/rescale.h"

/* One move for each part, which lie in order along `axis` of `whole`. A part may lack that axis. */
static rq_status plan_parts(rq_node *node, const rq_tensor *whole, int axis, rq_tensor *const *parts,
                            size_t count) {
  RQ_TRY(rq_plan_moves(node, count));
  rq_layout within = rq_dense_layout(whole, &whole->shape);
  for (size_t i = 0; i < count; i++) {
    RQ_TRY(rq_expect_same_dtype(node, parts[i], whole));
    rq_shape shape = whole->shape;
    shape.dims[axis] = parts[i]->shape.rank == shape.rank ? parts[i]->shape.dims[axis] : 1;
    const rq_layout part = rq_dense_layout(parts[i], &shape);
    const bool joining = parts == node->inputs;
    rq_add_move(node, &shape, joining ? &part : &within, joining ? &within : &part);
    within.offset += shape.dims[axis] * within.strides[axis];
  }
  return RQ_OK;
}

static bool quantized_alike(const rq_tensor *a, const rq_tensor *b) {
  return a->scale == b->scale && a->zero_point == b->zero_point;
}

static rq_status expect_quantized_alike(const rq_node *node, const rq_tensor *input) {
  const rq_tensor *output = rq_output(node, 0);
  if (!input->count || quantized_alike(input, output)) return RQ_OK;
  return rq_invalid(
      node, input,
      "its scale %g and zero point %d must be the output's, %g and %d; quantize it to those first",
      input->scale, input->zero_point, output->scale, output->zero_point);
}

/* uint8 inputs are rescaled, each through a table into scratch; int16 inputs are copied whatever their
 * scales. */
typedef struct {
  rq_moves *moves;
  uint8_t *tables[]; /* per input; NULL where the codes stay */
} concatenation_plan;

static rq_status plan_rescale(rq_node *node, const rq_tensor *input, uint8_t **table) {
  const rq_tensor *output = rq_output(node, 0);
  RQ_TRY(rq_expect_quantized(node, input));
  RQ_TRY(rq_expect_quantized(node, output));
  *table = rq_plan_memory(node, RQ_LOOKUP_ENTRIES, 1);
  if (!*table) return RQ_NO_MEMORY;
  const float factor = input->scale * (1 / output->scale), offset = (float)-input->zero_point * factor;
  for (int code = 0; code < RQ_LOOKUP_ENTRIES; code++)
    (*table)[code] = (uint8_t)rq_clamp(
        (int64_t)rq_saturate32(roundf((float)code * factor + offset)) + output->zero_point, 0, 255);
  rq_need_scratch(node, input->count);
  return RQ_OK;
}

static rq_status define_concatenation(const rq_node *node, int *axis) {
  rq_shape shape = rq_input(node, 0)->shape;
  int64_t total = 0;
  RQ_TRY(rq_resolve_axis(node, rq_input(node, 0), rq_option_int(node, "axis", 0), (int)rq_max(shape.rank, 1),
                         axis));
  for (size_t i = 0; i < node->input_count; i++) {
    const rq_tensor *input = rq_input(node, i);
    RQ_TRY(rq_expect_rank(node, input, shape.rank, shape.rank));
    shape.dims[*axis] = shape.rank ? input->shape.dims[*axis] : 1; /* scalars join into a vector */
    RQ_TRY(rq_expect_shape(node, input, &shape));
    total += shape.dims[*axis];
  }
  if (total > INT32_MAX) return rq_invalid(node, NULL, "the joined axis would have size %" PRId64, total);
  shape.rank = (int)rq_max(shape.rank, 1);
  shape.dims[*axis] = (int32_t)total;
  return rq_define_output(node, 0, &shape);
}

rq_status rq_concatenation_prepare(rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  int axis, activation;
  RQ_TRY(
      rq_option_choice(node, "fused_activation_function", (const char *const[]){"NONE", NULL}, &activation));
  RQ_TRY(define_concatenation(node, &axis));
  RQ_TRY(plan_parts(node, output, axis, node->inputs, node->input_count));
  concatenation_plan *plan =
      rq_plan_memory(node, 1, sizeof *plan + node->input_count * sizeof plan->tables[0]);
  if (!plan) return RQ_NO_MEMORY;
  plan->moves = node->plan;
  node->plan = plan;
  for (size_t i = 0; i < node->input_count; i++) {
    const rq_tensor *input = rq_input(node, i);
    if (output->dtype == RQ_INT8) RQ_TRY(expect_quantized_alike(node, input));
    if (output->dtype != RQ_UINT8 || !input->count || quantized_alike(input, output)) continue;
    RQ_TRY(plan_rescale(node, input, &plan->tables[i]));
    plan->moves->at[i].from = NULL;
  }
  return RQ_OK;
}

rq_status rq_concatenation_run(const rq_node *node) {
  const concatenation_plan *plan = node->plan;
  for (size_t i = 0; i < node->input_count; i++) {
    const rq_tensor *input = rq_input(node, i);
    if (plan->tables[i])
      rq_choose_lookup(node->host->cpu)->run(plan->tables[i], input->count, input->data, rq_scratch(node));
    rq_run_move(node, &plan->moves->at[i]);
  }
  return RQ_OK;
}

rq_status rq_pack_prepare(rq_node *node) {
  const rq_tensor *first = rq_input(node, 0);
  int axis;
  rq_shape shape;
  RQ_TRY(rq_resolve_axis(node, first, rq_option_int(node, "axis", 0), first->shape.rank + 1, &axis));
  for (size_t i = 0; i < node->input_count; i++)
    RQ_TRY(rq_expect_shape(node, rq_input(node, i), &first->shape));
  RQ_TRY(rq_insert_axis(node, &first->shape, axis, (int64_t)node->input_count, &shape));
  RQ_TRY(rq_define_output(node, 0, &shape));
  return plan_parts(node, rq_output(node, 0), axis, node->inputs, node->input_count);
}

rq_status rq_unpack_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  int axis;
  RQ_TRY(rq_resolve_axis(node, input, rq_option_int(node, "axis", 0), input->shape.rank, &axis));
  if ((size_t)input->shape.dims[axis] != node->output_count)
    return rq_invalid(node, input, "axis %d cannot be unpacked into %zu outputs", axis, node->output_count);
  rq_shape shape = {0};
  RQ_TRY(rq_append_axes(node, &shape, &input->shape, 0, axis));
  RQ_TRY(rq_append_axes(node, &shape, &input->shape, axis + 1, input->shape.rank));
  for (size_t i = 0; i < node->output_count; i++) RQ_TRY(rq_define_output(node, i, &shape));
  return plan_parts(node, input, axis, node->outputs, node->output_count);
}

static rq_status read_axis(rq_node *node, const rq_tensor *given, const rq_tensor *input, int *axis) {
  int64_t value;
  RQ_TRY(rq_read_int(node, given, &value));
  return rq_resolve_axis(node, input, value, input->shape.rank, axis);
}

rq_status rq_split_prepare(rq_node *node) {
  enum { AXIS, INPUT };
  const rq_tensor *input = rq_input(node, INPUT);
  int axis;
  RQ_TRY(read_axis(node, rq_input(node, AXIS), input, &axis));
  if (!node->output_count || input->shape.dims[axis] % node->output_count)
    return rq_invalid(node, input, "axis %d cannot be split into %zu equal parts", axis, node->output_count);
  rq_shape shape = input->shape;
  shape.dims[axis] /= (int32_t)node->output_count;
  for (size_t i = 0; i < node->output_count; i++) RQ_TRY(rq_define_output(node, i, &shape));
  return plan_parts(node, input, axis, node->outputs, node->output_count);
}

/* One size may be -1, for the rest. */
rq_status rq_split_v_prepare(rq_node *node) {
  enum { INPUT, SIZES, AXIS };
  const rq_tensor *input = rq_input(node, INPUT), *sizes = rq_input(node, SIZES);
  int axis;
  RQ_TRY(rq_expect_dtype(node, sizes, RQ_INDICES));
  RQ_TRY(rq_expect_count(node, sizes, node->output_count));
  RQ_TRY(rq_need_value(node, sizes));
  RQ_TRY(read_axis(node, rq_input(node, AXIS), input, &axis));
  int64_t rest = input->shape.dims[axis];
  size_t open_sizes = 0;
  for (size_t i = 0; i < sizes->count && rest >= 0; i++) {
    const int64_t size = rq_load_int(sizes->dtype, sizes->data, i);
    open_sizes += size == -1;
    rest = size < -1 ? -1 : rest - rq_max(size, 0);
  }
  if (rest < 0 || open_sizes > 1 || (rest && !open_sizes))
    return rq_invalid(node, sizes, "the sizes must add up to %d, with at most one -1",
                      input->shape.dims[axis]);
  rq_shape shape = input->shape;
  for (size_t i = 0; i < node->output_count; i++) {
    const int64_t size = rq_load_int(sizes->dtype, sizes->data, i);
    shape.dims[axis] = (int32_t)(size == -1 ? rest : size);
    RQ_TRY(rq_define_output(node, i, &shape));
  }
  return plan_parts(node, input, axis, node->outputs, node->output_count);
}
