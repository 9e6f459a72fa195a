#include "hexagon/lower/weights.h"

#include <math.h>

#include "quant/rescale.h"

static uint8_t sign_flip(const rq_tensor *weights) { return weights->dtype == RQ_INT8 ? 0x80 : 0; }

rq_wire rq_emit_channels_last(rq_emitter *e, const rq_tensor *weights) {
  enum { CHANNEL_GROUP = 32 }; /* so that reads and writes both stay in cache */
  rq_shape shape = weights->shape;
  for (int axis = 0; axis < shape.rank; axis++)
    shape.dims[axis] = weights->shape.dims[(axis + 1) % shape.rank];
  const size_t channels = (size_t)weights->shape.dims[0], taps = weights->count / channels;
  const uint8_t *in = weights->data, flip = sign_flip(weights);
  uint8_t *out = rq_emit_staging(e, weights->count);
  for (size_t first = 0; out && first < channels; first += CHANNEL_GROUP)
    for (size_t tap = 0; tap < taps; tap++)
      for (size_t c = first; c < rq_min_size(first + CHANNEL_GROUP, channels); c++)
        out[tap * channels + c] = in[c * taps + tap] ^ flip;
  return rq_emit_const(e, RQ_UINT8, shape, out);
}

rq_wire rq_emit_some_channels(rq_emitter *e, const rq_tensor *weights, rq_channels channels, rq_shape shape) {
  const size_t depth = (size_t)rq_extent_from_end(&weights->shape, 0), taps = weights->count / depth;
  const uint8_t *in = weights->data, flip = sign_flip(weights);
  uint8_t *out = rq_emit_staging(e, taps * channels.count);
  for (size_t tap = 0; out && tap < taps; tap++)
    for (size_t c = 0; c < channels.count; c++)
      out[tap * channels.count + c] = in[tap * depth + channels.first + c] ^ flip;
  return rq_emit_const(e, RQ_UINT8, shape, out);
}

static float real_bias(const rq_layer_scales *layer, size_t channel) {
  const int32_t code = ((const int32_t *)layer->bias->data)[channel];
  return (float)code * layer->input->scale * layer->weights->spec->quantization.scales[channel];
}

rq_layer_scales rq_find_layer_scales(const rq_tensor *input, const rq_tensor *weights,
                                     const rq_tensor *bias) {
  rq_layer_scales layer = {input, weights, bias, .weight_range = rq_real_range(weights)};
  if (!rq_is_per_channel(weights)) {
    if (bias) layer.bias_range = rq_real_range(bias);
    return layer;
  }
  float largest_bias = 0;
  for (size_t c = 0; c < weights->spec->quantization.count; c++) {
    layer.largest_scale = fmaxf(layer.largest_scale, weights->spec->quantization.scales[c]);
    if (bias) largest_bias = fmaxf(largest_bias, fabsf(real_bias(&layer, c)));
  }
  layer.weight_range = (rq_bounds){-128 * layer.largest_scale, 127 * layer.largest_scale};
  if (largest_bias > 0) layer.bias_range = (rq_bounds){-8 * largest_bias, 8 * largest_bias};
  return layer;
}

static int32_t bias_code(const rq_layer_scales *layer, size_t channel) {
  if (layer->bias_range.max == 0) return 0;
  if (!rq_is_per_channel(layer->weights)) return ((const int32_t *)layer->bias->data)[channel];
  return rq_saturate32(round(0x1p31 * (real_bias(layer, channel) / layer->bias_range.max)));
}

rq_operand rq_emit_bias(rq_emitter *e, const rq_layer_scales *layer, rq_channels channels) {
  int32_t *codes = rq_emit_staging(e, channels.count * sizeof *codes);
  for (size_t c = 0; codes && c < channels.count; c++) codes[c] = bias_code(layer, channels.first + c);
  const rq_wire data = rq_emit_ints(e, channels.count, codes);
  const rq_limits range = rq_emit_bounds(e, layer->bias_range);
  return (rq_operand){data, range.min, range.max};
}

rq_wire rq_emit_channel_scales(rq_emitter *e, const rq_layer_scales *layer, rq_channels channels) {
  const float *scales = layer->weights->spec->quantization.scales + channels.first;
  float *fractions = rq_emit_staging(e, channels.count * sizeof *fractions);
  for (size_t c = 0; fractions && c < channels.count; c++)
    fractions[c] = fmaxf(scales[c] / layer->largest_scale, RQ_LEAST_CHANNEL_SCALE);
  return rq_emit_const(e, RQ_FLOAT32, rq_row_shape(channels.count), fractions);
}
