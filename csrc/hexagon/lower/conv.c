/* Lowering of CONV_2D, DEPTHWISE_CONV_2D and TRANSPOSE_CONV. Follows PopulateSubGraph in the delegate's
 * builders/conv_2d_builder.cc and transpose_conv_2d_builder.cc.
 *
 * A Supernode is Hexagon NN's convolution, bias and requantization in one node. */
#include <math.h>

#include "hexagon/lower/rules.h"
#include "hexagon/lower/weights.h"

enum { INPUT, WEIGHTS, BIAS };
enum { TRANSPOSED_INPUT = 2, TRANSPOSED_BIAS };
enum { BATCH, HEIGHT, WIDTH, DEPTH };
enum { MAX_STRIDE = 3, GROUP_DEPTH = 32 };

static int32_t stride(const rq_node *node, int axis) {
  return rq_option_int(node, axis == HEIGHT ? "stride_h" : "stride_w", 1);
}

static int32_t dilation(const rq_node *node, int axis) {
  return rq_option_int(node, axis == HEIGHT ? "dilation_h_factor" : "dilation_w_factor", 1);
}

static bool is_dilated(const rq_node *node) {
  return dilation(node, HEIGHT) > 1 || dilation(node, WIDTH) > 1;
}

static int32_t extent(const rq_node *node, size_t input, int axis) {
  return rq_input(node, input)->shape.dims[axis];
}

static rq_channels all_channels(const rq_node *node) {
  return (rq_channels){0, (size_t)rq_output(node, 0)->shape.dims[DEPTH]};
}

static rq_status check_stride(const rq_node *node) {
  if (stride(node, HEIGHT) <= MAX_STRIDE && stride(node, WIDTH) <= MAX_STRIDE) return RQ_OK;
  return rq_refuse("the stride is %dx%d, and the limit is %d", stride(node, HEIGHT), stride(node, WIDTH),
                   MAX_STRIDE);
}

static rq_status check_supernode(const rq_node *node) {
  if (node->input_count <= BIAS) return rq_refuse("it has no bias");
  RQ_TRY(rq_check_activation(node));
  return check_stride(node);
}

rq_status rq_check_conv(const rq_node *node) {
  if (is_dilated(node))
    return rq_refuse("the dilation is %dx%d, and only a depthwise convolution may be dilated",
                     dilation(node, HEIGHT), dilation(node, WIDTH));
  return check_supernode(node);
}

/* The delegate goes by the option, where TFLite's own kernels go by the shapes. */
static int32_t stated_multiplier(const rq_node *node) { return rq_option_int(node, "depth_multiplier", 0); }

rq_status rq_check_depthwise(const rq_node *node) {
  const int32_t depth = extent(node, INPUT, DEPTH), multiplier = stated_multiplier(node);
  if (extent(node, WEIGHTS, HEIGHT) < 2) return rq_refuse("the filter height is 1, and must be at least 2");
  if (is_dilated(node) && (stride(node, HEIGHT) > 1 || stride(node, WIDTH) > 1))
    return rq_refuse("it has both a dilation and a stride");
  if (multiplier != 1 && (depth != 1 || is_dilated(node)))
    return rq_refuse("the depth multiplier is %d, which needs an input of depth 1 and no dilation",
                     multiplier);
  return check_supernode(node);
}

rq_status rq_check_transpose_conv(const rq_node *node) { return check_stride(node); }

/* The delegate's check of types passes over an omitted input, and its builders then read tensor -1. */
static rq_status omitted_bias_failure(const rq_node *node, size_t bias) {
  if (node->input_count <= bias || rq_input(node, bias)) return RQ_OK;
  return rq_would_break("its bias is given as omitted, but the delegate reads it all the same");
}

rq_status rq_conv_failure(const rq_node *node) {
  if (extent(node, INPUT, DEPTH) != extent(node, WEIGHTS, DEPTH))
    return rq_would_fail(
        "it has several groups, which only an operator version above 3 keeps from the delegate");
  return omitted_bias_failure(node, BIAS);
}

rq_status rq_depthwise_failure(const rq_node *node) {
  if (stated_multiplier(node) <= 1 && extent(node, WEIGHTS, DEPTH) != extent(node, INPUT, DEPTH))
    return rq_would_break("its depth_multiplier of %d, which the delegate trusts, disagrees with its shapes",
                          stated_multiplier(node));
  return omitted_bias_failure(node, BIAS);
}

rq_status rq_transpose_conv_failure(const rq_node *node) {
  return omitted_bias_failure(node, TRANSPOSED_BIAS);
}

/* A fused activation is no more than the range to which the Supernode saturates. */
static rq_bounds activated_range(const rq_node *node) {
  const rq_bounds own = rq_real_range(rq_output(node, 0));
  rq_bounds clamp = own;
  rq_find_activation(rq_activation_name(node), &clamp);
  return (rq_bounds){isinf(clamp.min) ? own.min : clamp.min, isinf(clamp.max) ? own.max : clamp.max};
}

static float range_mismatch(const rq_node *node) {
  const rq_bounds own = rq_real_range(rq_output(node, 0)), activated = activated_range(node);
  return fmaxf(fabsf(activated.min - own.min), fabsf(activated.max - own.max));
}

static bool is_requantized(const rq_node *node) { return range_mismatch(node) > 0.01; }

static const char *range_hazard(const rq_node *node) {
  const rq_bounds activated = activated_range(node);
  if (is_requantized(node)) return rq_coarse_range_hazard(node, activated.max - activated.min);
  if (range_mismatch(node) < 1.5f * rq_output(node, 0)->scale) return NULL;
  return "the output is left in the range of the fused activation, which is within 0.01 of its own but "
         "several codes away";
}

static const char *supernode_hazard(const rq_node *node, bool channel_first) {
  const char *hazard = range_hazard(node);
  if (hazard) return hazard;
  return rq_channel_scale_hazard(node, rq_input(node, INPUT), rq_input(node, WEIGHTS), rq_input(node, BIAS),
                                 channel_first);
}

const char *rq_conv_hazard(const rq_node *node) { return supernode_hazard(node, true); }
const char *rq_depthwise_hazard(const rq_node *node) { return supernode_hazard(node, false); }

const char *rq_transpose_conv_hazard(const rq_node *node) {
  const char *hazard = rq_dropped_activation_hazard(node);
  if (hazard) return hazard;
  return rq_channel_scale_hazard(node, rq_input(node, TRANSPOSED_INPUT), rq_input(node, WEIGHTS),
                                 rq_input(node, TRANSPOSED_BIAS), true);
}

typedef struct {
  rq_nn_op op;
  rq_nn_padding padding;
  rq_layer_scales scales;
  rq_limits weight_range, out;
  rq_wire stride;
} supernode;

static supernode start_supernode(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  supernode s = {op, rq_window_padding(node),
                 rq_find_layer_scales(rq_input(node, INPUT), rq_input(node, WEIGHTS), rq_input(node, BIAS))};
  s.weight_range = rq_emit_bounds(e, s.scales.weight_range);
  s.out = rq_emit_bounds(e, activated_range(node));
  s.stride = rq_emit_stride(e, node);
  return s;
}

/* The last of `inputs` is room for the channel scales, which only per-channel weights have. */
static rq_wires with_channel_scales(rq_emitter *e, const rq_layer_scales *scales, rq_channels channels,
                                    rq_wire *inputs, size_t count) {
  if (!rq_is_per_channel(scales->weights)) return (rq_wires){inputs, count - 1};
  inputs[count - 1] = rq_emit_channel_scales(e, scales, channels);
  return (rq_wires){inputs, count};
}

static rq_operand emit_supernode(rq_emitter *e, const supernode *s, rq_operand x, rq_wire weights,
                                 rq_channels channels, const rq_shape *shape) {
  const rq_operand bias = rq_emit_bias(e, &s->scales, channels);
  rq_wire inputs[] = {x.data,    weights,   x.min,    x.max,    s->weight_range.min, s->weight_range.max,
                      s->stride, bias.data, bias.min, bias.max, s->out.min,          s->out.max,
                      {0}};
  const rq_wires wires = with_channel_scales(e, &s->scales, channels, inputs, RQ_COUNT_OF(inputs));
  return rq_emit_codes(e, (rq_emitted){s->op, wires, s->padding}, shape);
}

static void finish(rq_emitter *e, const rq_node *node, rq_operand y) {
  if (is_requantized(node))
    rq_emit_requantized(e, RQ_NN_REQUANTIZE_8TO8, y, rq_output(node, 0));
  else
    rq_bind_tensor(e, rq_output(node, 0), y.data);
}

void rq_build_conv(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_operand x = rq_emit_operand(e, rq_input(node, INPUT));
  const supernode s = start_supernode(e, node, op);
  const rq_wire weights = rq_emit_channels_last(e, rq_input(node, WEIGHTS));
  finish(e, node, emit_supernode(e, &s, x, weights, all_channels(node), &rq_output(node, 0)->shape));
}

static rq_operand emit_depthwise(rq_emitter *e, const rq_node *node, const supernode *s, rq_operand x,
                                 rq_channels channels, const rq_shape *shape) {
  const int32_t multiplier = extent(node, WEIGHTS, DEPTH) / extent(node, INPUT, DEPTH);
  const rq_shape filter = {4,
                           {extent(node, WEIGHTS, HEIGHT), extent(node, WEIGHTS, WIDTH),
                            (int32_t)channels.count / multiplier, multiplier}};
  const rq_wire weights = rq_emit_some_channels(e, rq_input(node, WEIGHTS), channels, filter);
  return emit_supernode(e, s, x, weights, channels, shape);
}

/* Each phase of the dilation becomes an image of its own, which an undilated filter then covers. Follows the
 * delegate's BuildDilatedDwConv. */
static rq_operand emit_dilated(rq_emitter *e, const rq_node *node, supernode s, rq_operand x) {
  const rq_shape *out = &rq_output(node, 0)->shape;
  rq_shape phases = rq_input(node, INPUT)->shape, convolved = *out;
  int32_t block[2], pads[2][2], crops[2][2] = {{0}};
  for (int axis = HEIGHT, i = 0; axis <= WIDTH; axis++, i++) {
    const int32_t d = block[i] = dilation(node, axis), in = extent(node, INPUT, axis);
    const int32_t margin = s.padding == RQ_NN_PADDING_SAME ? d * (extent(node, WEIGHTS, axis) - 1) : 0;
    const int32_t filler = crops[i][1] = (d - (in + margin) % d) % d;
    pads[i][0] = margin / 2;
    pads[i][1] = rq_clamp((int64_t)margin - margin / 2 + filler, 0, INT32_MAX);
    phases.dims[axis] = (int32_t)(((int64_t)in + margin + filler) / d);
    convolved.dims[BATCH] = phases.dims[BATCH] = rq_clamp((int64_t)phases.dims[BATCH] * d, 0, INT32_MAX);
  }
  const rq_shape square = {2, {2, 2}};
  const rq_wire blocks = rq_emit_ints(e, 2, block), padding = rq_emit_const(e, RQ_INT32, square, pads);
  const rq_emitted scatter = {RQ_NN_SPACE_TO_BATCH, RQ_WIRES(x.data, blocks, padding, x.min, x.max)};
  x.data = rq_emit_codes(e, scatter, &phases).data;
  s.padding = RQ_NN_PADDING_VALID;
  const rq_wire y = emit_depthwise(e, node, &s, x, all_channels(node), &convolved).data;
  const rq_wire cropping = rq_emit_const(e, RQ_INT32, square, crops);
  const rq_emitted gather = {RQ_NN_BATCH_TO_SPACE, RQ_WIRES(y, blocks, cropping, s.out.min, s.out.max)};
  return rq_emit_codes(e, gather, out);
}

/* Qualcomm's kernel for this case is wrong beyond the first 32 channels, so the delegate splits them into
 * groups (CheckShouldSplitDwConv, BuildSplittedDwConv). */
static bool needs_groups(const rq_node *node) {
  const int32_t depth = extent(node, INPUT, DEPTH);
  return rq_is_per_channel(rq_input(node, WEIGHTS)) && extent(node, WEIGHTS, HEIGHT) == 5 &&
         extent(node, WEIGHTS, WIDTH) == 5 && stride(node, HEIGHT) >= 2 && stride(node, WIDTH) >= 2 &&
         depth > GROUP_DEPTH && depth % GROUP_DEPTH == 0;
}

static rq_operand emit_in_groups(rq_emitter *e, const rq_node *node, const supernode *s, rq_operand x) {
  const size_t count = (size_t)extent(node, INPUT, DEPTH) / GROUP_DEPTH;
  rq_shape in = rq_input(node, INPUT)->shape, out = rq_output(node, 0)->shape;
  in.dims[DEPTH] = out.dims[DEPTH] = GROUP_DEPTH;
  rq_operand group = rq_emit_split(e, x, DEPTH, count, &in);
  rq_operand *results = rq_emit_memory(e, count, sizeof *results);
  for (size_t i = 0; results && i < count; i++, group.data.output_idx++)
    results[i] = emit_depthwise(e, node, s, group, (rq_channels){i * GROUP_DEPTH, GROUP_DEPTH}, &out);
  return rq_emit_join(e, RQ_NN_CONCAT, DEPTH, count, results, &s->out, &rq_output(node, 0)->shape);
}

void rq_build_depthwise(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_operand x = rq_emit_operand(e, rq_input(node, INPUT));
  const supernode s = start_supernode(e, node, stated_multiplier(node) > 1 ? RQ_NN_SUPERNODE : op);
  if (is_dilated(node))
    finish(e, node, emit_dilated(e, node, s, x));
  else if (needs_groups(node))
    finish(e, node, emit_in_groups(e, node, &s, x));
  else
    finish(e, node, emit_depthwise(e, node, &s, x, all_channels(node), &rq_output(node, 0)->shape));
}

/* The leading pad of the convolution that this one is the transpose of. */
static int32_t transposed_pad(const rq_node *node, int axis) {
  rq_window window = {.in = rq_output(node, 0)->shape.dims[axis],
                      .kernel = extent(node, WEIGHTS, axis),
                      .stride = stride(node, axis),
                      .dilation = 1};
  return rq_place_window(node, &window) == RQ_OK ? window.pad : 0;
}

void rq_build_transpose_conv(rq_emitter *e, const rq_node *node, rq_nn_op op) {
  const rq_layer_scales scales = rq_find_layer_scales(
      rq_input(node, TRANSPOSED_INPUT), rq_input(node, WEIGHTS), rq_input(node, TRANSPOSED_BIAS));
  const rq_operand x = rq_emit_operand(e, scales.input);
  const rq_wire weights = rq_emit_tensor(e, scales.weights);
  const rq_limits w = rq_emit_bounds(e, scales.weight_range), out = rq_emit_range(e, rq_output(node, 0));
  const int32_t top = transposed_pad(node, HEIGHT), left = transposed_pad(node, WIDTH);
  const rq_wire pads = rq_emit_const(e, RQ_INT32, (rq_shape){2, {2, 2}}, (int32_t[]){top, top, left, left});
  const rq_operand bias = rq_emit_bias(e, &scales, all_channels(node));
  rq_wire inputs[] = {x.data,    weights,  x.min,    x.max,   w.min,   w.max, pads, rq_emit_stride(e, node),
                      bias.data, bias.min, bias.max, out.min, out.max, {0}};
  const rq_wires wires = with_channel_scales(e, &scales, all_channels(node), inputs, RQ_COUNT_OF(inputs));
  rq_emit_result(e, (rq_emitted){op, wires}, rq_output(node, 0));
}
