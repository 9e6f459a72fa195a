/* PRELU: multiplies negative inputs by a slope. In circle files the slopes may be quantized per channel.
 *
 * [LiteRT activations.cc PreluPrepare]
 * [TFLM prelu_common.cc CalculatePreluParams] */
#include "ops/binary/binary.h"
#include "ops/expect.h"

enum { INPUT, SLOPES };

static rq_multiplier multiplier_for(const rq_node *node, float slope_scale, rq_recipe recipe) {
  return rq_make_multiplier(
      rq_scale_ratio(rq_input(node, INPUT)->scale, slope_scale, rq_output(node, 0)->scale, recipe));
}

/* The third operand points each element to its channel's description. */
static void apply_per_channel(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary *channels = *(const void *const *)params;
  const uint32_t *channel = in[2];
  for (size_t i = 0; i < count; i++) {
    const int32_t x = (int32_t)rq_load_int(channels->a.dtype, in[INPUT], i);
    const int32_t slope = (int32_t)rq_load_int(channels->b.dtype, in[SLOPES], i);
    rq_store_int(channels->output_type, out, i, rq_binary_code_at(&channels[channel[i]], x, slope));
  }
}

/* Only luci has this form, so its recipe serves every target. */
static rq_status plan_per_channel(rq_node *node, const rq_binary *binary) {
  const rq_tensor *input = rq_input(node, INPUT), *slopes = rq_input(node, SLOPES);
  const rq_quantization *quantization = &slopes->spec->quantization;
  RQ_TRY(rq_expect_quantized_along(node, slopes, quantization->axis));
  rq_binary *channels = rq_plan_memory(node, quantization->count, sizeof *channels);
  uint32_t *numbers = rq_plan_memory(node, quantization->count, sizeof *numbers);
  if (!channels || !numbers) return RQ_NO_MEMORY;
  for (uint32_t c = 0; c < quantization->count; c++) {
    numbers[c] = c;
    channels[c] = *binary;
    channels[c].b.zero_point = quantization->zero_points[c];
    channels[c].negative_multiplier =
        multiplier_for(node, quantization->scales[c], RQ_RECIPE_FLOAT32_PRODUCT);
  }
  const rq_shape shape = rq_channel_shape(&slopes->shape, quantization->axis);
  rq_add_tensor_operand(node, input, &input->shape);
  rq_add_tensor_operand(node, slopes, &slopes->shape);
  rq_add_fixed_operand(node, numbers, &shape, sizeof *numbers);
  const void *params = channels;
  return rq_set_span_function(node, apply_per_channel, &params, sizeof params);
}

rq_status rq_prelu_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT), *slopes = rq_input(node, SLOPES);
  RQ_TRY(rq_expect_dtype(node, slopes, input->dtype == RQ_INT16 ? RQ_I8 | RQ_I16 : 1U << input->dtype));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  rq_binary binary;
  RQ_TRY(rq_start_binary(node, &binary));
  if (input->dtype == RQ_FLOAT32) return rq_finish_binary(node, &binary);

  RQ_TRY(rq_quantize_operand(node, input, &binary.a));
  RQ_TRY(rq_quantize_result(node, &binary));
  const rq_binary_rules *rules = &node->target->binary;
  binary.multiplier = multiplier_for(node, 1, rules->prelu_recipe);
  if (slopes->spec->quantization.count > 1) return plan_per_channel(node, &binary);
  RQ_TRY(rq_quantize_operand(node, slopes, &binary.b));
  binary.negative_multiplier = multiplier_for(node, slopes->scale, rules->prelu_recipe);
  return rq_finish_binary(node, &binary);
}
