/* Plans and runs a layer: one convolution or matrix product with its weights packed for the kernels. */
#include "ops/linear/layer.h"

#include <assert.h>
#include <math.h>

#include "ops/linear/hybrid.h"

static bool has_constant_weights(const rq_layer_spec *spec) {
  return spec->weights->origin == RQ_CONSTANT && (!spec->bias || spec->bias->origin == RQ_CONSTANT);
}

/* Whether the product is of integers, between float32 activations. */
static bool is_hybrid(const rq_layer_spec *spec) { return spec->dynamic && !spec->to_float; }

/* What the kernels are asked for, short of its arrays. */
static rq_conv kernel_problem(const rq_layer *layer) {
  const rq_layer_spec *spec = &layer->spec;
  rq_conv conv = is_hybrid(spec) ? rq_conv_of_codes(layer) : spec->conv;
  conv.weight_type = rq_dtype_in(spec->weights->dtype, RQ_I2 | RQ_I4) ? RQ_INT8 : spec->weights->dtype;
  if (spec->to_float) conv.weight_type = RQ_FLOAT32;
  if (is_hybrid(spec)) {
    conv.input_type = layer->code_type;
    conv.weight_type = RQ_INT8;
    conv.output_type = RQ_INT32;
    conv.requant = (rq_requant){.min = INT32_MIN, .max = INT32_MAX};
  }
  return conv;
}

/* Weights and bias as the kernels take them. One of the two may need converting,
 * which takes this much room. */
static size_t unpacked_bytes(const rq_layer_spec *spec) {
  if (spec->to_float) return rq_size_product(rq_conv_weight_count(&spec->conv), sizeof(float));
  return spec->bias && spec->bias->dtype != RQ_FLOAT32 ? spec->conv.out_channels * sizeof(int64_t) : 0;
}

static void point_at_values(const rq_layer_spec *spec, size_t matrix, void *unpacked, rq_conv *conv) {
  const size_t matrix_bytes = rq_conv_weight_count(conv) * rq_dtype_size(spec->weights->dtype);
  conv->weights = (const char *)spec->weights->data + matrix * matrix_bytes;
  if (spec->to_float) {
    spec->to_float(spec, matrix, unpacked);
    conv->weights = unpacked;
  }
  if (!spec->bias || is_hybrid(spec)) return;
  conv->bias = spec->bias->data;
  if (spec->bias->dtype == RQ_FLOAT32) return;
  for (size_t c = 0; c < conv->out_channels; c++)
    ((int64_t *)unpacked)[c] = rq_load_int(spec->bias->dtype, spec->bias->data, c);
  conv->bias = unpacked;
}

static rq_status describe_channels(const rq_layer_spec *spec, rq_region *memory, rq_conv *conv) {
  const rq_quantization *quantization = &spec->weights->spec->quantization;
  if (spec->output_scale > 0) {
    rq_multiplier *multipliers = rq_region_alloc(memory, conv->out_channels, sizeof *multipliers);
    if (!multipliers) return RQ_NO_MEMORY;
    for (size_t c = 0; c < quantization->count; c++)
      multipliers[c] = rq_make_multiplier(
          rq_scale_ratio(spec->input_scale, quantization->scales[c], spec->output_scale, spec->recipe));
    for (size_t c = quantization->count; c < conv->out_channels; c++) multipliers[c] = multipliers[0];
    conv->requant.multipliers = multipliers;
  }
  if (spec->subtract_weight_zero_points) {
    int32_t *zero_points = rq_region_alloc(memory, conv->out_channels, sizeof *zero_points);
    if (!zero_points) return RQ_NO_MEMORY;
    for (size_t c = 0; c < conv->out_channels; c++)
      zero_points[c] = quantization->zero_points[quantization->count > 1 ? c : 0];
    conv->weight_zero_points = zero_points;
  }
  return RQ_OK;
}

static size_t packed_stride(const rq_layer *layer) { return rq_size_aligned(layer->plan.packed_bytes); }

static void pack_matrix(const rq_layer *layer, size_t matrix, void *unpacked, rq_conv_plan *plan,
                        void *packed) {
  *plan = layer->plan;
  point_at_values(&layer->spec, matrix, unpacked, &plan->conv);
  plan->pack(plan, packed);
}

typedef struct {
  const rq_layer *layer;
  void *unpacked;
} packing;

/* All that tells one node's packed weights apart. The groups follow from the input's channels, and an
 * optimized runtime's rounding from the shapes, so both may change from one call to the next. */
typedef struct {
  rq_conv_layout layout;
  uint32_t slot, groups, rounding;
} packed_key;
static_assert(sizeof(packed_key) == sizeof(rq_conv_layout) + 3 * sizeof(uint32_t), "a key has no padding");

static rq_status pack_all(const void *context, void *packed) {
  const packing *job = context;
  rq_conv_plan plan;
  for (size_t matrix = 0; matrix < job->layer->spec.matrices; matrix++)
    pack_matrix(job->layer, matrix, job->unpacked, &plan,
                (char *)packed + matrix * packed_stride(job->layer));
  return RQ_OK;
}

/* The bytes behind the float weights of a weight-only layer, if the kernels can take them. */
static void offer_codes(const rq_layer_spec *spec, rq_conv *conv) {
  const rq_tensor *codes = spec->weights->dequantized_from;
  if (!codes || spec->to_float || !rq_dtype_in(codes->dtype, RQ_I2 | RQ_I4 | RQ_I8)) return;
  const rq_quantization *quantization = &codes->spec->quantization;
  const bool is_by_channel = quantization->axis == 0 && quantization->count == conv->out_channels;
  if (quantization->block_size || (quantization->count > 1 && !is_by_channel) || rq_has_zero_points(codes))
    return;
  conv->weight_codes = codes->data;
  conv->weight_quantization = quantization;
}

/* An engine may tailor its plan to the values that it is shown, so it sees them only if they are the only
 * ones. */
static rq_status plan_and_pack(rq_node *node, rq_region *memory, rq_layer *layer) {
  const rq_layer_spec *spec = &layer->spec;
  const bool constant = has_constant_weights(spec);
  rq_conv conv = kernel_problem(layer);
  RQ_TRY(describe_channels(spec, memory, &conv));
  const packing job = {layer, rq_region_alloc(memory, unpacked_bytes(spec), 1)};
  if (!job.unpacked) return RQ_NO_MEMORY;
  if (constant && spec->matrices == 1) {
    point_at_values(spec, 0, job.unpacked, &conv);
    offer_codes(spec, &conv);
  }
  rq_plan_conv(&conv, node->host->cpu, spec->serial ? 1 : rq_pool_threads(node->host->pool), &layer->plan);
  if (!constant) return RQ_OK;

  const packed_key key = {layer->plan.layout, spec->slot, (uint32_t)conv.groups, conv.requant.rounding};
  const void *packed;
  RQ_TRY(rq_shared_buffer(node, (rq_shared_key){&key, sizeof key},
                          rq_size_product(spec->matrices, packed_stride(layer)), pack_all, &job, &packed));
  layer->packed = packed;
  return RQ_OK;
}

static float nearest_bfloat16(float x) {
  int exponent;
  const float fraction = frexpf(x, &exponent);
  return ldexpf(rintf(fraction * 256), exponent - 8);
}

/* XNNPACK keeps the scales of blocks in bfloat16. */
static float weight_scale(const rq_layer_spec *spec, size_t entry) {
  const rq_quantization *quantization = &spec->weights->spec->quantization;
  const bool shortened = quantization->block_size && spec->dynamic == RQ_DYNAMIC_ASYMMETRIC_EVEN;
  return shortened ? nearest_bfloat16(quantization->scales[entry]) : quantization->scales[entry];
}

static rq_blockwise blockwise_problem(const rq_layer_spec *spec) {
  const rq_conv *conv = &spec->conv;
  return (rq_blockwise){conv->batch,
                        conv->in_channels,
                        conv->out_channels,
                        (size_t)spec->weights->spec->quantization.block_size,
                        {conv->float_min, conv->float_max}};
}

/* Other weights in blocks are dequantized for a float product. Those without blocks gain only in a product of
 * one or two rows, which is bound by memory. */
static bool suits_blockwise_kernels(const rq_layer_spec *spec) {
  const rq_blockwise product = blockwise_problem(spec);
  if (!spec->dynamic || spec->weights->dtype != RQ_INT4 || !has_constant_weights(spec)) return false;
  if (product.block) return product.block % RQ_CHUNK_DEPTH == 0;
  return spec->matrices == 1 && rq_is_matrix(&spec->conv) && product.rows <= 2 &&
         product.depth % RQ_CHUNK_DEPTH == 0 && product.depth <= RQ_MAX_EXACT_DEPTH;
}

static rq_status pack_blocks(const void *context, void *packed) {
  const rq_layer_spec *spec = context;
  const rq_blockwise product = blockwise_problem(spec);
  const size_t given = spec->weights->spec->quantization.count, count = product.block ? given : product.units;
  float *scales = rq_alloc(NULL, count, sizeof *scales);
  if (!scales) return RQ_NO_MEMORY;
  for (size_t i = 0; i < count; i++) scales[i] = weight_scale(spec, given > 1 ? i : 0);
  rq_pack_blockwise(&product, spec->weights->data, scales, spec->bias ? spec->bias->data : NULL, packed);
  rq_free(scales);
  return RQ_OK;
}

static rq_status plan_blockwise(const rq_node *node, rq_layer *layer) {
  const rq_blockwise product = blockwise_problem(&layer->spec);
  const void *packed;
  RQ_TRY(rq_shared_buffer(node, (rq_shared_key){&layer->spec.slot, sizeof layer->spec.slot},
                          rq_blockwise_bytes(&product), pack_blocks, &layer->spec, &packed));
  layer->packed = packed;
  layer->plan.kernel = layer->blockwise->name;
  layer->code_type = layer->blockwise->code_type;
  layer->spec.to_float = NULL;
  return RQ_OK;
}

static size_t take_scratch(rq_layer *layer, size_t bytes) {
  const size_t offset = layer->scratch_bytes;
  layer->scratch_bytes = rq_size_sum(offset, rq_size_aligned(bytes));
  return offset;
}

static void divide_scratch(rq_layer *layer) {
  const rq_layer_spec *spec = &layer->spec;
  take_scratch(layer, layer->plan.scratch_bytes);
  if (!layer->packed) {
    layer->packed_at = take_scratch(layer, layer->plan.packed_bytes);
    layer->unpacked_at = take_scratch(layer, unpacked_bytes(spec));
  }
  if (spec->dynamic) {
    const rq_conv of_codes = rq_conv_of_codes(layer);
    const size_t count = spec->conv.batch * rq_item_count(&of_codes);
    layer->codes_at = take_scratch(layer, count * rq_dtype_size(layer->code_type));
    layer->parameters_at = take_scratch(layer, spec->conv.batch * sizeof(rq_dynamic_parameters));
    if (spec->to_float) layer->floats_at = take_scratch(layer, count * sizeof(float));
  }
}

rq_status rq_plan_layer(rq_node *node, const rq_layer_spec *spec, rq_layer *layer) {
  *layer = (rq_layer){.spec = *spec, .hybrid = rq_choose_hybrid_kernels(node->host->cpu)};
  if (suits_blockwise_kernels(spec)) layer->blockwise = rq_choose_blockwise(node->host->cpu);
  if (layer->blockwise) {
    RQ_TRY(plan_blockwise(node, layer));
    divide_scratch(layer);
    return RQ_OK;
  }
  if (spec->dynamic)
    layer->code_type = rq_choose_code_type(spec, node->host->cpu, has_constant_weights(spec));
  /* The per-channel arrays are dropped once packed. A late node keeps them,
   * so that its runs do not allocate. */
  rq_region temporary = {.budget = node->memory.budget};
  const bool keep = node->late || !has_constant_weights(spec);
  const rq_status status = plan_and_pack(node, keep ? &node->memory : &temporary, layer);
  rq_region_free(&temporary);
  RQ_TRY(status);
  divide_scratch(layer);
  return is_hybrid(spec) ? rq_plan_scaling(node, layer) : RQ_OK;
}

static void compute_tail(const rq_layer *layer, const void *input, void *output) {
  const rq_layer_spec *spec = &layer->spec;
  const rq_tensor *weights = spec->weights, *bias = spec->bias;
  const rq_multiplier multiplier =
      rq_make_multiplier(rq_scale_ratio(spec->input_scale, weights->scale, spec->output_scale, spec->recipe));
  rq_conv conv = kernel_problem(layer);
  conv.weights = weights->data;
  conv.requant.multipliers = &multiplier;
  conv.requant.rounding = RQ_ROUND_TWICE;
  const size_t count = conv.batch * conv.rows.out * conv.cols.out * conv.out_channels;
  for (size_t at = count - spec->tail_outputs; at < count; at++)
    rq_compute_conv_output(&conv, input, at,
                           bias ? rq_load_int(bias->dtype, bias->data, at % conv.out_channels) : 0,
                           weights->zero_point, output);
}

void rq_run_layer(const rq_layer *layer, size_t matrix, const void *input, void *output, void *scratch,
                  rq_pool *pool) {
  char *const room = scratch;
  if (layer->blockwise) {
    const rq_blockwise product = blockwise_problem(&layer->spec);
    const void *codes = rq_quantize_items(layer, input, room, pool);
    rq_multiply_blockwise(&product, layer->blockwise, layer->packed, codes,
                          (const void *)(room + layer->parameters_at), output, pool);
    return;
  }
  rq_conv_buffers buffers = {.input = input, .output = output, .scratch = scratch, .pool = pool};
  const rq_conv_plan *plan = &layer->plan;
  rq_conv_plan repacked;
  if (layer->packed) {
    buffers.packed = layer->packed + matrix * packed_stride(layer);
  } else {
    pack_matrix(layer, matrix, room + layer->unpacked_at, &repacked, room + layer->packed_at);
    buffers.packed = room + layer->packed_at;
    plan = &repacked;
  }
  if (layer->spec.dynamic) buffers.input = rq_quantize_items(layer, input, room, pool);
  plan->run(plan, &buffers);
  if (layer->spec.tail_outputs) compute_tail(layer, input, output);
  if (is_hybrid(&layer->spec)) rq_scale_items(layer, output, room, pool);
}

void rq_dequantize_weights(const rq_layer_spec *spec, size_t matrix, float *values) {
  const rq_tensor *weights = spec->weights;
  const rq_quantization *quantization = &weights->spec->quantization;
  const size_t count = rq_conv_weight_count(&spec->conv);
  const size_t run =
      quantization->block_size ? (size_t)quantization->block_size : count / quantization->count;
  const int8_t *codes = (const int8_t *)weights->data + matrix * count;
  for (size_t entry = 0; entry < quantization->count; entry++) {
    const float scale = weight_scale(spec, entry);
    for (size_t i = entry * run; i < (entry + 1) * run; i++) values[i] = codes[i] * scale;
  }
}
