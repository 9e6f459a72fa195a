/* Bugs and refusals in the element-wise operators. */
#include "ops/diagnostics/conditions.h"
#include "ops/unary/unary.h"
#include "quant/sigmoid.h"

/* Sums and squared differences work at twice the larger input scale over 2^headroom. */
static const rq_tensor *fine_output(const rq_node *node) {
  if (!rq_combines_codes(node, RQ_CODES)) return NULL;
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1), *output = rq_output(node, 0);
  const bool squares = rq_op_is(node, "SQUARED_DIFFERENCE");
  const int headroom =
      squares ? rq_square_headroom(a->dtype)
              : rq_sum_headroom(&rq_undelegated(node->target)->binary, a->dtype, rq_op_is(node, "SUB"));
  const double scale = ldexp(fmaxf(a->scale, b->scale), 1 - headroom);
  return rq_culprit_if((squares ? scale * scale : scale) >= output->scale, output);
}

/* Whether a sum is to be made by shifting, and if so whether its scales allow that. */
static bool asks_for_shifts(const rq_node *node, bool *can_shift) {
  int a, b, y;
  if (!rq_combines_codes(node, RQ_I16) || !rq_option_flag(node, "pot_scale_int16") ||
      !rq_is_power_of_two(rq_input(node, 0)->scale, &a) ||
      !rq_is_power_of_two(rq_input(node, 1)->scale, &b) || !rq_is_power_of_two(rq_output(node, 0)->scale, &y))
    return false;
  *can_shift = rq_max(a, b) == y;
  return true;
}

static const rq_tensor *unshiftable_powers(const rq_node *node) {
  bool can_shift;
  return rq_culprit_if(asks_for_shifts(node, &can_shift) && !can_shift, rq_output(node, 0));
}

static const rq_tensor *broadcast_powers(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  const bool broadcasts =
      rq_input(node, 0)->count != output->count || rq_input(node, 1)->count != output->count;
  bool can_shift;
  return rq_culprit_if(broadcasts && asks_for_shifts(node, &can_shift) && can_shift, output);
}

static const rq_tensor *coarse_operand(const rq_node *node) {
  const bool equates = rq_op_is(node, "EQUAL") || rq_op_is(node, "NOT_EQUAL");
  const rq_dtypes rescaled = equates && !node->target->binary.equates_int16_codes ? RQ_CODES : RQ_BYTES;
  for (size_t i = 0; i < 2; i++)
    if (rq_holds_codes(rq_input(node, i), rescaled) && rq_input(node, i)->scale >= 1)
      return rq_input(node, i);
  return NULL;
}

/* The kernel's last shift grows with the divisor, and is undefined from 32 bits on. */
static const rq_tensor *small_quotients(const rq_node *node) {
  if (!rq_combines_codes(node, RQ_CODES)) return NULL;
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1), *output = rq_output(node, 0);
  const int exponent = rq_make_multiplier(a->scale / ((double)b->scale * output->scale)).exponent;
  return rq_culprit_if((double)rq_peak_of(b) >= ldexp(2, exponent), output);
}

static const rq_tensor *narrow_output(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(rq_input(node, 0)->dtype == RQ_INT16 && rq_dtype_in(output->dtype, RQ_BYTES), output);
}

static const rq_tensor *int32_activation(const rq_node *node) {
  return rq_culprit_if(rq_input(node, 0)->dtype == RQ_INT32 && rq_has_fused_activation(node),
                       rq_output(node, 0));
}

static const rq_tensor *input_zero_point(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  return rq_culprit_if(input->dtype == RQ_INT8 && input->zero_point, input);
}

static const rq_tensor *huge_constant(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  return rq_culprit_if(rq_can_overflow_floats(node) && rq_is_known(input) &&
                           rq_holds_codes(rq_output(node, 0), RQ_ANY_VALUES) && rq_has_huge_floats(node),
                       input);
}

static const rq_tensor *other_logistic_scale(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(rq_maps_codes(node, RQ_BYTES) && output->scale != 0x1p-8F, output);
}

static const rq_tensor *rescaled_output(const rq_node *node) {
  return rq_culprit_if(rq_maps_codes(node, RQ_I8 | RQ_I16) && rq_changes_quantization(node),
                       rq_output(node, 0));
}

static const rq_tensor *undelegated_ratio(const rq_node *node) {
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1), *output = rq_output(node, 0);
  if (!rq_maps_codes(node, RQ_BYTES) || output->dtype != a->dtype || (b && !rq_holds_codes(b, RQ_BYTES)))
    return NULL;
  const float ratio = a->scale / output->scale;
  rq_multiplier unused;
  const bool taken = b ? rq_delegates_arithmetic(node)
                       : rq_coarse_multiplier(ratio, &unused) &&
                             rq_coarse_multiplier(ratio * rq_option_float(node, "alpha", 1), &unused);
  return rq_culprit_if(!taken, output);
}

static const char FINE_OUTPUT[] =
    "when the output's scale is so much finer than the inputs' that its multiplier is not below 1";
static const char SYMMETRIC[] = "Quantize the input symmetrically.";

/* clang-format off */
const rq_diagnostic rq_elementwise_diagnostics[] = {
  {"fine-add", RQ_REFUSAL, "ADD", fine_output, "aborts", FINE_OUTPUT, RQ_WIDEN_OUTPUT},
  {"fine-sub", RQ_REFUSAL, "SUB", fine_output, "aborts", FINE_OUTPUT, RQ_WIDEN_OUTPUT},
  {"fine-square", RQ_REFUSAL, "SQUARED_DIFFERENCE", fine_output, "aborts", FINE_OUTPUT, RQ_WIDEN_OUTPUT},
  {"fine-sub-overflow", RQ_BUG, "SUB", fine_output, "can overflow", FINE_OUTPUT, RQ_WIDEN_OUTPUT},
  {"fine-square-overflow", RQ_BUG, "SQUARED_DIFFERENCE", fine_output, "can overflow", FINE_OUTPUT, RQ_WIDEN_OUTPUT},
  {"power-of-two-sum", RQ_REFUSAL, "ADD SUB", unshiftable_powers,
   "refuses int16 scales that are all powers of two", "unless the output's is the larger of the inputs'",
   "Turn the option pot_scale_int16 off."},
  {"power-of-two-broadcast", RQ_REFUSAL, "ADD", broadcast_powers,
   "aborts", "when it broadcasts int16 codes whose scales are all powers of two", "Turn the option pot_scale_int16 off."},
  {"coarse-comparison", RQ_BUG, "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", coarse_operand,
   "aborts or gives garbage", "at a scale of 1 or more", "Requantize the operands to a scale below 1."},
  {"small-quotients", RQ_BUG, "DIV", small_quotients,
   "can give garbage", "where a quotient is under half an output step",
   "Divide in float, or multiply by the reciprocal.", RQ_WARNS_ON_DATA},
  {"narrow-output", RQ_BUG, "MUL", narrow_output,
   "gives garbage", "from int16 to 8 bits", "Multiply into int16, and put a QUANTIZE after the node."},
  {"no-activation", RQ_BUG, "ADD", int32_activation,
   "ignores the fused activation", "on int32", "Clamp with MAXIMUM and MINIMUM."},
  {"add-n-zero-point", RQ_BUG, "ADD_N", input_zero_point,
   "subtracts the zero point once too often", "when it is not 0", SYMMETRIC},
  {"cumsum-zero-point", RQ_BUG, "CUMSUM", input_zero_point,
   "subtracts the zero point once too often", "when it is not 0", SYMMETRIC},
  {"huge-floats", RQ_BUG, "QUANTIZE", huge_constant,
   "overflows", "on NaN, and on values 2^31 steps or more from zero", "Clamp the values first.", RQ_WARNS_ON_DATA},
  {"logistic-output", RQ_REFUSAL, "LOGISTIC", other_logistic_scale,
   "refuses an 8-bit output", "unless its scale is 1/256",
   "Give the output that scale, and put a QUANTIZE after it to get another."},
  {"relu6-keeps-codes", RQ_QUIRK, "RELU6", rescaled_output,
   "ignores the output's quantization", "when it is not the input's", "Give the output the input's quantization.",
   RQ_LINT_ONLY},
  {"undelegated-ratio", RQ_UNDELEGATED, "ADD LEAKY_RELU MUL QUANTIZE SUB", undelegated_ratio,
   "leaves XNNPACK for slower kernels that round differently", "when a ratio of its 8-bit scales is very large or small",
   "Bring the ranges of the node's inputs and output closer together.", RQ_LINT_ONLY},
  {0},
};
/* clang-format on */
