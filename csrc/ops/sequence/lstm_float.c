/* The LSTM on float32 activations, with float32 or quantized weights. */
#include <math.h>

#include "ops/expect.h"
#include "ops/sequence/lstm.h"

static void normalize(const rq_lstm_gate *gate, size_t count, float *sums) {
  const float *gains = gate->norm->data, *bias = gate->bias->data;
  float mean = 0, variance = 0;
  for (size_t i = 0; i < count; i++) mean += sums[i];
  mean /= (float)count;
  for (size_t i = 0; i < count; i++) variance += (sums[i] - mean) * (sums[i] - mean);
  const float factor = 1 / sqrtf(variance / (float)count + 1e-8F);
  for (size_t i = 0; i < count; i++) sums[i] = (sums[i] - mean) * factor * gains[i] + bias[i];
}

static float *open_gate(const rq_pass *pass, const rq_time_step *step, size_t g) {
  const rq_lstm_gate *gate = &((const rq_lstm *)pass->context)->gates[g];
  const float *cells = step->cells;
  float *sums = step->from_state[g];
  rq_add_floats(pass->width, step->from_input[g], sums);
  for (size_t i = 0; gate->peephole && i < pass->width; i++)
    sums[i] += rq_real_weight(gate->peephole, i) * cells[i];
  if (gate->norm) normalize(gate, pass->width, sums);
  pass->math(g == RQ_CANDIDATE ? &pass->activation : &(rq_math){RQ_MATH_LOGISTIC}, pass->width, sums, sums);
  return sums;
}

static void update(const rq_pass *pass, const rq_time_step *step) {
  const rq_lstm *lstm = pass->context;
  const size_t count = pass->width;
  float *cells = step->cells, *forget = open_gate(pass, step, RQ_FORGET_GATE);
  const float *candidate = open_gate(pass, step, RQ_CANDIDATE);
  const float *input = lstm->gates[RQ_INPUT_GATE].weights ? open_gate(pass, step, RQ_INPUT_GATE) : forget;
  rq_multiply_floats(count, forget, cells, cells);
  for (size_t i = 0; input == forget && i < count; i++) forget[i] = 1 - forget[i];
  rq_add_products(count, input, candidate, cells);
  if (lstm->cell_clip > 0)
    pass->math(&(rq_math){RQ_MATH_CLAMP, -lstm->cell_clip, lstm->cell_clip}, count, cells, cells);
  pass->math(&pass->activation, count, cells, step->hidden);
  rq_multiply_floats(count, open_gate(pass, step, RQ_OUTPUT_GATE), step->hidden, step->hidden);
}

rq_status rq_plan_float_lstm(rq_claims *claims, const rq_lstm *lstm, rq_pass *pass) {
  const rq_node *node = claims->node;
  pass->update = update;
  pass->context = lstm;
  RQ_TRY(rq_read_activation(node, &pass->activation));
  RQ_TRY(rq_expect_dtype(node, pass->cells.tensor, RQ_F32));
  for (size_t g = 0; g < RQ_MAX_GATES; g++) {
    const rq_lstm_gate *gate = &lstm->gates[g];
    if (!gate->weights) continue;
    RQ_TRY(rq_expect_dtype(node, gate->bias, RQ_F32));
    if (gate->norm) RQ_TRY(rq_expect_dtype(node, gate->norm, RQ_F32));
    if (gate->peephole) RQ_TRY(rq_expect_real_weights(node, gate->peephole, pass->width));
    RQ_TRY(rq_plan_gate(claims, pass, g,
                        (rq_product){.weights = gate->weights, .bias = gate->norm ? NULL : gate->bias},
                        (rq_product){.weights = gate->recurrent}, gate->aux_weights));
  }
  if (!lstm->projection) return RQ_OK;
  const rq_product projection = {pass->batch,           pass->width, pass->outputs,        lstm->projection,
                                 lstm->projection_bias, RQ_FLOAT32,  lstm->projection_clip};
  return rq_plan_product(claims, &projection, &pass->projection);
}
