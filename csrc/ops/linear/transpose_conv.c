/* TRANSPOSE_CONV, which is told its output's shape, and MediaPipe's Convolution2DTransposeBias, which works
 * it out. The padding of both is that of the convolution that leads from the output back to the input. */
#include <string.h>

#include "ops/expect.h"
#include "ops/linear/linear.h"
#include "ops/options.h"

static const char *const stride_names[] = {[1] = "stride_h", [2] = "stride_w"};

rq_status rq_read_transposed_shape(rq_node *node, const rq_operands *operands, rq_shape *output) {
  const rq_tensor *wanted = node->inputs[0];
  const int rank = operands->input->shape.rank;
  int64_t extents[RQ_MAX_RANK];
  RQ_TRY(rq_expect_count(node, wanted, (size_t)rank));
  RQ_TRY(rq_read_ints(node, wanted, RQ_MAX_RANK, extents));
  *output = (rq_shape){0};
  for (int axis = 0; axis < rank; axis++) RQ_TRY(rq_append_axis(node, output, extents[axis]));
  const int32_t batch = operands->input->shape.dims[0];
  const int32_t channels = operands->weights->shape.dims[operands->channel_axis];
  if (output->dims[0] == batch && rq_extent_from_end(output, 0) == channels) return RQ_OK;
  return rq_invalid(node, wanted, "it asks for %s, but the batch is %d and the weights give %d channels",
                    rq_shape_text(output).text, batch, channels);
}

rq_status rq_transpose_window(const rq_node *node, const rq_operands *operands, const rq_shape *output,
                              int axis, rq_window *window) {
  const int32_t in = operands->input->shape.dims[axis];
  const bool too_far = (int64_t)in * window->stride + (int64_t)window->kernel * window->dilation > INT32_MAX;
  if (window->out != in && (too_far || node->target->linear.checks_transposed_size))
    return rq_invalid(node, operands->input, "an output of shape %s needs size %d on axis %d",
                      rq_shape_text(output).text, window->out, axis);
  window->in = in;
  window->out = output->dims[axis];
  return RQ_OK;
}

static rq_status expect_operands(const rq_node *node, const rq_operands *operands) {
  const rq_tensor *input = operands->input, *weights = operands->weights;
  RQ_TRY(rq_expect_rank(node, input, 4, 4));
  RQ_TRY(rq_expect_rank(node, weights, 4, 4));
  if (!rq_count_between(&input->shape, 1, 4)) return rq_invalid(node, input, "its images are empty");
  if (weights->shape.dims[3] == input->shape.dims[3]) return RQ_OK;
  return rq_invalid(node, weights, "it has %d input channels, but the input has %d", weights->shape.dims[3],
                    input->shape.dims[3]);
}

static rq_status plan_transposed(rq_node *node, const rq_operands *operands, const rq_shape *output) {
  rq_conv conv = {.kind = RQ_CONV_TRANSPOSED,
                  .batch = (size_t)output->dims[0],
                  .in_channels = (size_t)operands->input->shape.dims[3],
                  .out_channels = (size_t)output->dims[3],
                  .groups = 1};
  for (int axis = 1; axis <= 2; axis++) {
    rq_window *window = axis == 1 ? &conv.rows : &conv.cols;
    *window = (rq_window){.in = output->dims[axis],
                          .kernel = operands->weights->shape.dims[axis],
                          .stride = rq_option_int(node, stride_names[axis], 0),
                          .dilation = 1};
    RQ_TRY(rq_place_window(node, window));
    RQ_TRY(rq_transpose_window(node, operands, output, axis, window));
  }
  return rq_plan_linear(node, operands, &conv, output);
}

rq_status rq_transpose_conv_prepare(rq_node *node) {
  enum { OUTPUT_SHAPE, WEIGHTS, INPUT, BIAS };
  const rq_operands operands = {RQ_LINEAR_TRANSPOSED, node->inputs[INPUT], node->inputs[WEIGHTS],
                                rq_input(node, BIAS)};
  rq_shape output;
  RQ_TRY(expect_operands(node, &operands));
  RQ_TRY(rq_read_transposed_shape(node, &operands, &output));
  return plan_transposed(node, &operands, &output);
}

/* For some odd sizes, MediaPipe's kernel derives a smaller output than the file declares, while XNNPACK takes
 * the file's word. So does this, until the input changes shape. */
rq_status rq_transpose_conv_bias_prepare(rq_node *node) {
  enum { INPUT, WEIGHTS, BIAS };
  const rq_operands operands = {RQ_LINEAR_TRANSPOSED, node->inputs[INPUT], node->inputs[WEIGHTS],
                                rq_input(node, BIAS)};
  RQ_TRY(expect_operands(node, &operands));
  const bool same = strcmp(rq_option_text(node, "padding", "SAME"), "SAME") == 0;
  const rq_shape *declared = &rq_output(node, 0)->spec->shape;
  const bool is_declared =
      declared->rank == 4 && rq_shapes_equal(&operands.input->shape, &operands.input->spec->shape);
  rq_shape output = {1, {operands.input->shape.dims[0]}};
  for (int axis = 1; axis <= 2; axis++) {
    const int64_t last = operands.input->shape.dims[axis] - 1, kernel = operands.weights->shape.dims[axis];
    const int64_t stride = rq_max(rq_option_int(node, stride_names[axis], 0), 1); /* refused further on */
    const int64_t derived = last * stride + (same ? rq_min(kernel, last % stride + 1) : kernel);
    RQ_TRY(rq_append_axis(node, &output, is_declared ? declared->dims[axis] : derived));
  }
  RQ_TRY(rq_append_axis(node, &output, operands.weights->shape.dims[0]));
  return plan_transposed(node, &operands, &output);
}
