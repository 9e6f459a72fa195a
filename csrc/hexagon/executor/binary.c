/* Element-wise Mul to int32, Div, Maximum and Minimum. They follow mul_832_execute in nnlib's
 * ops/src/op_addsubmul_8to32.c, div_execute in op_div.c and requantize_to_outrange in
 * op_minimum_maximum.c. */
#include "hexagon/executor/broadcast.h"
#include "hexagon/executor/operators.h"

static rq_status prepare_mul_32(rq_nn_node *node) {
  rq_nn_range a, b;
  RQ_TRY(rq_nn_read_range(node, A_RANGE, &a));
  RQ_TRY(rq_nn_read_range(node, B_RANGE, &b));
  const float limit = 0x1p31f * (rq_nn_step(a) * rq_nn_step(b));
  rq_nn_set_range(node, (rq_nn_range){-limit, limit});
  return rq_nn_define_broadcast(node, false, sizeof(int32_t));
}

static rq_status run_mul_32(const rq_nn_node *node) {
  const rq_nn_operands in = rq_nn_broadcast(node);
  const int32_t a_zero = rq_nn_zero(rq_nn_range_at(node, A_RANGE));
  const int32_t b_zero = rq_nn_zero(rq_nn_range_at(node, B_RANGE));
  int32_t *out = node->outputs[0].data;
  for (size_t i = 0; i < in.count; i++) out[i] = (in.a[i] - a_zero) * (in.b[i] - b_zero);
  return RQ_OK;
}

/* The real value of each code. Div counts from the minimum, so a range may be a single value. */
typedef struct {
  float dividends[256], divisors[256];
} div_plan;

static rq_status prepare_div(rq_nn_node *node) {
  div_plan *plan = rq_nn_new_plan(node, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  const rq_nn_range a = rq_nn_range_at(node, A_RANGE), b = rq_nn_range_at(node, B_RANGE);
  const float a_step = rq_nn_step(a), b_step = rq_nn_step(b);
  for (int code = 0; code < 256; code++) {
    plan->dividends[code] = a.min + (float)code * a_step;
    plan->divisors[code] = b.min + (float)code * b_step;
    if (plan->divisors[code] == 0) plan->divisors[code] = 1e-6f;
  }
  rq_nn_range out = {0, 1};
  if (node->input_count > OUT_RANGE) RQ_TRY(rq_nn_read_range(node, OUT_RANGE, &out));
  rq_nn_set_range(node, out);
  if (node->input_count == OUT_RANGE) rq_nn_defer_range(node);
  return rq_nn_define_broadcast(node, true, 1);
}

/* All that the dividend's range gives with the divisors at hand, and zero. */
static rq_nn_range span_quotients(const rq_nn_node *node) {
  const div_plan *plan = node->plan;
  const rq_nn_range a = rq_nn_range_at(node, A_RANGE);
  const uint8_t *codes = node->inputs[B]->data;
  rq_nn_range span = {0, 0};
  for (size_t i = 0; i < node->inputs[B]->bytes; i++) {
    const float first = a.min / plan->divisors[codes[i]], last = a.max / plan->divisors[codes[i]];
    span = rq_nn_join(span, (rq_nn_range){rq_nn_least(first, last), rq_nn_greatest(first, last)});
  }
  return span;
}

static rq_status run_div(const rq_nn_node *node) {
  const div_plan *plan = node->plan;
  const rq_nn_range range =
      node->input_count > OUT_RANGE ? rq_nn_range_at(node, OUT_RANGE) : span_quotients(node);
  RQ_TRY(rq_nn_check_range(node, range));
  rq_nn_set_range(node, range);
  const rq_nn_operands in = rq_nn_broadcast(node);
  uint8_t *out = node->outputs[0].data;
  for (size_t i = 0; i < in.count; i++)
    out[i] = rq_nn_quantize(plan->dividends[in.a[i]] / plan->divisors[in.b[i]], range);
  return RQ_OK;
}

/* Each input is first recoded to the output's range, with a 16-bit scale that has 12 fraction bits. */
typedef struct {
  uint8_t recoded[2][256];
} extremum_plan;

static rq_status prepare_extremum(rq_nn_node *node) {
  extremum_plan *plan = rq_nn_new_plan(node, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  rq_nn_range in[2];
  RQ_TRY(rq_nn_read_range(node, A_RANGE, &in[A]));
  RQ_TRY(rq_nn_read_range(node, B_RANGE, &in[B]));
  rq_nn_range out = rq_nn_join(in[A], in[B]);
  if (node->input_count > OUT_RANGE) RQ_TRY(rq_nn_read_range(node, OUT_RANGE, &out));
  for (size_t i = A; i <= B; i++) {
    const int32_t scale =
        rq_clamp(rq_nn_round(0x1p12f * (rq_nn_step(in[i]) / rq_nn_step(out))), 0, UINT16_MAX);
    const int32_t in_zero = rq_nn_zero(in[i]), out_zero = rq_nn_zero(out);
    for (int32_t code = 0; code < 256; code++)
      plan->recoded[i][code] = rq_nn_saturate(rq_nn_shift((code - in_zero) * scale, 12) + out_zero);
  }
  rq_nn_set_range(node, out);
  return rq_nn_define_broadcast(node, false, 1);
}

static rq_status run_extremum(const rq_nn_node *node) {
  const extremum_plan *plan = node->plan;
  const rq_nn_operands in = rq_nn_broadcast(node);
  const bool greatest = node->op == RQ_NN_MAXIMUM;
  uint8_t *out = node->outputs[0].data;
  for (size_t i = 0; i < in.count; i++) {
    const uint8_t a = plan->recoded[A][in.a[i]], b = plan->recoded[B][in.b[i]];
    out[i] = (a > b) == greatest ? a : b;
  }
  return RQ_OK;
}

const rq_nn_operator rq_nn_mul_32 = {
    prepare_mul_32, run_mul_32, .inputs = {[A] = CODES, [B] = CODES, [A_RANGE] = RANGE, [B_RANGE] = RANGE}};
const rq_nn_operator rq_nn_div = {
    prepare_div, run_div,
    .inputs = {[A] = CODES, [B] = CODES, [A_RANGE] = RANGE, [B_RANGE] = RANGE, [OUT_RANGE] = RANGE},
    .first_optional = OUT_RANGE};
const rq_nn_operator rq_nn_extremum = {
    prepare_extremum, run_extremum,
    .inputs = {[A] = CODES, [B] = CODES, [A_RANGE] = RANGE, [B_RANGE] = RANGE, [OUT_RANGE] = RANGE},
    .first_optional = OUT_RANGE};
