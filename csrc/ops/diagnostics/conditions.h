/* What the conditions of several diagnostics are written with. */
#ifndef RQ_OPS_DIAGNOSTICS_CONDITIONS_H
#define RQ_OPS_DIAGNOSTICS_CONDITIONS_H

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ops/diagnostics/table.h"
#include "ops/linear/linear.h"
#include "ops/options.h"

enum { RQ_BYTES = RQ_I8 | RQ_U8 };

#define RQ_LAYERS "BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV"
#define RQ_WIDEN_OUTPUT "Widen the output's range: it is tiny compared with the inputs'."

static inline const rq_tensor *rq_culprit_if(bool holds, const rq_tensor *tensor) {
  return holds ? tensor : NULL;
}

static inline bool rq_op_is(const rq_node *node, const char *name) {
  return strcmp(node->op->name, name) == 0;
}

/* Whether `name` is among `ops`, which spaces separate. */
static inline bool rq_lists_op(const char *ops, const char *name) {
  const size_t length = strlen(name);
  for (const char *at = ops; (at = strstr(at, name)); at += length)
    if ((at == ops || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
  return false;
}

/* Whether `tensor` has one of `types`, one legal scale and a legal zero point. Others are errors of the
 * model, whatever the target. */
static inline bool rq_holds_codes(const rq_tensor *tensor, rq_dtypes types) {
  return rq_dtype_in(tensor->dtype, types) && tensor->spec->quantization.count == 1 &&
         isnormal(tensor->scale) && tensor->scale > 0 && tensor->zero_point >= rq_dtype_min(tensor->dtype) &&
         tensor->zero_point <= rq_dtype_max(tensor->dtype);
}

/* The same of the first input and the output. */
static inline bool rq_maps_codes(const rq_node *node, rq_dtypes types) {
  return rq_holds_codes(rq_input(node, 0), types) && rq_holds_codes(rq_output(node, 0), RQ_CODES);
}

/* And of the second input. */
static inline bool rq_combines_codes(const rq_node *node, rq_dtypes types) {
  return rq_maps_codes(node, types) && rq_holds_codes(rq_input(node, 1), types);
}

/* The greatest distance of a code from the zero point: of those that it holds, or else of its type. */
static inline int64_t rq_peak_of(const rq_tensor *tensor) {
  const int64_t zero_point = tensor->zero_point;
  if (!rq_is_known(tensor))
    return rq_max(rq_dtype_max(tensor->dtype) - zero_point, zero_point - rq_dtype_min(tensor->dtype));
  int64_t peak = 0;
  for (size_t i = 0; i < tensor->count; i++)
    peak = rq_max(peak, llabs(rq_load_int(tensor->dtype, tensor->data, i) - zero_point));
  return peak;
}

/* Whether XNNPACK takes an ADD, SUB or MUL of bytes at these scales. */
static inline bool rq_delegates_arithmetic(const rq_node *node) {
  const float a = rq_input(node, 0)->scale, b = rq_input(node, 1)->scale, output = rq_output(node, 0)->scale;
  if (rq_op_is(node, "MUL")) return rq_delegates_product(a * b / output);
  return rq_delegates_summand(a / output) && rq_delegates_summand(b / output);
}

/* Of one of RQ_LAYERS. */
static inline rq_operands rq_operands_of(const rq_node *node) {
  rq_operands layer = {.input = rq_input(node, (size_t)node->op->typed_input), .weights = rq_input(node, 1)};
  rq_find_linear_op(node->op->name, &layer.op);
  layer.bias = rq_input(node, layer.op == RQ_LINEAR_TRANSPOSED ? 3 : 2);
  if (layer.op == RQ_LINEAR_DEPTHWISE) layer.channel_axis = 3;
  if (layer.op == RQ_LINEAR_MATMUL)
    layer.channel_axis = layer.weights->shape.rank - (rq_option_flag(node, "adj_y") ? 2 : 1);
  return layer;
}

/* Whether some code of the first input, copied to the output, would be read half a step or more amiss. */
static inline bool rq_changes_quantization(const rq_node *node) {
  const rq_tensor *x = rq_input(node, 0), *y = rq_output(node, 0);
  const double gain = (double)x->scale / y->scale;
  const int32_t least = rq_dtype_min(x->dtype), greatest = rq_dtype_max(x->dtype);
  return fabs((least - x->zero_point) * gain - (least - y->zero_point)) >= 0.5 ||
         fabs((greatest - x->zero_point) * gain - (greatest - y->zero_point)) >= 0.5;
}

/* Whether `x`, which may be NULL, and `y` are codes of one type whose zero points differ, or whose scales
 * differ by more than `tolerance`. */
static inline bool rq_quantized_apart(const rq_tensor *x, const rq_tensor *y, float tolerance) {
  return x && x->dtype == y->dtype && rq_dtype_in(y->dtype, RQ_CODES) &&
         (fabsf(x->scale - y->scale) > tolerance || x->zero_point != y->zero_point);
}

static inline bool rq_has_fused_activation(const rq_node *node) {
  return strcmp(rq_option_text(node, "fused_activation_function", "NONE"), "NONE") != 0;
}

static inline const rq_tensor *rq_activated_output(const rq_node *node) {
  return rq_culprit_if(rq_has_fused_activation(node), rq_output(node, 0));
}

static inline const rq_tensor *rq_int8_svdf_state(const rq_node *node) {
  const rq_tensor *state = rq_input(node, 4);
  return rq_culprit_if(state && state->dtype == RQ_INT8, state);
}

#endif
