/* CONV_2D and DEPTHWISE_CONV_2D. Groups and the depth multiplier follow from the shapes, since files often
 * state a wrong multiplier. */
#include "ops/expect.h"
#include "ops/linear/linear.h"
#include "ops/options.h"

enum { INPUT, WEIGHTS, BIAS };

static rq_status divide_channels(const rq_node *node, const rq_operands *operands, rq_conv *conv) {
  const rq_tensor *weights = operands->weights;
  const bool depthwise = operands->op == RQ_LINEAR_DEPTHWISE;
  const size_t depth = depthwise ? 1 : (size_t)weights->shape.dims[3];
  conv->kind = depthwise ? RQ_CONV_DEPTHWISE : RQ_CONV_DENSE;
  conv->in_channels = (size_t)operands->input->shape.dims[3];
  conv->out_channels = (size_t)weights->shape.dims[operands->channel_axis];
  if (depthwise && weights->shape.dims[0] != 1)
    return rq_invalid(node, weights, "its first axis must have size 1");
  if (!conv->in_channels) return rq_invalid(node, operands->input, "it has no channels");
  if (!depth || conv->in_channels % depth)
    return rq_invalid(node, weights, "its %zu input channels do not divide the input's %zu", depth,
                      conv->in_channels);
  conv->groups = conv->in_channels / depth;
  if (conv->out_channels % conv->groups)
    return rq_invalid(node, weights, "its %zu output channels are not a multiple of the input's %zu %s",
                      conv->out_channels, conv->groups, depthwise ? "channels" : "groups");
  return RQ_OK;
}

static rq_status place_within_margins(const rq_node *node, int32_t before, int32_t after, rq_window *window) {
  const int32_t stored = window->in;
  window->in = (int32_t)rq_min((int64_t)stored + before + after, INT32_MAX);
  RQ_TRY(rq_place_window(node, window));
  window->in = stored;
  window->pad += before;
  return RQ_OK;
}

rq_status rq_conv_prepare_padded(rq_node *node, rq_margins margins) {
  const rq_linear_op op = node->op->variant;
  const rq_operands operands = {op,
                                node->inputs[INPUT],
                                node->inputs[WEIGHTS],
                                rq_input(node, BIAS),
                                .channel_axis = op == RQ_LINEAR_DEPTHWISE ? 3 : 0,
                                margins};
  RQ_TRY(rq_expect_rank(node, operands.input, 4, 4));
  RQ_TRY(rq_expect_rank(node, operands.weights, 4, 4));
  const int32_t *in = operands.input->shape.dims, *kernel = operands.weights->shape.dims;
  rq_conv conv = {
      .batch = (size_t)in[0],
      .rows = {.in = in[1],
               .kernel = kernel[1],
               .stride = rq_option_int(node, "stride_h", 0),
               .dilation = rq_option_int(node, "dilation_h_factor", 1)},
      .cols = {.in = in[2],
               .kernel = kernel[2],
               .stride = rq_option_int(node, "stride_w", 0),
               .dilation = rq_option_int(node, "dilation_w_factor", 1)},
  };
  RQ_TRY(divide_channels(node, &operands, &conv));
  RQ_TRY(place_within_margins(node, margins.top, margins.bottom, &conv.rows));
  RQ_TRY(place_within_margins(node, margins.left, margins.right, &conv.cols));
  const rq_shape shape = {4, {in[0], conv.rows.out, conv.cols.out, (int32_t)conv.out_channels}};
  return rq_plan_linear(node, &operands, &conv, &shape);
}

rq_status rq_conv_prepare(rq_node *node) { return rq_conv_prepare_padded(node, (rq_margins){0}); }
