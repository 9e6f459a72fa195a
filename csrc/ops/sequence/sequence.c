/* What recurrent operators have in common: matrix products, state tensors and activations. */
#include "ops/sequence/sequence.h"

#include <math.h>
#include <string.h>

#include "ops/expect.h"
#include "ops/options.h"

/* Converters give a scale of 0 to weights that are all 0. Zero points are never read. */
static rq_status expect_scales(const rq_node *node, const rq_tensor *weights, size_t rows) {
  const rq_quantization *quantization = &weights->spec->quantization;
  if (!quantization->count) return rq_expect_quantized(node, weights);
  if (quantization->block_size ||
      (quantization->count > 1 && (quantization->count != rows || quantization->axis)))
    return rq_unsupported(node, weights, "it needs one scale%s", rows > 1 ? ", or one for each row" : "");
  for (size_t i = 0; i < quantization->count; i++)
    if (!isfinite(quantization->scales[i]) || quantization->scales[i] < 0)
      return rq_invalid(node, weights, "a scale is %g; it must be finite and not negative",
                        quantization->scales[i]);
  return RQ_OK;
}

static rq_status expect_operands(const rq_node *node, const rq_product *product) {
  const rq_tensor *weights = product->weights;
  const bool real = product->input_type == RQ_FLOAT32;
  RQ_TRY(rq_expect_dtype(node, weights, real ? RQ_F32 | RQ_I8 | RQ_U8 : RQ_I8));
  RQ_TRY(rq_expect_shape(node, weights, &(rq_shape){2, {(int32_t)product->units, (int32_t)product->depth}}));
  if (!weights->count) return rq_unsupported(node, weights, "the weights are empty");
  if (weights->dtype != RQ_FLOAT32) RQ_TRY(expect_scales(node, weights, product->units));
  if (!product->bias) return RQ_OK;
  const rq_dtypes integers = product->requant.rounding == RQ_ROUND_WIDE ? RQ_I32 | RQ_I64 : RQ_I32;
  RQ_TRY(rq_expect_dtype(node, product->bias, real ? RQ_F32 : integers));
  return rq_expect_count(node, product->bias, product->units);
}

rq_status rq_plan_product(rq_claims *claims, const rq_product *product, const rq_layer **layer) {
  rq_node *node = claims->node;
  RQ_TRY(expect_operands(node, product));
  rq_layer_spec spec = {.conv = rq_matrix_product(product->rows, product->depth, product->units),
                        .weights = product->weights,
                        .bias = product->bias,
                        .matrices = 1,
                        .slot = ++claims->layers};
  spec.conv.input_type = product->input_type;
  if (product->input_type == RQ_FLOAT32) {
    spec.conv.output_type = RQ_FLOAT32;
    spec.conv.float_max = product->clip > 0 ? product->clip : INFINITY;
    spec.conv.float_min = -spec.conv.float_max;
    if (product->weights->dtype != RQ_FLOAT32)
      spec.dynamic =
          rq_option_flag(node, "asymmetric_quantize_inputs") ? RQ_DYNAMIC_ASYMMETRIC : RQ_DYNAMIC_SYMMETRIC;
  } else {
    if (isinf(rq_scale_ratio(product->input_scale, product->weights->scale, product->output_scale,
                             product->recipe)))
      return rq_invalid(node, product->weights, "its scale gives an infinite multiplier");
    spec.input_scale = product->input_scale;
    spec.output_scale = product->output_scale;
    spec.recipe = product->recipe;
    spec.conv.input_zero_point = product->input_zero_point;
    spec.conv.output_type = product->output_type;
    spec.conv.requant = product->requant;
    spec.conv.wide_accumulator = product->requant.rounding == RQ_ROUND_WIDE;
  }
  *layer = NULL;
  if (!product->rows) return RQ_OK;
  if (rq_size_product(product->rows, product->units) > INT32_MAX)
    return rq_unsupported(node, product->weights, "its product with %zu rows is too large", product->rows);
  rq_layer *planned = rq_plan_memory(node, 1, sizeof *planned);
  if (!planned) return RQ_NO_MEMORY;
  RQ_TRY(rq_plan_layer(node, &spec, planned));
  claims->layer_bytes = rq_max_size(claims->layer_bytes, planned->scratch_bytes);
  node->kernel = planned->plan.kernel;
  *layer = planned;
  return RQ_OK;
}

rq_status rq_plan_state(rq_claims *claims, const rq_tensor *tensor, size_t batch, size_t width, bool initial,
                        rq_state *state) {
  const rq_node *node = claims->node;
  if (tensor->count != rq_size_product(batch, width))
    return rq_invalid(node, tensor, "a batch of %zu needs %zu values of state for each item", batch, width);
  *state = (rq_state){tensor, RQ_STATE_KEPT};
  const rq_sequence_rules *rules = &node->target->sequence;
  const bool restarts = rules->restarts_integer_lstm && tensor->dtype != RQ_FLOAT32 &&
                        strcmp(node->op->name, "UNIDIRECTIONAL_SEQUENCE_LSTM") == 0;
  if (initial || restarts || rules->forgets_state) {
    state->kind = initial ? RQ_STATE_COPIED : restarts ? RQ_STATE_RESTARTED : RQ_STATE_ZEROED;
    state->at = rq_claim_buffer(claims, rq_bytes(tensor), 1);
  } else if (tensor->origin != RQ_VARIABLE && tensor->count) {
    return rq_invalid(node, tensor, "it holds state, so it must be a variable");
  }
  return RQ_OK;
}

void *rq_open_state(const rq_node *node, const rq_state *state) {
  if (state->kind == RQ_STATE_KEPT) return state->tensor->data;
  char *room = (char *)rq_scratch(node) + state->at;
  const size_t bytes = rq_bytes(state->tensor);
  if (state->kind == RQ_STATE_COPIED) return memcpy(room, state->tensor->data, bytes);
  const bool has_zero_point = state->kind == RQ_STATE_RESTARTED && state->tensor->dtype == RQ_INT8;
  return memset(room, has_zero_point ? state->tensor->zero_point : 0, bytes);
}

rq_status rq_read_activation(const rq_node *node, rq_math *activation) {
  static const char *const names[] = {"NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH", NULL};
  int chosen;
  RQ_TRY(rq_option_choice(node, "fused_activation_function", names, &chosen));
  rq_bounds bounds;
  *activation = rq_find_activation(names[chosen], &bounds) ? (rq_math){RQ_MATH_CLAMP, bounds.min, bounds.max}
                                                           : (rq_math){RQ_MATH_TANH};
  return RQ_OK;
}

rq_status rq_expect_real_weights(const rq_node *node, const rq_tensor *weights, size_t count) {
  RQ_TRY(rq_expect_dtype(node, weights, RQ_F32 | RQ_I8 | RQ_U8));
  RQ_TRY(rq_expect_count(node, weights, count));
  return weights->dtype == RQ_FLOAT32 ? RQ_OK : expect_scales(node, weights, 1);
}
