/* Bias addition and requantization of int32 accumulators, whose range spans 2^32 steps. They follow
 * biasadd_32p32to32_execute in nnlib's ops/src/op_biasadd.c and nn_requantize_i32_to_qu8_hvx in
 * src/quantize.c. */
#include "hexagon/executor/operators.h"

static rq_status prepare_bias_add(rq_nn_node *node) {
  const rq_nn_shape shape = node->inputs[BIAS_ADD_SUMS]->shape, bias = node->inputs[BIAS_ADD_BIAS]->shape;
  if (rq_nn_span(bias, BATCH, DEPTH) != 1 || bias.dims[DEPTH] != shape.dims[DEPTH])
    return rq_nn_fail(node, "the bias is not a row of %d values", shape.dims[DEPTH]);
  rq_nn_set_range(node, rq_nn_range_at(node, BIAS_ADD_SUMS_RANGE));
  return rq_nn_define(node, 0, shape, sizeof(int32_t));
}

static rq_status run_bias_add(const rq_nn_node *node) {
  const int32_t *in = node->inputs[BIAS_ADD_SUMS]->data, *bias = node->inputs[BIAS_ADD_BIAS]->data;
  int32_t *out = node->outputs[0].data;
  const size_t count = rq_nn_count(node->inputs[BIAS_ADD_SUMS]->shape),
               depth = node->inputs[BIAS_ADD_SUMS]->shape.dims[DEPTH];
  const float ratio = rq_nn_wide_step(rq_nn_range_at(node, BIAS_ADD_BIAS_RANGE)) /
                      rq_nn_wide_step(rq_nn_range_at(node, BIAS_ADD_SUMS_RANGE));
  for (size_t c = 0; c < depth; c++) {
    const int64_t offset = rq_clamp(rq_nn_round_even((float)bias[c] * ratio), INT32_MIN, INT32_MAX);
    for (size_t i = c; i < count; i += depth) out[i] = rq_wrap32(in[i] + offset);
  }
  return RQ_OK;
}

typedef struct {
  float gain, offset; /* used where the gain is 1 or more */
  rq_hvx_gain fixed;
} requantize_plan;

static rq_status prepare_requantize(rq_nn_node *node) {
  rq_nn_range in, out;
  RQ_TRY(rq_nn_read_range(node, REQUANTIZE_SUMS_RANGE, &in));
  RQ_TRY(rq_nn_read_range(node, REQUANTIZE_OUT_RANGE, &out));
  out = rq_nn_widen_for_zero(out);
  requantize_plan *plan = rq_nn_new_plan(node, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  plan->gain = rq_nn_wide_step(in) * rq_nn_codes_per_unit(out);
  plan->offset = 0.5f - out.min * rq_nn_codes_per_unit(out);
  plan->fixed.mantissa = rq_nn_round(plan->gain * 0x1p31f);
  /* The kernel for a vector's worth of values or more adds the zero point first, in the input's units. */
  if (rq_nn_count(node->inputs[REQUANTIZE_SUMS]->shape) >= RQ_HVX_BYTES && plan->fixed.mantissa >= 1024)
    plan->fixed.before = rq_nn_round(-out.min / rq_nn_wide_step(in));
  else
    plan->fixed.after = rq_nn_saturate(rq_nn_truncate(plan->offset));
  return rq_nn_define_codes(node, node->inputs[REQUANTIZE_SUMS]->shape, out);
}

static rq_status run_requantize(const rq_nn_node *node) {
  const requantize_plan *plan = node->plan;
  const int32_t *in = node->inputs[REQUANTIZE_SUMS]->data;
  uint8_t *out = node->outputs[0].data;
  const size_t count = node->outputs[0].bytes;
  if (plan->gain < 1)
    node->context->kernels.requantize(count, in, &plan->fixed, out);
  else
    for (size_t i = 0; i < count; i++)
      out[i] = rq_nn_saturate(rq_nn_truncate((float)in[i] * plan->gain + plan->offset));
  return RQ_OK;
}

const rq_nn_operator rq_nn_bias_add = {prepare_bias_add, run_bias_add,
                                       .inputs = {[BIAS_ADD_SUMS] = WIDE_CODES,
                                                  [BIAS_ADD_BIAS] = WIDE_CODES,
                                                  [BIAS_ADD_SUMS_RANGE] = RANGE,
                                                  [BIAS_ADD_BIAS_RANGE] = RANGE}};
const rq_nn_operator rq_nn_requantize_32 = {
    prepare_requantize, run_requantize,
    .inputs = {
        [REQUANTIZE_SUMS] = WIDE_CODES, [REQUANTIZE_SUMS_RANGE] = RANGE, [REQUANTIZE_OUT_RANGE] = RANGE}};
