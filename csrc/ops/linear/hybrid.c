/* Hybrid (dynamic-range) layers: quantizes float activations for an integer product, and scales the sums
 * back. */
#include "ops/linear/hybrid.h"

enum { GRAIN = 1 << 14 }; /* values */

typedef struct {
  const rq_layer *layer;
  const float *input;
  char *scratch;
} quantizing;

static void quantize_some(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const quantizing *job = context;
  const rq_layer *layer = job->layer;
  const rq_dtype dtype = rq_centred_type(layer->spec.dynamic);
  const size_t count = rq_item_count(&layer->spec.conv);
  for (size_t item = begin; item < end; item++) {
    const float *values = job->input + item * count;
    void *codes = job->scratch + layer->codes_at + item * count * rq_dtype_size(dtype);
    const rq_dynamic_parameters parameters =
        rq_choose_dynamic(layer->hybrid->range(count, values), layer->spec.dynamic);
    layer->hybrid->quantize(count, values, &parameters, dtype, codes);
    ((float *)(job->scratch + layer->scales_at))[item] = parameters.scale;
    if (!layer->spec.to_float) continue;
    float *rounded = (float *)(job->scratch + layer->floats_at) + item * count;
    for (size_t i = 0; i < count; i++) rounded[i] = (float)rq_load_int(dtype, codes, i) * parameters.scale;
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
  const float *item_scales;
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
                               .bounds = {spec->conv.float_min, spec->conv.float_max}};
  for (size_t item = begin / pixels; begin < end; item++) {
    const size_t stop = rq_min_size(end, (item + 1) * pixels);
    scaling.scale = job->item_scales[item];
    job->layer->hybrid->scale(stop - begin, job->output + begin * scaling.channels, &scaling);
    begin = stop;
  }
}

void rq_scale_items(const rq_layer *layer, void *output, const char *scratch, rq_pool *pool) {
  const rq_conv *conv = &layer->spec.conv;
  rq_parallel_for(pool, conv->batch * pixels_per_item(conv), rq_divide_up(GRAIN, conv->out_channels),
                  scale_pixels, &(scaling_job){layer, (const float *)(scratch + layer->scales_at), output});
}
