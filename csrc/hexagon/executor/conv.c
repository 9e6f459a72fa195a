/* Convolution (Hexagon NN's "Supernode": convolution, bias and requantization in one), depthwise and
 * transposed convolution, and matrix multiplication, all through the convolution kernels.
 *
 * The output's zero point is folded into the bias, in units of the accumulator, and one rounding multiply
 * gives the code. That is RQ_ROUND_TWICE with an exponent that is never negative. */
#include "kernels/conv.h"

#include "hexagon/executor/operators.h"

/* The inputs with which all these operators begin, and those that follow in each convolution. */
enum { X = PRODUCT_A, WEIGHTS = PRODUCT_B, X_RANGE = PRODUCT_A_RANGE, WEIGHT_RANGE = PRODUCT_B_RANGE };
enum {
  CONV_STRIDE = PRODUCT_INPUTS,
  CONV_BIAS,
  CONV_BIAS_RANGE,
  CONV_OUT_RANGE = CONV_BIAS_RANGE + 2,
  CONV_CHANNEL_SCALES = CONV_OUT_RANGE + 2
};
enum {
  TRANSPOSED_PADS = PRODUCT_INPUTS,
  TRANSPOSED_STRIDE,
  TRANSPOSED_BIAS,
  TRANSPOSED_BIAS_RANGE,
  TRANSPOSED_OUT_RANGE = TRANSPOSED_BIAS_RANGE + 2,
  TRANSPOSED_CHANNEL_SCALES = TRANSPOSED_OUT_RANGE + 2
};

/* Where an operator has the inputs that requantization needs. Those past the node's last are absent. */
typedef struct {
  size_t bias, bias_range, out_range, channel_scales;
} input_places;

typedef struct {
  rq_conv_plan kernel;
  void *packed;
} conv_plan;

static const rq_window single_tap = {.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};

/* Sets the types and zero points. `unit` gets the real value of 1 in the accumulator. */
static rq_status describe_operands(rq_nn_node *node, rq_conv *conv, float *unit) {
  rq_nn_range x, weights;
  RQ_TRY(rq_nn_read_range(node, X_RANGE, &x));
  RQ_TRY(rq_nn_read_range(node, WEIGHT_RANGE, &weights));
  int32_t *zero_points = rq_region_alloc(&node->memory, conv->out_channels, sizeof *zero_points);
  if (!zero_points) return RQ_NO_MEMORY;
  const int32_t weight_zero = rq_nn_zero(weights);
  for (size_t c = 0; c < conv->out_channels; c++) zero_points[c] = weight_zero;
  conv->input_type = conv->weight_type = conv->output_type = RQ_UINT8;
  conv->input_zero_point = rq_nn_zero(x);
  conv->weight_zero_points = zero_points;
  *unit = rq_nn_step(x) * rq_nn_step(weights);
  return RQ_OK;
}

static rq_status read_per_channel(const rq_nn_node *node, size_t input, size_t channels,
                                  const void **values) {
  *values = NULL;
  if (input >= node->input_count) return RQ_OK;
  const size_t count = rq_nn_count(node->inputs[input]->shape);
  if (count != channels)
    return rq_nn_fail(node, "input %zu has %zu values for %zu channels", input, count, channels);
  *values = node->inputs[input]->data;
  return RQ_OK;
}

/* Follows fill_info_minmax_basics and fill_bias_buf in nnlib's include/supernode_utils.h. */
static rq_status describe_rescaling(rq_nn_node *node, input_places at, float unit, rq_nn_range out,
                                    rq_conv *conv) {
  const void *bias, *scales;
  RQ_TRY(read_per_channel(node, at.bias, conv->out_channels, &bias));
  RQ_TRY(read_per_channel(node, at.channel_scales, conv->out_channels, &scales));
  int64_t *offsets = rq_region_alloc(&node->memory, conv->out_channels, sizeof *offsets);
  rq_multiplier *multipliers = rq_region_alloc(&node->memory, conv->out_channels, sizeof *multipliers);
  if (!offsets || !multipliers) return RQ_NO_MEMORY;

  const float gain = unit / rq_nn_step(out), zero = -out.min / unit;
  const float bias_unit = bias ? rq_nn_wide_step(rq_nn_range_at(node, at.bias_range)) / unit : 0;
  const int exponent = gain > 1 ? rq_nn_exponent(gain) : 0;
  if (exponent > 30) return rq_nn_fail(node, "the output range is too narrow beside the inputs'");
  for (size_t c = 0; c < conv->out_channels; c++) {
    const float scale = scales ? ((const float *)scales)[c] : 1;
    if (!(scale > 0 && scale <= 1)) return rq_nn_fail(node, "the scale of channel %zu is outside (0, 1]", c);
    const float offset = (bias ? (float)((const int32_t *)bias)[c] * bias_unit : 0) + zero;
    offsets[c] = rq_wrap32(rq_nn_round_even(offset * (1 / scale)));
    const float mantissa = gain * rq_nn_power_of_two(31 - exponent) * scale;
    multipliers[c] = (rq_multiplier){.mantissa = rq_nn_round(mantissa), .exponent = exponent};
  }
  conv->bias = offsets;
  conv->requant = (rq_requant){.rounding = RQ_ROUND_TWICE, .multipliers = multipliers, .max = 255};
  return RQ_OK;
}

/* Without conv->weights, packing is left to each run. */
static rq_status plan_kernel(rq_nn_node *node, const rq_conv *conv) {
  conv_plan *plan = rq_nn_new_plan(node, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  rq_plan_conv(conv, node->context->settings.cpu, node->context->settings.threads, &plan->kernel);
  plan->packed = rq_region_alloc(&node->memory, plan->kernel.packed_bytes, 1);
  if (!plan->packed) return RQ_NO_MEMORY;
  if (conv->weights) plan->kernel.pack(&plan->kernel, plan->packed);
  return rq_nn_reserve_scratch(node, plan->kernel.scratch_bytes);
}

/* Finishes an operator that gives codes, once `conv` has its sizes and weights. */
static rq_status plan_codes(rq_nn_node *node, rq_conv *conv, input_places at, rq_nn_shape shape) {
  rq_nn_range out;
  float unit;
  RQ_TRY(rq_nn_read_range(node, at.out_range, &out));
  out = rq_nn_nudge_for_zero(out);
  RQ_TRY(rq_nn_define_codes(node, shape, out));
  RQ_TRY(describe_operands(node, conv, &unit));
  RQ_TRY(describe_rescaling(node, at, unit, out, conv));
  return plan_kernel(node, conv);
}

static rq_status run(const rq_nn_node *node) {
  conv_plan *plan = node->plan;
  if (!node->inputs[WEIGHTS]->constant) {
    plan->kernel.conv.weights = node->inputs[WEIGHTS]->data;
    plan->kernel.pack(&plan->kernel, plan->packed);
  }
  plan->kernel.run(&plan->kernel, &(rq_conv_buffers){.packed = plan->packed,
                                                     .input = node->inputs[X]->data,
                                                     .output = node->outputs[0].data,
                                                     .scratch = node->context->scratch.data,
                                                     .pool = node->context->pool});
  return RQ_OK;
}

static rq_status expect_depth(const rq_nn_node *node, int32_t depth) {
  const int32_t actual = node->inputs[X]->shape.dims[DEPTH];
  return actual == depth ? RQ_OK : rq_nn_fail(node, "the input has depth %d, the weights %d", actual, depth);
}

/* Moves the output channel from the last axis to the first. The copy lies in scratch, until it is packed. */
static rq_status lead_with_channels(rq_nn_node *node, rq_conv *conv) {
  const rq_nn_tensor *weights = node->inputs[WEIGHTS];
  RQ_TRY(rq_nn_reserve_scratch(node, weights->bytes));
  const uint8_t *from = weights->data;
  uint8_t *to = node->context->scratch.data;
  const size_t per_channel = weights->bytes / conv->out_channels;
  for (size_t i = 0; i < per_channel; i++)
    for (size_t c = 0; c < conv->out_channels; c++) to[c * per_channel + i] = *from++;
  conv->weights = to;
  return RQ_OK;
}

/* Weights are [rows][cols][in][out], or for a depthwise node [rows][cols][in][multiplier]. */
static rq_status prepare_supernode(rq_nn_node *node) {
  const int32_t *x = node->inputs[X]->shape.dims, *weights = node->inputs[WEIGHTS]->shape.dims;
  const int32_t *stride = node->inputs[CONV_STRIDE]->shape.dims;
  const bool depthwise = node->op == RQ_NN_DEPTHWISE_SUPERNODE;
  RQ_TRY(expect_depth(node, weights[2]));
  rq_conv conv = {.kind = depthwise ? RQ_CONV_DEPTHWISE : RQ_CONV_DENSE,
                  .batch = x[BATCH],
                  .in_channels = x[DEPTH],
                  .out_channels = depthwise ? x[DEPTH] * weights[3] : weights[3],
                  .groups = depthwise ? x[DEPTH] : 1,
                  .weights = node->inputs[WEIGHTS]->data};
  RQ_TRY(rq_nn_slide(node, x[HEIGHT], weights[0], stride[HEIGHT], &conv.rows));
  RQ_TRY(rq_nn_slide(node, x[WIDTH], weights[1], stride[WIDTH], &conv.cols));
  if (!depthwise) RQ_TRY(lead_with_channels(node, &conv));
  const rq_nn_shape shape = {{x[BATCH], conv.rows.out, conv.cols.out, (int32_t)conv.out_channels}};
  const input_places at = {CONV_BIAS, CONV_BIAS_RANGE, CONV_OUT_RANGE, CONV_CHANNEL_SCALES};
  return plan_codes(node, &conv, at, shape);
}

/* Weights are [out][rows][cols][in]. The declared output decides the extent. nnlib rewrites the node as a
 * Supernode (expand_transpose_conv_nodes in src/expand_transpose_conv_nodes.c), so it rounds as one. */
static rq_status prepare_transpose_conv(rq_nn_node *node) {
  const int32_t *x = node->inputs[X]->shape.dims, *weights = node->inputs[WEIGHTS]->shape.dims;
  const int32_t *stride = node->inputs[TRANSPOSED_STRIDE]->shape.dims, *out = node->outputs[0].shape.dims;
  int32_t pads[4];
  RQ_TRY(rq_nn_read_ints(node, TRANSPOSED_PADS, 4, pads));
  RQ_TRY(expect_depth(node, weights[DEPTH]));
  rq_conv conv = {.kind = RQ_CONV_TRANSPOSED,
                  .batch = x[BATCH],
                  .in_channels = x[DEPTH],
                  .out_channels = weights[0],
                  .groups = 1,
                  .weights = node->inputs[WEIGHTS]->data};
  for (int axis = HEIGHT; axis <= WIDTH; axis++) {
    const int32_t pad = pads[2 * (axis - HEIGHT)];
    const int64_t reach = (int64_t)x[axis] * stride[axis] + weights[axis];
    if (pad < 0 || pad >= reach || reach > RQ_NN_MAX_BYTES)
      return rq_nn_fail(node, "a pad of %d or a stride of %d is out of range", pad, stride[axis]);
    rq_window *window = axis == HEIGHT ? &conv.rows : &conv.cols;
    *window = (rq_window){x[axis], out[axis], weights[axis], stride[axis], 1, pad};
  }
  const rq_nn_shape shape = {{x[BATCH], out[HEIGHT], out[WIDTH], weights[0]}};
  const input_places at = {TRANSPOSED_BIAS, TRANSPOSED_BIAS_RANGE, TRANSPOSED_OUT_RANGE,
                           TRANSPOSED_CHANNEL_SCALES};
  return plan_codes(node, &conv, at, shape);
}

/* Weights are [1][1][in][out], and the input is cut into rows of `in` whatever its shape. */
static rq_status describe_product(const rq_nn_node *node, rq_conv *conv, rq_nn_shape *shape) {
  const rq_nn_tensor *weights = node->inputs[WEIGHTS];
  const size_t count = node->inputs[X]->bytes, depth = weights->shape.dims[WIDTH];
  if (rq_nn_span(weights->shape, BATCH, WIDTH) != 1) return rq_nn_fail(node, "the weights are not a matrix");
  if (count % depth) return rq_nn_fail(node, "%zu values do not make rows of %zu", count, depth);
  *conv = (rq_conv){.kind = RQ_CONV_DENSE,
                    .batch = count / depth,
                    .in_channels = depth,
                    .out_channels = weights->shape.dims[DEPTH],
                    .groups = 1,
                    .rows = single_tap,
                    .cols = single_tap,
                    .weights = weights->constant ? weights->data : NULL,
                    .weights_by_row = true};
  *shape = (rq_nn_shape){{1, 1, (int32_t)conv->batch, (int32_t)conv->out_channels}};
  return RQ_OK;
}

static rq_status prepare_matmul(rq_nn_node *node) {
  rq_conv conv;
  rq_nn_shape shape;
  float unit;
  RQ_TRY(describe_product(node, &conv, &shape));
  RQ_TRY(rq_nn_define(node, 0, shape, sizeof(int32_t)));
  RQ_TRY(describe_operands(node, &conv, &unit));
  rq_nn_set_range(node, (rq_nn_range){-0x1p31f * unit, 0x1p31f * unit});
  conv.output_type = RQ_INT32;
  return plan_kernel(node, &conv);
}

/* What rq_nn_fuse makes of MatMul, BiasAdd and Requantize_32to8: the SuperFC of nnlib's
 * ops/src/op_superfc_d32.c. */
static rq_status prepare_fully_connected(rq_nn_node *node) {
  rq_conv conv;
  rq_nn_shape shape;
  RQ_TRY(describe_product(node, &conv, &shape));
  const input_places at = {FUSED_BIAS, FUSED_BIAS_RANGE, FUSED_OUT_RANGE, .channel_scales = SIZE_MAX};
  return plan_codes(node, &conv, at, shape);
}

const rq_nn_operator rq_nn_supernode = {prepare_supernode, run,
                                        .inputs = {[X] = CODES,
                                                   [WEIGHTS] = CONST_CODES,
                                                   [X_RANGE] = RANGE,
                                                   [WEIGHT_RANGE] = RANGE,
                                                   [CONV_STRIDE] = SHAPE_ONLY,
                                                   [CONV_BIAS] = CONST_VALUES,
                                                   [CONV_BIAS_RANGE] = RANGE,
                                                   [CONV_OUT_RANGE] = RANGE,
                                                   [CONV_CHANNEL_SCALES] = CONST_VALUES},
                                        .first_optional = CONV_CHANNEL_SCALES};
const rq_nn_operator rq_nn_transpose_conv = {prepare_transpose_conv, run,
                                             .inputs = {[X] = CODES,
                                                        [WEIGHTS] = CONST_CODES,
                                                        [X_RANGE] = RANGE,
                                                        [WEIGHT_RANGE] = RANGE,
                                                        [TRANSPOSED_PADS] = CONST_VALUES,
                                                        [TRANSPOSED_STRIDE] = SHAPE_ONLY,
                                                        [TRANSPOSED_BIAS] = CONST_VALUES,
                                                        [TRANSPOSED_BIAS_RANGE] = RANGE,
                                                        [TRANSPOSED_OUT_RANGE] = RANGE,
                                                        [TRANSPOSED_CHANNEL_SCALES] = CONST_VALUES},
                                             .first_optional = TRANSPOSED_CHANNEL_SCALES};
const rq_nn_operator rq_nn_matmul = {
    prepare_matmul, run,
    .inputs = {[X] = CODES, [WEIGHTS] = CODES, [X_RANGE] = RANGE, [WEIGHT_RANGE] = RANGE}};
const rq_nn_operator rq_nn_fully_connected = {prepare_fully_connected, run,
                                              .inputs = {[X] = CODES,
                                                         [WEIGHTS] = CONST_CODES,
                                                         [X_RANGE] = RANGE,
                                                         [WEIGHT_RANGE] = RANGE,
                                                         [FUSED_OUT_RANGE] = RANGE,
                                                         [FUSED_BIAS] = CONST_VALUES,
                                                         [FUSED_BIAS_RANGE] = RANGE},
                                              .first_optional = FUSED_BIAS};
