/* Bugs of a runtime whose result outgrows its integers before the clamp, where requant saturates. Overflows
 * that every build of a runtime wraps alike are not here: quant/rescale.h reproduces those. */
#include "ops/diagnostics/conditions.h"
#include "ops/unary/unary.h"

/* With room for the zero point, which is added before the clamp. */
static const double INT32_STEPS = 0x1p31 - 0x1p16, INT16_STEPS = 0x1p15 - 0x1p8;

static double real_peak(const rq_tensor *codes) { return (double)rq_peak_of(codes) * codes->scale; }

/* Whether a real result of this size lies `steps` or more from the output's zero point. */
static const rq_tensor *output_if_beyond(const rq_node *node, double result, double steps) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(result >= steps * output->scale, output);
}

/* The sum of the magnitudes of one row of weights, or a bound on it if `roughly`. */
static double row_norm(const rq_tensor *weights, size_t row, bool roughly) {
  const size_t depth = (size_t)weights->shape.dims[1];
  if (roughly || !rq_is_known(weights)) return (double)depth * UINT8_MAX;
  double norm = 0;
  for (size_t i = row * depth; i < (row + 1) * depth; i++)
    norm += fabs((double)rq_load_int(weights->dtype, weights->data, i) - weights->zero_point);
  return norm;
}

static const rq_tensor *huge_row(const rq_node *node, bool is_wide, bool roughly) {
  const rq_tensor *input = rq_input(node, 0), *weights = rq_input(node, 1), *bias = rq_input(node, 2);
  const rq_quantization *quantization = &weights->spec->quantization;
  const size_t rows = (size_t)weights->shape.dims[0];
  if (quantization->count != 1 && quantization->count != rows) return NULL;
  const bool knows_bias =
      bias && rq_is_known(bias) && rq_dtype_in(bias->dtype, RQ_INDICES) && bias->count == rows;
  const double peak = (double)rq_peak_of(input);
  double greatest = 0;
  for (size_t row = 0; row < rows; row++) {
    double sum = peak * row_norm(weights, row, roughly);
    if (knows_bias) sum += fabs((double)rq_load_int(bias->dtype, bias->data, row));
    if (!is_wide) sum = fmin(sum, 0x1p31);
    greatest = fmax(greatest, sum * quantization->scales[quantization->count > 1 ? row : 0]);
  }
  return output_if_beyond(node, greatest * input->scale, INT32_STEPS);
}

/* RQ_ROUND_FLOAT64 converts a real result to int32, and so do XNNPACK's kernels for narrow weights. */
static const rq_tensor *huge_dense_result(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, 1), *bias = rq_input(node, 2);
  if (!rq_maps_codes(node, RQ_CODES) || !rq_dtype_in(weights->dtype, RQ_I2 | RQ_I4 | RQ_BYTES) ||
      weights->shape.rank != 2)
    return NULL;
  const rq_linear_rules *rules = &rq_undelegated(node->target)->linear;
  const rq_rescaling_rules *own = &rules->ops[RQ_LINEAR_FULLY_CONNECTED];
  const bool is_wide = rq_input(node, 0)->dtype == RQ_INT16 &&
                       rq_sums_in_64_bits(own, weights->dtype, bias ? &bias->dtype : NULL,
                                          rq_option_text(node, "quantized_bias_type", ""));
  const rq_operands layer = rq_operands_of(node);
  if (rules->is_optimized && !is_wide &&
      !(rq_dtype_in(weights->dtype, RQ_I2 | RQ_I4) && rq_is_delegated(node, &layer)))
    return NULL;
  return huge_row(node, is_wide, true) ? huge_row(node, is_wide, false) : NULL;
}

/* Each of these functions is greatest at the greatest input. The tables of signed codes saturate. */
static const rq_tensor *huge_curve(const rq_node *node) {
  if (!rq_maps_codes(node, rq_op_is(node, "SQRT") ? RQ_CODES : RQ_U8)) return NULL;
  const rq_tensor *input = rq_input(node, 0);
  const rq_math math = {.kind = rq_op_is(node, "GELU") ? RQ_MATH_GELU : (rq_math_kind)node->op->variant};
  const float greatest = input->scale * (float)(rq_dtype_max(input->dtype) - input->zero_point);
  return output_if_beyond(node, rq_math_at(&math, greatest), INT32_STEPS);
}

static const rq_tensor *huge_probability(const rq_node *node) {
  return rq_maps_codes(node, RQ_BYTES) ? output_if_beyond(node, 1, INT32_STEPS) : NULL;
}

/* A divisor is at least one step. The quotient has two bits of headroom. */
static const rq_tensor *huge_quotient(const rq_node *node) {
  if (!rq_combines_codes(node, RQ_CODES)) return NULL;
  return output_if_beyond(node, real_peak(rq_input(node, 0)) / rq_input(node, 1)->scale, INT32_STEPS / 4);
}

static const rq_tensor *huge_total(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  if (!rq_maps_codes(node, RQ_CODES) || !output->count) return NULL;
  if (rq_op_is(node, "MEAN"))
    return rq_culprit_if(input->dtype != RQ_INT16 && !rq_fits_biased_mean(input->scale / output->scale),
                         output);
  return output_if_beyond(node, real_peak(input) * ((double)input->count / (double)output->count),
                          INT32_STEPS);
}

/* [LiteRT internal/optimized/integer_ops/add.h AddElementwiseInt8]
 * [LiteRT internal/optimized/integer_ops/mul.h MulElementwise] */
static const rq_tensor *narrowed_result(const rq_node *node) {
  if (!rq_combines_codes(node, RQ_BYTES) || (node->target->undelegated && rq_delegates_arithmetic(node)))
    return NULL;
  const double a = real_peak(rq_input(node, 0)), b = real_peak(rq_input(node, 1));
  return output_if_beyond(node, rq_op_is(node, "MUL") ? a * b : a + b, INT16_STEPS);
}

/* Newton's result has 20 fractional bits, which join the multiplier's right shift.
 * [LiteRT elementwise.cc RsqrtEvalQuantizedInt8] */
static const rq_tensor *tiny_rsqrt(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(
      rq_maps_codes(node, node->target->unary.iterates_int16_rsqrt ? RQ_I8 | RQ_I16 : RQ_I8) &&
          sqrtf(rq_input(node, 0)->scale) * output->scale > 0x1p12,
      output);
}

/* A code is multiplied, in 32 bits, into the table's unit of 1/12288.
 * [LiteRT internal/reference/integer_ops/logistic.h Logistic] */
static const rq_tensor *steep_sigmoid(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  return rq_culprit_if(rq_maps_codes(node, RQ_I16) && real_peak(input) * 12288 >= 0x1p31, input);
}

/* [LiteRT kernel_util.cc CalculateActivationRangeQuantized] */
static const rq_tensor *huge_limit(const rq_node *node) {
  rq_bounds bounds;
  if (!rq_find_activation(node->op->name, &bounds) &&
      !rq_find_activation(rq_option_text(node, "fused_activation_function", "NONE"), &bounds))
    return NULL;
  if (!rq_holds_codes(rq_output(node, 0), RQ_CODES) || isinf(bounds.max)) return NULL;
  return output_if_beyond(node, bounds.max, INT32_STEPS);
}

static const char OVERFLOWS[] = "can overflow";
static const char BEYOND_INT32[] = "when its result can lie 2^31 steps from zero";

/* clang-format off */
const rq_diagnostic rq_overflow_diagnostics[] = {
  {"huge-dense-result", RQ_BUG, "FULLY_CONNECTED", huge_dense_result, OVERFLOWS, BEYOND_INT32, RQ_WIDEN_OUTPUT},
  {"huge-curve", RQ_BUG, "GELU SQRT TANH", huge_curve,
   OVERFLOWS, "when its result can lie 2^31 steps from zero, on uint8 or in SQRT", RQ_WIDEN_OUTPUT},
  {"huge-probability", RQ_BUG, "SOFTMAX", huge_probability, OVERFLOWS, BEYOND_INT32, RQ_WIDEN_OUTPUT},
  {"huge-quotient", RQ_BUG, "DIV", huge_quotient,
   OVERFLOWS, "when its result can lie 2^29 steps from zero", RQ_WIDEN_OUTPUT},
  {"huge-total", RQ_BUG, "MEAN SUM", huge_total,
   OVERFLOWS, "when its result can lie about 2^30 steps from zero", RQ_WIDEN_OUTPUT},
  {"narrowed-result", RQ_BUG, "ADD MUL", narrowed_result,
   "can wrap around", "on 8 bits when its result can lie 2^15 steps from zero", RQ_WIDEN_OUTPUT},
  {"steep-sigmoid", RQ_BUG, "LOGISTIC TANH", steep_sigmoid,
   "overflows", "on int16 at an input scale above 16/3", "Narrow the input's range: the result is constant past 11."},
  {"tiny-rsqrt", RQ_BUG, "RSQRT", tiny_rsqrt,
   "can shift by 32 bits or more, and give garbage,", "when its results lie within 2^-12 steps of zero",
   "Narrow the output's range."},
  {"huge-limit", RQ_REFUSAL,
   "ADD AVERAGE_POOL_2D CONV_2D DEPTHWISE_CONV_2D DIV FULLY_CONNECTED MAX_POOL_2D MUL RELU6 RELU_0_TO_1 RELU_N1_TO_1 SUB "
   "TRANSPOSE_CONV", huge_limit,
   "refuses the node or gives garbage", "when the limit of its activation lies 2^31 steps from zero", RQ_WIDEN_OUTPUT},
  {0},
};
/* clang-format on */
