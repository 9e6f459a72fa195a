/* Hybrid (dynamic-range) layers: quantizes float activations for an integer product, and scales the sums
 * back. */
#include "ops/linear/hybrid.h"

#include <string.h>

enum { GRAIN = 1 << 14 }; /* values */

static rq_window with_padding_inside(rq_window window) {
  const int64_t span =
      (int64_t)(window.out - 1) * window.stride + (int64_t)(window.kernel - 1) * window.dilation + 1;
  window.in = rq_clamp(rq_max(span, (int64_t)window.pad + window.in), 0, INT32_MAX);
  window.pad = 0;
  return window;
}

static bool has_little_padding(const rq_window *window) {
  return with_padding_inside(*window).in < rq_min(2 * (int64_t)window->in + 2, INT32_MAX);
}

rq_dtype rq_choose_code_type(const rq_layer_spec *spec, rq_cpu cpu, bool has_constant_weights) {
  if (spec->dynamic == RQ_DYNAMIC_SYMMETRIC) return RQ_INT8;
  const bool has_constant_sums =
      has_constant_weights && spec->matrices == 1 && spec->conv.kind != RQ_CONV_TRANSPOSED;
  return cpu && has_constant_sums && !spec->to_float && has_little_padding(&spec->conv.rows) &&
                 has_little_padding(&spec->conv.cols)
             ? RQ_INT8
             : RQ_INT16;
}

static bool codes_hold_zero_point(const rq_layer *layer) {
  return layer->code_type != RQ_INT16 && layer->spec.dynamic != RQ_DYNAMIC_SYMMETRIC;
}

rq_conv rq_conv_of_codes(const rq_layer *layer) {
  rq_conv conv = layer->spec.conv;
  if (!codes_hold_zero_point(layer)) return conv;
  conv.rows = with_padding_inside(conv.rows);
  conv.cols = with_padding_inside(conv.cols);
  return conv;
}

static rq_status sum_weights(const void *context, void *buffer) {
  const rq_layer_spec *spec = context;
  const size_t channels = spec->conv.out_channels, depth = rq_conv_weight_count(&spec->conv) / channels;
  const int8_t *weights = spec->weights->data;
  uint32_t *sums = buffer;
  memset(sums, 0, channels * sizeof *sums);
  if (spec->conv.weights_by_row || spec->conv.kind == RQ_CONV_DEPTHWISE) {
    for (size_t k = 0; k < depth; k++)
      for (size_t c = 0; c < channels; c++) sums[c] += (uint32_t)*weights++;
    return RQ_OK;
  }
  for (size_t c = 0; c < channels; c++) {
    uint32_t sum = 0;
    for (size_t k = 0; k < depth; k++) sum += (uint32_t)*weights++;
    sums[c] = sum;
  }
  return RQ_OK;
}

rq_status rq_plan_scaling(rq_node *node, rq_layer *layer) {
  const rq_layer_spec *spec = &layer->spec;
  const size_t channels = spec->conv.out_channels;
  if (codes_hold_zero_point(layer)) {
    const void *sums;
    RQ_TRY(rq_shared_buffer(node, (rq_shared_key){&spec->slot, sizeof spec->slot}, channels * sizeof(int32_t),
                            sum_weights, spec, &sums));
    layer->weight_sums = sums;
  }
  const rq_quantization *quantization = &spec->weights->spec->quantization;
  layer->channel_scales = quantization->scales;
  if (quantization->count > 1) return RQ_OK;
  float *repeated = rq_plan_memory(node, channels, sizeof *repeated);
  if (!repeated) return RQ_NO_MEMORY;
  for (size_t c = 0; c < channels; c++) repeated[c] = quantization->scales[0];
  layer->channel_scales = repeated;
  return RQ_OK;
}

typedef struct {
  const rq_layer *layer;
  const float *input;
  char *scratch;
} quantizing;

/* `padded` is the convolution of the codes, which are bytes. */
static void quantize_and_pad(const rq_layer *layer, const rq_conv *padded, const float *values,
                             const rq_dynamic_parameters *parameters, char *codes) {
  const rq_conv *conv = &layer->spec.conv;
  const size_t line = conv->cols.in * conv->in_channels, pitch = padded->cols.in * conv->in_channels;
  memset(codes, rq_hybrid_zero(parameters, layer->code_type), rq_item_count(padded));
  codes += conv->rows.pad * pitch + conv->cols.pad * conv->in_channels;
  for (size_t y = 0; y < (size_t)conv->rows.in; y++)
    layer->hybrid->quantize(line, values + y * line, parameters, layer->code_type, codes + y * pitch);
}

static void quantize_some(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const quantizing *job = context;
  const rq_layer *layer = job->layer;
  const rq_dtype dtype = layer->code_type;
  const rq_conv padded = rq_conv_of_codes(layer);
  const size_t count = rq_item_count(&layer->spec.conv), code_count = rq_item_count(&padded);
  for (size_t item = begin; item < end; item++) {
    const float *values = job->input + item * count;
    char *codes = job->scratch + layer->codes_at + item * code_count * rq_dtype_size(dtype);
    rq_dynamic_parameters *parameters = (rq_dynamic_parameters *)(job->scratch + layer->parameters_at) + item;
    *parameters = rq_choose_dynamic(layer->hybrid->range(count, values), layer->spec.dynamic);
    if (code_count == count)
      layer->hybrid->quantize(count, values, parameters, dtype, codes);
    else
      quantize_and_pad(layer, &padded, values, parameters, codes);
    if (!layer->spec.to_float) continue;
    float *rounded = (float *)(job->scratch + layer->floats_at) + item * count;
    for (size_t i = 0; i < count; i++) rounded[i] = (float)rq_load_int(dtype, codes, i) * parameters->scale;
  }
}

const void *rq_quantize_items(const rq_layer *layer, const float *input, char *scratch, rq_pool *pool) {
  const rq_conv *conv = &layer->spec.conv;
  rq_parallel_for(pool, conv->batch, rq_divide_up(GRAIN, rq_item_count(conv)), quantize_some,
                  &(quantizing){layer, input, scratch});
  return scratch + (layer->spec.to_float ? layer->floats_at : layer->codes_at);
}

typedef struct {
  const rq_layer *layer;
  const rq_dynamic_parameters *parameters; /* by item */
  float *output;
} scaling_job;

static size_t pixels_per_item(const rq_conv *conv) { return (size_t)conv->rows.out * (size_t)conv->cols.out; }

static void scale_pixels(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const scaling_job *job = context;
  const rq_layer_spec *spec = &job->layer->spec;
  const size_t pixels = pixels_per_item(&spec->conv);
  rq_hybrid_scaling scaling = {.channels = spec->conv.out_channels,
                               .channel_scales = job->layer->channel_scales,
                               .bias = spec->bias ? spec->bias->data : NULL,
                               .bounds = {spec->conv.float_min, spec->conv.float_max},
                               .weight_sums = job->layer->weight_sums};
  for (size_t item = begin / pixels; begin < end; item++) {
    const size_t stop = rq_min_size(end, (item + 1) * pixels);
    scaling.scale = job->parameters[item].scale;
    scaling.zero_point = job->parameters[item].zero_point;
    job->layer->hybrid->scale(stop - begin, job->output + begin * scaling.channels, &scaling);
    begin = stop;
  }
}

void rq_scale_items(const rq_layer *layer, void *output, const char *scratch, rq_pool *pool) {
  const rq_conv *conv = &layer->spec.conv;
  rq_parallel_for(pool, conv->batch * pixels_per_item(conv), rq_divide_up(GRAIN, conv->out_channels),
                  scale_pixels,
                  &(scaling_job){layer, (const void *)(scratch + layer->parameters_at), output});
}
