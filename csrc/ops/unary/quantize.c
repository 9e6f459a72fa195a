/* QUANTIZE and DEQUANTIZE. Where the codes have several scales, those and the zero points are two more
 * operands, broadcast like any other.
 *
 * [LiteRT internal/reference/quantize.h AffineQuantize]
 * [LiteRT internal/reference/requantize.h Requantize] */
#include <math.h>

#include "kernels/convert.h"
#include "kernels/loops.h"
#include "ops/diagnostics/diagnose.h"
#include "ops/expect.h"
#include "ops/unary/unary.h"

enum { VALUES, SCALES, ZERO_POINTS };
enum { FLOAT_LANES = 8, BYTE_LANES = 16 }; /* of LiteRT's optimized kernels */

static void quantize_each(const void *params, size_t count, const void *const *in, void *out) {
  rq_conversion conversion = *(const rq_conversion *)params;
  const float *values = in[VALUES], *scales = in[SCALES];
  const int32_t *zero_points = in[ZERO_POINTS];
  for (size_t i = 0; i < count; i++) {
    conversion.scale = scales[i];
    conversion.zero_point = zero_points[i];
    rq_store_int(conversion.dtype, out, i, rq_quantize_at(&conversion, values[i]));
  }
}

static void dequantize_each(const void *params, size_t count, const void *const *in, void *out) {
  const rq_dtype dtype = ((const rq_conversion *)params)->dtype;
  const float *scales = in[SCALES];
  const int32_t *zero_points = in[ZERO_POINTS];
  float *values = out;
  for (size_t i = 0; i < count; i++)
    values[i] = (float)(scales[i] * ((double)rq_load_int(dtype, in[VALUES], i) - zero_points[i]));
}

/* Walks the tensor as rows of one block each. */
static rq_status start_blocks(rq_node *node, const rq_tensor *codes, rq_shape *entries) {
  const rq_quantization *quantization = &codes->spec->quantization;
  const int32_t block = quantization->block_size;
  if (block < 0 || rq_extent_from_end(&codes->shape, 0) % block ||
      codes->count / block != quantization->count)
    return rq_invalid(node, codes, "it does not divide into %zu blocks of %d values", quantization->count,
                      block);
  const rq_shape rows = {2, {(int32_t)quantization->count, block}};
  *entries = rq_channel_shape(&rows, 0);
  RQ_TRY(rq_start_reshaped_elementwise(node, &codes->shape, &rows));
  rq_add_tensor_operand(node, codes, &rows);
  return RQ_OK;
}

static rq_status start_channels(rq_node *node, const rq_tensor *codes, rq_shape *entries) {
  const rq_tensor *input = rq_input(node, 0);
  const int axis = codes->spec->quantization.axis;
  *entries = rq_channel_shape(&input->shape, axis);
  RQ_TRY(rq_start_elementwise(node, &input->shape));
  rq_add_tensor_operand(node, input, &input->shape);
  if (codes != input) return rq_expect_quantized_along(node, codes, axis);
  if (axis < 0 || axis >= input->shape.rank || rq_shape_count(entries) != codes->spec->quantization.count)
    return rq_invalid(node, codes, "its %zu scales do not match axis %d", codes->spec->quantization.count,
                      axis);
  return RQ_OK;
}

static rq_status plan_several_scales(rq_node *node, const rq_tensor *codes, rq_span_fn *apply) {
  const rq_quantization *quantization = &codes->spec->quantization;
  const bool in_blocks = quantization->block_size && codes == rq_input(node, 0);
  rq_shape entries;
  RQ_TRY((in_blocks ? start_blocks : start_channels)(node, codes, &entries));
  rq_add_fixed_operand(node, quantization->scales, &entries, sizeof *quantization->scales);
  rq_add_fixed_operand(node, quantization->zero_points, &entries, sizeof *quantization->zero_points);
  return rq_set_span_function(node, apply, &(rq_conversion){.dtype = codes->dtype}, sizeof(rq_conversion));
}

static rq_status plan_one_scale(rq_node *node, const rq_conversion *conversion, bool quantizes) {
  const rq_tensor *input = rq_input(node, 0);
  const bool zero_point_fits =
      conversion->zero_point == rq_clamp(conversion->zero_point, INT16_MIN, INT16_MAX);
  const rq_loops *loops = rq_choose_loops(zero_point_fits ? node->host->cpu : 0);
  RQ_TRY(rq_start_elementwise(node, &input->shape));
  rq_add_tensor_operand(node, input, &input->shape);
  node->kernel = loops->name;
  return rq_set_span_function(node, quantizes ? loops->quantize : loops->dequantize, conversion,
                              sizeof *conversion);
}

/* Any scale will do: converters give a channel of zero weights the scale 0. */
rq_status rq_dequantize_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  const size_t scale_count = input->spec->quantization.count;
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_F32));
  rq_output(node, 0)->dequantized_from = input;
  if (input->dtype != RQ_FLOAT16) {
    if (scale_count > 1) return plan_several_scales(node, input, dequantize_each);
    if (scale_count == 0) return rq_expect_quantized(node, input);
  }
  return plan_one_scale(node, &(rq_conversion){input->dtype, input->scale, input->zero_point}, false);
}

static bool is_delegated(const rq_node *node) {
  return node->target->undelegated && rq_output(node, 0)->dtype != RQ_INT16;
}

bool rq_can_overflow_floats(const rq_node *node) {
  return rq_input(node, 0)->dtype == RQ_FLOAT32 && !is_delegated(node);
}

bool rq_has_huge_floats(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  return !rq_all_below(input->count, input->data, 0x1p31F * rq_output(node, 0)->scale);
}

static rq_status note_huge_floats(const rq_node *node) {
  return rq_has_huge_floats(node) ? rq_warn_of(node, "huge-floats") : RQ_OK;
}

/* Unlike the reference, it divides in float64. */
static void quantize_tail(const void *params, size_t count, const void *const *in, void *out) {
  const rq_conversion *conversion = params;
  const rq_dtype dtype = conversion->dtype;
  const float *values = in[VALUES];
  for (size_t i = 0; i < count; i++) {
    const int64_t steps = rq_saturate32(round(values[i] / (double)conversion->scale));
    rq_store_int(dtype, out, i,
                 rq_clamp(steps + conversion->zero_point, rq_dtype_min(dtype), rq_dtype_max(dtype)));
  }
}

static rq_status plan_from_floats(rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  if (output->spec->quantization.count > 1) return plan_several_scales(node, output, quantize_each);
  RQ_TRY(rq_expect_quantized(node, output));
  const bool by_reciprocal =
      rq_unary_rules_for(node)->quantizes_in_vectors && rq_dtype_in(output->dtype, RQ_CODES);
  const rq_conversion conversion = {output->dtype, output->scale, output->zero_point, by_reciprocal};
  RQ_TRY(plan_one_scale(node, &conversion, true));
  if (rq_can_overflow_floats(node) && rq_evidence_of(node->target, "huge-floats"))
    rq_set_data_check(node, note_huge_floats);
  if (rq_unary_rules_for(node)->quantizes_in_float64) {
    node->kernel = "generic";
    return rq_set_span_function(node, quantize_tail, &conversion, sizeof conversion);
  }
  if (!by_reciprocal || is_delegated(node)) return RQ_OK;
  return rq_set_tail_function(node, output->count, FLOAT_LANES, quantize_tail, &conversion,
                              sizeof conversion);
}

rq_status rq_quantize_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  RQ_TRY(rq_expect_dtype(node, output, RQ_CODES | RQ_I32 | (input->dtype == RQ_FLOAT32 ? RQ_I4 : 0)));
  if (input->dtype == RQ_FLOAT32) return plan_from_floats(node);

  RQ_TRY(rq_expect_quantized(node, input));
  RQ_TRY(rq_expect_quantized(node, output));
  RQ_TRY(rq_start_elementwise(node, &input->shape));
  const rq_code_range range = {rq_dtype_min(output->dtype), rq_dtype_max(output->dtype)};
  const rq_unary_rules *rules = rq_unary_rules_for(node);
  rq_multiplier multiplier =
      rq_make_multiplier(rq_scale_ratio(input->scale, 1, output->scale, rules->requantize_recipe));
  const bool of_bytes = rq_dtype_size(input->dtype) == 1 && rq_dtype_size(output->dtype) == 1;
  if (of_bytes && rules->multiplies_in_256ths && input->dtype == output->dtype &&
      rq_coarse_multiplier(input->scale / output->scale, &multiplier))
    return rq_plan_rescaling(node, multiplier, RQ_ROUND_ONCE, output->zero_point, range);
  if (!of_bytes || !rules->quantizes_in_vectors)
    return rq_plan_rescaling(node, multiplier, node->target->rounding, output->zero_point, range);
  RQ_TRY(rq_plan_rescaling(node, multiplier, RQ_ROUND_TWICE_UP, output->zero_point, range));
  const rq_binary tail = rq_describe_rescaling(node, multiplier, RQ_ROUND_TWICE, output->zero_point, range);
  return rq_set_tail_function(node, input->count, BYTE_LANES, rq_binary_ref, &tail, sizeof tail);
}
