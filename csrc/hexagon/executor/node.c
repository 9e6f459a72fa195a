#include "hexagon/executor/node.h"

#include <assert.h>
#include <string.h>

void rq_nn_blame(const rq_nn_node *node, const char *format, ...) {
  rq_set_message("node %u (%s): ", node->id, rq_nn_op_name(node->op));
  va_list arguments;
  va_start(arguments, format);
  rq_add_message_v(format, arguments);
  va_end(arguments);
}

size_t rq_nn_span(rq_nn_shape shape, int first, int end) {
  size_t count = 1;
  for (int axis = first; axis < end; axis++) count = rq_size_product(count, (size_t)shape.dims[axis]);
  return count;
}

rq_status rq_nn_expect(rq_nn_node *node, size_t input, rq_nn_input_kind kind) {
  assert(kind != NO_INPUT && kind != RANGE);
  const rq_nn_tensor *tensor = node->inputs[input];
  if (!tensor->constant && (kind == CONST_CODES || kind == CONST_VALUES || kind == SHAPE_ONLY))
    return rq_nn_fail(node, "input %zu must be a constant", input);
  if (kind == SHAPE_ONLY || kind == ANY_DATA) return RQ_OK;
  const size_t count = kind == SCALAR ? 1 : rq_nn_count(tensor->shape);
  const size_t bytes = rq_size_product(count, kind == CODES || kind == CONST_CODES ? 1 : 4);
  if (tensor->bytes != bytes)
    return rq_nn_fail(node, "input %zu has %zu bytes where %zu are needed", input, tensor->bytes, bytes);
  if (kind != SCALAR) return RQ_OK;
  if (!tensor->constant && tensor->data != &tensor->scalar)
    return rq_nn_fail(node, "input %zu must be a constant or the end of a node's range", input);
  if (rq_nn_exponent(rq_nn_scalar(node, input)) > 128)
    return rq_nn_fail(node, "input %zu is not finite", input);
  if (!tensor->constant) node->late = true;
  return RQ_OK;
}

rq_status rq_nn_read_ints(const rq_nn_node *node, size_t input, size_t count, int32_t *values) {
  const rq_nn_tensor *tensor = node->inputs[input];
  if (tensor->bytes != count * sizeof *values)
    return rq_nn_fail(node, "input %zu has %zu values where %zu are needed", input, tensor->bytes / 4, count);
  memcpy(values, tensor->data, tensor->bytes);
  return RQ_OK;
}

rq_status rq_nn_read_per_axis(const rq_nn_node *node, size_t input, int32_t values[RQ_NN_RANK]) {
  const size_t count = rq_min_size(rq_nn_count(node->inputs[input]->shape), RQ_NN_RANK);
  return rq_nn_read_ints(node, input, count, values + RQ_NN_RANK - count);
}

rq_status rq_nn_resolve_axis(const rq_nn_node *node, int32_t *axis) {
  if (*axis < -RQ_NN_RANK || *axis >= RQ_NN_RANK) return rq_nn_fail(node, "there is no axis %d", *axis);
  if (*axis < 0) *axis += RQ_NN_RANK;
  return RQ_OK;
}

rq_status rq_nn_read_axis(const rq_nn_node *node, size_t input, int32_t *axis) {
  RQ_TRY(rq_nn_read_ints(node, input, 1, axis));
  return rq_nn_resolve_axis(node, axis);
}

rq_status rq_nn_check_range(const rq_nn_node *node, rq_nn_range range) {
  const float step = rq_nn_step(range);
  if (step >= 0x1p-126f && step < 0x1p120f) return RQ_OK;
  return rq_nn_fail(node, "a range is empty, reversed or too wide for float32");
}

rq_status rq_nn_read_range(const rq_nn_node *node, size_t first, rq_nn_range *range) {
  if (first + 1 >= node->input_count) return rq_nn_fail(node, "a range has no maximum");
  *range = rq_nn_range_at(node, first);
  return rq_nn_check_range(node, *range);
}

rq_status rq_nn_slide(const rq_nn_node *node, int32_t in, int32_t kernel, int32_t stride, rq_window *window) {
  *window = (rq_window){.in = in, .kernel = kernel, .stride = stride, .dilation = 1};
  switch (node->padding) {
    case RQ_NN_PADDING_VALID: window->out = in < kernel ? 0 : (in - kernel) / stride + 1; break;
    case RQ_NN_PADDING_NONE: window->out = in / stride; break;
    case RQ_NN_PADDING_SAME:
    case RQ_NN_PADDING_SAME_CAFFE: window->out = (in - 1) / stride + 1; break;
    default: return rq_nn_fail(node, "padding %u does not suit a window", node->padding);
  }
  if (!window->out) return rq_nn_fail(node, "a window of %d leaves nothing of an extent of %d", kernel, in);
  const int32_t overhang = (window->out - 1) * stride - in + kernel;
  if (overhang > 0)
    window->pad = node->padding == RQ_NN_PADDING_SAME_CAFFE ? (overhang + 1) / 2 : overhang / 2;
  return RQ_OK;
}

rq_status rq_nn_define(rq_nn_node *node, size_t output, rq_nn_shape shape, size_t element_size) {
  rq_nn_tensor *tensor = &node->outputs[output];
  const int32_t *dims = shape.dims;
  const size_t bytes = rq_size_product(rq_nn_count(shape), element_size);
  if (dims[0] < 1 || dims[1] < 1 || dims[2] < 1 || dims[3] < 1 || bytes > tensor->capacity)
    return rq_nn_fail(node, "output %zu of shape [%d,%d,%d,%d] is empty or overflows its %zu bytes", output,
                      dims[0], dims[1], dims[2], dims[3], tensor->capacity);
  tensor->shape = shape;
  tensor->bytes = bytes;
  return RQ_OK;
}

void rq_nn_set_range(const rq_nn_node *node, rq_nn_range range) {
  for (size_t i = 0; i < RANGE_ENDS; i++) {
    rq_nn_tensor *end = &node->outputs[node->output_count - RANGE_ENDS + i];
    if (!end->data) end->constant = !node->late;
    end->shape = (rq_nn_shape){{1, 1, 1, 1}};
    end->bytes = sizeof end->scalar;
    end->scalar = i ? range.max : range.min;
    end->data = &end->scalar;
  }
}

rq_status rq_nn_define_codes(rq_nn_node *node, rq_nn_shape shape, rq_nn_range range) {
  rq_nn_set_range(node, range);
  return rq_nn_define(node, 0, shape, 1);
}

void rq_nn_defer_range(rq_nn_node *node) {
  node->outputs[OUT_MIN].constant = node->outputs[OUT_MAX].constant = false;
}

void rq_nn_pass_through(rq_nn_node *node) {
  rq_nn_tensor *output = &node->outputs[0];
  output->owner = node->inputs[0]->owner;
  output->data = node->inputs[0]->data;
  output->constant = node->inputs[0]->constant;
  node->idle = true;
}

void *rq_nn_new_plan(rq_nn_node *node, size_t bytes) {
  return node->plan = rq_region_alloc(&node->memory, 1, bytes);
}
