/* The LSTM on integer activations, with int16 cells. A gate's sum has three integer bits and its value none.
 * The curves are tabulated for every code, so the targets' two methods cost the same.
 *
 * [LiteRT lstm.cc PopulateQuantizedLstmParams8x8_16]
 * [TFLM lstm_eval_common.cc PrepareGateParametersInteger] */
#include <math.h>

#include "ops/expect.h"
#include "ops/sequence/lstm.h"
#include "quant/fixed_point.h"
#include "quant/sigmoid.h"

/* The intermediates are the scale of each gate before it is normalized, then that of the hidden values. */
enum { HIDDEN = RQ_MAX_GATES, INTERMEDIATES };
enum { GATE_EXPONENT = -12 };

typedef struct {
  const rq_lstm *lstm;
  bool from_operators;
  rq_lstm_recipes recipes;
  const rq_recurrent_kernels *kernels;
  rq_lstm_cell cell;
  int cell_exponent;
  struct {
    rq_multiplier peephole, norm;
    int32_t least_variance;
  } gates[RQ_MAX_GATES];
} integer_lstm;

/* The mean and the deviations from it are in 1024ths of a code. */
static void normalize(const integer_lstm *plan, size_t g, size_t count, int32_t *sums) {
  const int16_t *gains = plan->lstm->gates[g].norm->data;
  const int32_t *bias = plan->lstm->gates[g].bias->data;
  if (!count) return;
  int64_t total = 0, squares = 0;
  for (size_t i = 0; i < count; i++) {
    total += sums[i];
    squares += (int64_t)sums[i] * sums[i];
  }
  const int64_t mean = total * 1024 / (int64_t)count;
  const int64_t variance = (squares * ((1 << 20) / (int64_t)count) - mean * mean) / (1 << 20);
  const rq_multiplier inverse =
      rq_inverse_sqrt_multiplier(variance < 1 ? plan->gates[g].least_variance : (int32_t)variance);
  for (size_t i = 0; i < count; i++) {
    const int64_t standard = rq_rescale_twice((int32_t)(1024LL * sums[i] - mean), inverse);
    const int32_t scaled = rq_rounding_shift(rq_wrap32(standard * gains[i] + bias[i]), 10);
    sums[i] = rq_clamp(rq_rescale_twice(scaled, plan->gates[g].norm), INT16_MIN, INT16_MAX);
  }
}

static const int32_t *sum_gate(const rq_pass *pass, const rq_time_step *step, size_t g) {
  const integer_lstm *plan = pass->context;
  const rq_lstm_gate *gate = &plan->lstm->gates[g];
  if (!gate->weights) return NULL;
  int32_t *sums = step->from_state[g];
  plan->kernels->add_gate(pass->width, step->from_input[g], sums);
  for (size_t i = 0; gate->peephole && i < pass->width; i++) {
    const int32_t product = ((const int16_t *)gate->peephole->data)[i] * ((const int16_t *)step->cells)[i];
    sums[i] =
        rq_clamp((int64_t)sums[i] + rq_rescale_twice(product, plan->gates[g].peephole), INT16_MIN, INT16_MAX);
  }
  if (gate->norm) normalize(plan, g, pass->width, sums);
  return sums;
}

static void update(const rq_pass *pass, const rq_time_step *step) {
  const integer_lstm *plan = pass->context;
  plan->kernels->update_cells(&plan->cell, pass->width, sum_gate(pass, step, RQ_INPUT_GATE),
                              sum_gate(pass, step, RQ_FORGET_GATE), sum_gate(pass, step, RQ_CANDIDATE),
                              step->cells);
  plan->kernels->emit_hidden(&plan->cell, pass->width, sum_gate(pass, step, RQ_OUTPUT_GATE), step->cells,
                             step->hidden);
}

typedef struct {
  bool tanh, interpolated;
  int exponent; /* of the input's scale */
} curve_spec;

static rq_status fill_curve(const void *context, void *buffer) {
  const curve_spec *spec = context;
  const int finer = GATE_EXPONENT - spec->exponent, bits = 15 + spec->exponent;
  const rq_sigmoid_input input =
      finer > 0 ? (rq_sigmoid_input){3, finer} : (rq_sigmoid_input){3 << -finer, 0};
  int16_t *at = ((rq_curve16 *)buffer)->at - INT16_MIN;
  for (int code = INT16_MIN; code <= INT16_MAX; code++) {
    if (spec->interpolated)
      at[code] = (spec->tanh ? rq_table_tanh : rq_table_logistic)((int16_t)code, input);
    else
      at[code] = (spec->tanh ? rq_short_tanh : rq_short_logistic)((int16_t)code, bits);
  }
  return RQ_OK;
}

/* LiteRT's method has a limited range of scales; beyond it, LiteRT leaves its result unwritten. */
static rq_status find_curve(const rq_node *node, const integer_lstm *plan, bool tanh, int exponent,
                            const rq_curve16 **curve) {
  const bool in_range = exponent >= -15 && exponent <= RQ_SHORT_MAX_INTEGER_BITS - 15;
  const curve_spec spec = {tanh, plan->from_operators || !in_range, exponent};
  const int key[] = {tanh, exponent};
  const void *buffer;
  RQ_TRY(
      rq_shared_buffer(node, (rq_shared_key){key, sizeof key}, sizeof **curve, fill_curve, &spec, &buffer));
  *curve = buffer;
  return RQ_OK;
}

static rq_status make_multiplier(const rq_node *node, const rq_tensor *tensor, double real,
                                 rq_multiplier *m) {
  if (!isfinite(real)) return rq_invalid(node, tensor, "its scale gives an infinite multiplier");
  *m = rq_make_multiplier(real);
  return RQ_OK;
}

/* A plain rounding shift. A gate times a code is below 2^30, so this mantissa leaves it as it is. */
static rq_multiplier shift_by(int bits) { return (rq_multiplier){INT32_MAX, -bits}; }

static rq_status plan_cells(const rq_node *node, const rq_tensor *cells, integer_lstm *plan) {
  RQ_TRY(rq_expect_dtype(node, cells, RQ_I16));
  RQ_TRY(rq_expect_quantized(node, cells));
  const bool from_operators = plan->from_operators;
  if (!rq_is_power_of_two(cells->scale, &plan->cell_exponent) && !from_operators)
    return rq_invalid(node, cells, "its scale is %g; it must be a power of two", cells->scale);
  if (plan->cell_exponent < -30 || plan->cell_exponent > 0)
    return rq_unsupported(node, cells, "its scale is %g, outside [2^-30, 1]", cells->scale);

  rq_lstm_cell *cell = &plan->cell;
  cell->rounds_once = node->target->sequence.rounds_once;
  cell->keep = from_operators ? rq_make_multiplier(0x1p-15) : shift_by(15);
  cell->admit =
      from_operators ? rq_make_multiplier(0x1p-30 / cells->scale) : shift_by(30 + plan->cell_exponent);
  const int32_t clip = (int32_t)fminf(plan->lstm->cell_clip / cells->scale, INT16_MAX);
  cell->cell_min = clip ? -clip : INT16_MIN;
  cell->cell_max = clip ? clip : INT16_MAX;
  RQ_TRY(find_curve(node, plan, false, GATE_EXPONENT, &cell->logistic));
  RQ_TRY(find_curve(node, plan, true, GATE_EXPONENT, &cell->tanh));
  return find_curve(node, plan, true, plan->cell_exponent, &cell->cell_tanh);
}

static rq_status expect_vector(const rq_node *node, const rq_tensor *vector) {
  RQ_TRY(rq_expect_dtype(node, vector, RQ_I16));
  return rq_expect_quantized(node, vector);
}

static rq_status plan_gate(rq_claims *claims, integer_lstm *plan, size_t g, rq_pass *pass) {
  const rq_node *node = claims->node;
  const rq_lstm_gate *gate = &plan->lstm->gates[g];
  const rq_recipe recipe = plan->recipes.gate_recipe;
  float scale = ldexpf(1, GATE_EXPONENT);
  if (gate->norm) {
    RQ_TRY(expect_vector(node, gate->norm));
    RQ_TRY(rq_expect_dtype(node, gate->bias, RQ_I32));
    RQ_TRY(rq_expect_quantized(node, rq_intermediate(node, g)));
    plan->gates[g].norm = rq_make_multiplier((double)gate->norm->scale / scale);
    plan->gates[g].least_variance = rq_saturate32(truncf(10000 * gate->norm->scale));
    scale = rq_intermediate(node, g)->scale;
  }
  if (gate->peephole) {
    RQ_TRY(expect_vector(node, gate->peephole));
    const double real = rq_scale_ratio(ldexpf(1, plan->cell_exponent), gate->peephole->scale, scale, recipe);
    RQ_TRY(make_multiplier(node, gate->peephole, real, &plan->gates[g].peephole));
  }

  const rq_rounding rounding =
      pass->input->dtype == RQ_INT16 ? RQ_ROUND_WIDE : rq_sequence_rounding(claims->node);
  const rq_product from_input = {.weights = gate->weights,
                                 .bias = gate->norm ? NULL : gate->bias,
                                 .input_scale = pass->input->scale,
                                 .input_zero_point = pass->input->zero_point,
                                 .output_scale = scale,
                                 .recipe = recipe,
                                 .output_type = RQ_INT32,
                                 .requant = {rounding, .min = INT16_MIN, .max = INT16_MAX}};
  rq_product from_state = from_input;
  from_state.weights = gate->recurrent;
  from_state.bias = NULL;
  from_state.input_scale = pass->state.tensor->scale;
  from_state.input_zero_point = pass->state.tensor->zero_point;
  /* Most runtimes add this term unsaturated. Past these limits it saturates the sum, whatever the other term.
   */
  if (!plan->from_operators || node->target->sequence.adds_gates_unsaturated)
    from_state.requant = (rq_requant){rounding, .min = -UINT16_MAX, .max = UINT16_MAX};
  return rq_plan_gate(claims, pass, g, from_input, from_state, NULL);
}

/* Before a projection LiteRT negates the hidden zero point. That may make it 128, so the codes take int16. */
static rq_status plan_projection(rq_claims *claims, integer_lstm *plan, const rq_tensor *hidden,
                                 rq_pass *pass) {
  const rq_tensor *state = pass->state.tensor, *output = rq_output(claims->node, 0);
  RQ_TRY(rq_expect_quantized(claims->node, output));
  plan->cell.hidden_type = RQ_INT16;
  plan->cell.hidden_zero_point = -hidden->zero_point;
  const int32_t clip = (int32_t)fminf(plan->lstm->projection_clip / output->scale, INT8_MAX);
  const rq_product product = {pass->batch,
                              pass->width,
                              pass->outputs,
                              plan->lstm->projection,
                              plan->lstm->projection_bias,
                              RQ_INT16,
                              .input_scale = hidden->scale,
                              .input_zero_point = -hidden->zero_point,
                              .output_scale = state->scale,
                              .recipe = plan->recipes.gate_recipe,
                              .output_type = RQ_INT8,
                              .requant = {rq_sequence_rounding(claims->node), NULL, state->zero_point,
                                          clip ? -clip : INT8_MIN, clip ? clip : INT8_MAX}};
  return rq_plan_product(claims, &product, &pass->projection);
}

static rq_status plan_hidden(rq_claims *claims, integer_lstm *plan, rq_pass *pass) {
  const rq_node *node = claims->node;
  const rq_tensor *hidden = plan->from_operators ? pass->state.tensor : rq_intermediate(node, HIDDEN);
  const rq_dtype dtype = pass->input->dtype;
  if (!isfinite(hidden->scale) || hidden->scale <= 0 || hidden->zero_point < rq_dtype_min(dtype) ||
      hidden->zero_point > rq_dtype_max(dtype))
    return rq_invalid(node, hidden, "it needs a positive scale and a zero point that fits %s",
                      rq_dtype_name(dtype));
  rq_lstm_cell *cell = &plan->cell;
  cell->hidden_type = dtype;
  cell->hidden_zero_point = hidden->zero_point;
  cell->hidden_min = rq_dtype_min(dtype);
  cell->hidden_max = rq_dtype_max(dtype);
  const double real = rq_scale_ratio(0x1p-15F, 0x1p-15F, hidden->scale, plan->recipes.hidden_recipe);
  RQ_TRY(make_multiplier(node, hidden, real, &cell->emit));
  return plan->lstm->projection ? plan_projection(claims, plan, hidden, pass) : RQ_OK;
}

/* The microcontroller runtimes have only the plain sequence LSTM, and only they take int16. A form that the
 * target lacks is computed as the runtime that has it does. */
static rq_status choose_rules(const rq_node *node, integer_lstm *plan) {
  const rq_lstm *lstm = plan->lstm;
  const rq_tensor *input = rq_input(node, 0);
  bool plain = node->op->variant == RQ_UNIDIRECTIONAL && !lstm->projection;
  for (const rq_lstm_gate *gate = lstm->gates; gate < lstm->gates + RQ_MAX_GATES; gate++)
    plain = plain && gate->weights && !gate->peephole && !gate->norm;
  if (input->dtype == RQ_INT16 && !plain)
    return rq_unsupported(node, input, "an int16 LSTM takes four plain gates and no projection");
  const rq_sequence_rules *rules = &node->target->sequence;
  const size_t intermediates = node->spec->intermediates.count;
  plan->from_operators = plain && (rules->lstm_from_operators || input->dtype == RQ_INT16 || !intermediates);
  plan->recipes = plan->from_operators ? rules->composed_lstm : rules->fused_lstm;
  if (plan->from_operators || intermediates == INTERMEDIATES) return RQ_OK;
  if (intermediates == 12)
    return rq_unsupported(node, NULL, "the form with 12 intermediates has 8-bit gates");
  return rq_invalid(node, NULL, "it has %zu intermediates; an integer LSTM needs %d", intermediates,
                    INTERMEDIATES);
}

rq_status rq_plan_integer_lstm(rq_claims *claims, const rq_lstm *lstm, rq_pass *pass) {
  rq_node *node = claims->node;
  integer_lstm *plan = rq_plan_memory(node, 1, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  *plan = (integer_lstm){lstm, .kernels = rq_choose_recurrent_kernels(node->host->cpu)};
  pass->update = update;
  pass->context = plan;
  RQ_TRY(rq_expect_quantized(node, pass->input));
  RQ_TRY(rq_expect_same_dtype(node, pass->state.tensor, pass->input));
  RQ_TRY(rq_expect_quantized(node, pass->state.tensor));
  RQ_TRY(choose_rules(node, plan));
  RQ_TRY(plan_cells(node, pass->cells.tensor, plan));
  for (size_t g = 0; g < RQ_MAX_GATES; g++)
    if (lstm->gates[g].weights) RQ_TRY(plan_gate(claims, plan, g, pass));
  return plan_hidden(claims, plan, pass);
}
