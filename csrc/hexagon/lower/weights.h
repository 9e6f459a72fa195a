/* Weights, biases and channel scales, in the layout and quantization that Hexagon NN wants. Follows
 * InitializeWeightsNodes, ProcessPerChannelQuantizedWeights and ProcessPerChannelQuantizedBias in the
 * delegate's builders/conv_2d_helpers.cc. */
#ifndef RQ_HEXAGON_LOWER_WEIGHTS_H
#define RQ_HEXAGON_LOWER_WEIGHTS_H

#include "hexagon/lower/emit.h"

/* The delegate raises a channel's scale to this fraction of the largest, for the sake of nnlib's kernels. */
static const float RQ_LEAST_CHANNEL_SCALE = 0.0009766f;

/* A run of output channels. */
typedef struct {
  size_t first, count;
} rq_channels;

static inline bool rq_is_per_channel(const rq_tensor *weights) {
  return weights->spec->quantization.count > 1;
}

/* Weights whose first axis is the output channel, with that axis moved last, as uint8. */
rq_wire rq_emit_channels_last(rq_emitter *e, const rq_tensor *weights);

/* Some channels of weights whose last axis is the output channel, as uint8 of that shape. */
rq_wire rq_emit_some_channels(rq_emitter *e, const rq_tensor *weights, rq_channels channels, rq_shape shape);

/* With a scale for each channel, Hexagon NN takes one range for the weights and one for the bias, and each
 * channel's scale as a fraction of the largest. */
typedef struct {
  const rq_tensor *input, *weights, *bias; /* the last may be NULL */
  float largest_scale;
  rq_bounds weight_range, bias_range;
} rq_layer_scales;

rq_layer_scales rq_find_layer_scales(const rq_tensor *input, const rq_tensor *weights, const rq_tensor *bias);
rq_operand rq_emit_bias(rq_emitter *e, const rq_layer_scales *layer, rq_channels channels);
rq_wire rq_emit_channel_scales(rq_emitter *e, const rq_layer_scales *layer, rq_channels channels);

#endif
