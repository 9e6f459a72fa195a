/* Element-wise Add, Sub and Mul from codes to codes, in the 16-bit fixed point of nnlib's
 * ops/src/op_add_d32.c. The functions that comments name are in that file.
 *
 * Where the graph gives no output range, the first guess is an eighth of all that the result could span
 * (addsub_setup_scaling, mul_setup_scaling). An end that the data passes moves out beyond the data, by 15%
 * of the data's own span (check_addsub_need_rerun, check_mul_need_rerun). Qualcomm's library starts its
 * next run from the widened range; here each run starts from the guess. */
#include "hexagon/executor/broadcast.h"
#include "hexagon/executor/operators.h"

/* code = clamp(round((round(((a - a_zero) * (b - b_zero) - centre) * scale / 2^first_shift) + bias) /
 * 2^shift)) */
typedef struct {
  int32_t a_zero, b_zero, centre, scale, first_shift, bias, shift;
} product_scaling;

typedef struct {
  rq_nn_range a, b, out; /* `out` is the guess, if the range is free */
  bool free_range;
  rq_hvx_sum sum;
  product_scaling product;
} arithmetic_plan;

static rq_status start_plan(rq_nn_node *node, bool broadcasts_one_way) {
  arithmetic_plan *plan = rq_nn_new_plan(node, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  RQ_TRY(rq_nn_read_range(node, A_RANGE, &plan->a));
  RQ_TRY(rq_nn_read_range(node, B_RANGE, &plan->b));
  plan->free_range = node->input_count == OUT_RANGE;
  if (!plan->free_range) {
    RQ_TRY(rq_nn_read_range(node, OUT_RANGE, &plan->out));
    plan->out = rq_nn_nudge_for_zero(plan->out);
  }
  return rq_nn_define_broadcast(node, broadcasts_one_way, 1);
}

static rq_status finish_plan(rq_nn_node *node, rq_nn_range possible) {
  arithmetic_plan *plan = node->plan;
  if (plan->free_range) {
    possible.max = rq_nn_greatest(possible.max, possible.min + 0.001f);
    plan->out = rq_nn_widen_for_zero((rq_nn_range){possible.min * 0.125f, possible.max * 0.125f});
    RQ_TRY(rq_nn_check_range(node, plan->out));
  }
  rq_nn_set_range(node, plan->out);
  if (plan->free_range) rq_nn_defer_range(node);
  return RQ_OK;
}

static rq_nn_range cover(rq_nn_range guess, rq_nn_range data) {
  float span = data.max - data.min;
  span += rq_nn_greatest(0.15f * span, 1e-4f);
  if (data.min < guess.min) guess.min = data.max - span;
  if (data.max > guess.max) guess.max = data.min + span;
  return rq_nn_widen_for_zero(guess);
}

/* Both scales get as many fraction bits as keep the sum of the products in 24 bits. Follows
 * set_addsub_scaling_for_output_range. */
static rq_status scale_sum(const rq_nn_node *node, rq_nn_range out, rq_hvx_sum *sum) {
  const arithmetic_plan *plan = node->plan;
  const float per_unit = rq_nn_codes_per_unit(out);
  const float a = per_unit * rq_nn_step(plan->a), b = per_unit * rq_nn_step(plan->b);
  const float reach = node->op == RQ_NN_ADD ? a + b : rq_nn_greatest(a, b);
  const int exponent = rq_nn_exponent(reach * (16384.0f / 16380));
  if (exponent > 12) return rq_nn_fail(node, "the output range is too narrow beside the inputs'");
  sum->shift = (int32_t)rq_min(14 - exponent, 15);
  const float one = rq_nn_power_of_two(sum->shift);
  sum->a_scale = rq_nn_saturate16(rq_nn_round(a * one));
  sum->b_scale = rq_nn_saturate16(rq_nn_round(node->op == RQ_NN_ADD ? b * one : -b * one));

  /* The kernel drops up to eight bits before it adds the offset, and keeps at least one for rounding. */
  const int dropped = (int)rq_min(sum->shift - 1, 8), kept = sum->shift - dropped;
  const int32_t zeros = rq_nn_zero(plan->a) * sum->a_scale + rq_nn_zero(plan->b) * sum->b_scale;
  const int64_t offset = rq_nn_round(-out.min * per_unit * rq_nn_power_of_two(kept));
  sum->bias = rq_wrap32((offset - (zeros >> dropped) + (1 << (kept - 1))) * (1 << dropped));
  return RQ_OK;
}

static rq_status prepare_add(rq_nn_node *node) {
  RQ_TRY(start_plan(node, true));
  arithmetic_plan *plan = node->plan;
  const rq_nn_range b = node->op == RQ_NN_ADD ? plan->b : (rq_nn_range){-plan->b.max, -plan->b.min};
  RQ_TRY(finish_plan(node, (rq_nn_range){plan->a.min + b.min, plan->a.max + b.max}));
  return scale_sum(node, plan->out, &plan->sum);
}

/* The span of the results, as the kernel scaled for the guess sees it. */
static rq_nn_range measure_sums(const arithmetic_plan *plan, rq_nn_operands in) {
  const int16_t a_scale = plan->sum.a_scale, b_scale = plan->sum.b_scale;
  int32_t least = INT32_MAX, greatest = INT32_MIN;
  for (size_t i = 0; i < in.count; i++) {
    const int32_t sum = in.a[i] * a_scale + in.b[i] * b_scale;
    least = sum < least ? sum : least;
    greatest = sum > greatest ? sum : greatest;
  }
  const int32_t zeros = (rq_nn_zero(plan->a) * a_scale + rq_nn_zero(plan->b) * b_scale) >> 8;
  const float unit = 1 / (rq_nn_codes_per_unit(plan->out) * rq_nn_power_of_two(plan->sum.shift - 8));
  return (rq_nn_range){(float)((least >> 8) - zeros) * unit, (float)((greatest >> 8) - zeros) * unit};
}

/* Adding one value to a tensor with a free range moves the range and keeps the codes, as long as zero stays
 * inside it. Otherwise the range stretches to zero and the codes are squeezed. Follows
 * addsub_setup_scaling. */
static void add_single_value(const rq_nn_node *node, size_t many) {
  const arithmetic_plan *plan = node->plan;
  const rq_nn_range in = many == A ? plan->a : plan->b, other = many == A ? plan->b : plan->a;
  const uint8_t code = *(const uint8_t *)node->inputs[many == A ? B : A]->data;
  float value = (float)(code - rq_nn_zero(other)) * rq_nn_step(other);
  if (node->op == RQ_NN_SUB) value = -value;

  const float zero = (float)rq_nn_zero(in) - value / rq_nn_step(in), span = in.max - in.min;
  rq_nn_range out = {-(float)rq_nn_round(zero) * rq_nn_step(in), 0};
  out.max = out.min + span;
  int32_t scale = 1 << 15, offset = 0;
  if (!(zero >= -0.25f && zero <= 255.25f)) {
    out = value > 0 ? (rq_nn_range){0, in.max + value} : (rq_nn_range){in.min + value, 0};
    scale = rq_clamp(rq_nn_round(0x1p15f * span / (out.max - out.min)), 0, 1 << 15);
    if (value > 0) offset = 255 * 128 - (255 * scale >> 8);
  }
  if (node->op == RQ_NN_SUB && many == B) {
    out = (rq_nn_range){-out.max, -out.min};
    scale = -scale;
    offset = 255 * 128 - offset;
  }
  uint8_t table[256];
  for (int32_t i = 0; i < 256; i++) table[i] = rq_nn_saturate(rq_nn_shift(i * scale + offset * 256, 15));
  node->context->kernels.lookup(table, node->outputs[0].bytes, node->inputs[many]->data,
                                node->outputs[0].data);
  rq_nn_set_range(node, out);
}

static rq_status run_add(const rq_nn_node *node) {
  const arithmetic_plan *plan = node->plan;
  if (plan->free_range && (node->inputs[A]->bytes == 1) != (node->inputs[B]->bytes == 1)) {
    add_single_value(node, node->inputs[A]->bytes == 1 ? B : A);
    return RQ_OK;
  }
  const rq_nn_operands in = rq_nn_broadcast(node);
  rq_hvx_sum sum = plan->sum;
  if (plan->free_range) {
    const rq_nn_range out = cover(plan->out, measure_sums(plan, in));
    RQ_TRY(scale_sum(node, out, &sum));
    rq_nn_set_range(node, out);
  }
  node->context->kernels.add(in.count, in.a, in.b, &sum, node->outputs[0].data);
  return RQ_OK;
}

/* Follows set_mul_scaling_for_output_range. */
static product_scaling scale_product(const arithmetic_plan *plan, rq_nn_range out) {
  const float per_unit = rq_nn_codes_per_unit(out);
  const float gain = per_unit * (rq_nn_step(plan->a) * rq_nn_step(plan->b));
  const int shift = rq_clamp(-rq_nn_exponent(gain), -15, 7);
  product_scaling s = {.a_zero = rq_nn_zero(plan->a),
                       .b_zero = rq_nn_zero(plan->b),
                       .scale = rq_nn_saturate16(rq_nn_round(gain * rq_nn_power_of_two(15 + shift))),
                       .first_shift = shift < 0 ? 15 + shift : 15,
                       .shift = shift < 0 ? 0 : shift};
  /* Products span 16 bits, and are centred to fit an int16. */
  if (shift >= 0) s.centre = (((2 * s.a_zero - 255) * (2 * s.b_zero - 255) + 256) >> 9) * 256;
  s.bias = rq_nn_shift(s.centre * s.scale, 15) +
           rq_nn_saturate16(rq_nn_round(-out.min * per_unit * rq_nn_power_of_two(s.shift)));
  return s;
}

static rq_status prepare_mul(rq_nn_node *node) {
  RQ_TRY(start_plan(node, false));
  arithmetic_plan *plan = node->plan;
  const rq_nn_range a = plan->a, b = plan->b;
  RQ_TRY(finish_plan(node, (rq_nn_range){rq_nn_least(a.max * b.min, a.min * b.max),
                                         rq_nn_greatest(a.max * b.max, a.min * b.min)}));
  plan->product = scale_product(plan, plan->out);
  return RQ_OK;
}

static rq_nn_range measure_products(const arithmetic_plan *plan, rq_nn_operands in) {
  int32_t least = INT32_MAX, greatest = INT32_MIN;
  for (size_t i = 0; i < in.count; i++) {
    const int32_t product = (in.a[i] - plan->product.a_zero) * (in.b[i] - plan->product.b_zero);
    least = product < least ? product : least;
    greatest = product > greatest ? product : greatest;
  }
  const float unit = rq_nn_step(plan->a) * rq_nn_step(plan->b);
  return (rq_nn_range){(float)least * unit, (float)greatest * unit};
}

static rq_status run_mul(const rq_nn_node *node) {
  const arithmetic_plan *plan = node->plan;
  const rq_nn_operands in = rq_nn_broadcast(node);
  product_scaling s = plan->product;
  if (plan->free_range) {
    const rq_nn_range range = cover(plan->out, measure_products(plan, in));
    s = scale_product(plan, range);
    rq_nn_set_range(node, range);
  }
  uint8_t *out = node->outputs[0].data;
  for (size_t i = 0; i < in.count; i++) {
    const int32_t product = (int16_t)(in.a[i] - s.a_zero) * (int16_t)(in.b[i] - s.b_zero) - s.centre;
    const int32_t code = rq_nn_shift(rq_nn_shift(product * s.scale, s.first_shift) + s.bias, s.shift);
    out[i] = code < 0 ? 0 : code > 255 ? 255 : code;
  }
  return RQ_OK;
}

const rq_nn_operator rq_nn_add = {
    prepare_add, run_add,
    .inputs = {[A] = CODES, [B] = CODES, [A_RANGE] = RANGE, [B_RANGE] = RANGE, [OUT_RANGE] = RANGE},
    .first_optional = OUT_RANGE};
const rq_nn_operator rq_nn_mul = {
    prepare_mul, run_mul,
    .inputs = {[A] = CODES, [B] = CODES, [A_RANGE] = RANGE, [B_RANGE] = RANGE, [OUT_RANGE] = RANGE},
    .first_optional = OUT_RANGE};
