/* LSTM and its sequence forms: finds each pass's tensors among the inputs,
 * and checks that they fit together. */
#include "ops/sequence/lstm.h"

#include "ops/expect.h"
#include "ops/options.h"

/* The parameters of a pass, which follow the input. The candidate has no peephole. */
enum { WEIGHTS = 0, RECURRENT = 4, PEEPHOLES = 8, BIASES = 11, PROJECTION = 15, PROJECTION_BIAS, PARAMETERS };

/* After all parameters come each pass's two states, and then one of these. */
enum { NORMS = 1 + PARAMETERS + 2, AUX_INPUT = 1 + 2 * (PARAMETERS + 2), AUX_WEIGHTS };

static rq_status find_gate(const rq_node *node, size_t direction, size_t g, rq_lstm_gate *gate) {
  const size_t first = 1 + direction * PARAMETERS;
  if (g == RQ_INPUT_GATE && !rq_input(node, first + WEIGHTS) && !rq_input(node, first + RECURRENT))
    return RQ_OK;
  RQ_TRY(rq_expect_input(node, first + WEIGHTS + g));
  RQ_TRY(rq_expect_input(node, first + RECURRENT + g));
  RQ_TRY(rq_expect_input(node, first + BIASES + g));
  *gate = (rq_lstm_gate){rq_input(node, first + WEIGHTS + g), rq_input(node, first + RECURRENT + g),
                         rq_input(node, first + BIASES + g)};
  /* If the forget gate has a peephole or a normalization, so must the others. */
  if (g != RQ_CANDIDATE) {
    const size_t peephole = first + PEEPHOLES + g - (g > RQ_CANDIDATE);
    gate->peephole = rq_input(node, peephole);
    if (rq_input(node, first + PEEPHOLES + RQ_FORGET_GATE)) RQ_TRY(rq_expect_input(node, peephole));
  }
  if (node->op->variant == RQ_BIDIRECTIONAL) {
    gate->aux_weights = rq_input(node, AUX_WEIGHTS + direction * RQ_MAX_GATES + g);
  } else if (rq_input(node, NORMS + RQ_FORGET_GATE)) {
    RQ_TRY(rq_expect_input(node, NORMS + g));
    gate->norm = rq_input(node, NORMS + g);
  }
  return RQ_OK;
}

static rq_status find_extents(const rq_node *node, const rq_lstm *lstm, rq_pass *pass) {
  const rq_lstm_gate *last = &lstm->gates[RQ_OUTPUT_GATE];
  RQ_TRY(rq_expect_rank(node, last->weights, 2, 2));
  if (lstm->projection) RQ_TRY(rq_expect_rank(node, lstm->projection, 2, 2));
  pass->width = (size_t)last->weights->shape.dims[0];
  pass->outputs = lstm->projection ? (size_t)lstm->projection->shape.dims[0] : pass->width;
  for (const rq_lstm_gate *gate = lstm->gates; gate <= last; gate++) {
    if (gate->bias) RQ_TRY(rq_expect_count(node, gate->bias, pass->width));
    if (gate->peephole) RQ_TRY(rq_expect_count(node, gate->peephole, pass->width));
    if (gate->norm) RQ_TRY(rq_expect_count(node, gate->norm, pass->width));
  }
  return RQ_OK;
}

static rq_status plan_pass(rq_passes *plan, size_t direction) {
  rq_claims *claims = &plan->claims;
  rq_node *node = claims->node;
  rq_pass *pass = &plan->passes[direction];
  rq_lstm *lstm = rq_plan_memory(node, 1, sizeof *lstm);
  if (!lstm) return RQ_NO_MEMORY;
  for (size_t g = 0; g < RQ_MAX_GATES; g++) RQ_TRY(find_gate(node, direction, g, &lstm->gates[g]));
  lstm->projection = rq_input(node, 1 + direction * PARAMETERS + PROJECTION);
  lstm->projection_bias = rq_input(node, 1 + direction * PARAMETERS + PROJECTION_BIAS);
  if (lstm->projection_bias && !lstm->projection)
    return rq_invalid(node, lstm->projection_bias, "there is no projection to add it to");
  lstm->cell_clip = rq_option_float(node, "cell_clip", 0);
  lstm->projection_clip = rq_option_float(node, "proj_clip", 0);
  if (!(lstm->cell_clip >= 0 && lstm->projection_clip >= 0))
    return rq_invalid(node, NULL, "the clips are %g and %g; neither may be negative", lstm->cell_clip,
                      lstm->projection_clip);
  RQ_TRY(find_extents(node, lstm, pass));

  const size_t states = 1 + plan->count * PARAMETERS + 2 * direction;
  RQ_TRY(rq_expect_input(node, states));
  RQ_TRY(rq_expect_input(node, states + 1));
  RQ_TRY(rq_plan_state(claims, rq_input(node, states), pass->batch, pass->outputs, false, &pass->state));
  RQ_TRY(rq_plan_state(claims, rq_input(node, states + 1), pass->batch, pass->width, false, &pass->cells));
  return pass->input->dtype == RQ_FLOAT32 ? rq_plan_float_lstm(claims, lstm, pass)
                                          : rq_plan_integer_lstm(claims, lstm, pass);
}

rq_status rq_lstm_prepare(rq_node *node) {
  int kernel;
  RQ_TRY(rq_option_choice(node, "kernel_type", (const char *const[]){"FULL", NULL}, &kernel));
  const bool time_major = rq_option_int(node, "time_major", node->op->variant == RQ_BIDIRECTIONAL);
  rq_passes *plan;
  RQ_TRY(rq_begin_passes(node, time_major, rq_input(node, AUX_INPUT),
                         rq_input(node, AUX_WEIGHTS + RQ_FORGET_GATE), &plan));
  for (size_t i = 0; i < plan->count; i++) RQ_TRY(plan_pass(plan, i));
  return rq_finish_passes(plan);
}
