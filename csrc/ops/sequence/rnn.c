/* RNN and its sequence forms: state = activation(weights * input + recurrent * state + bias). */
#include "ops/expect.h"
#include "ops/options.h"
#include "ops/sequence/recurrence.h"

/* A pass's tensors follow the input, one pass after the other. */
enum { WEIGHTS, RECURRENT, BIAS, STATE, PASS_TENSORS };
enum { AUX_INPUT = 1 + 2 * PASS_TENSORS, AUX_WEIGHTS };

static void update(const rq_pass *pass, const rq_time_step *step) {
  rq_add_floats(pass->width, step->from_input[0], step->from_state[0]);
  pass->math(&pass->activation, pass->width, step->from_state[0], step->hidden);
}

static rq_status plan_pass(rq_claims *claims, size_t direction, rq_pass *pass) {
  const rq_node *node = claims->node;
  rq_tensor *const *tensors = node->inputs + 1 + direction * PASS_TENSORS;
  RQ_TRY(rq_expect_rank(node, tensors[WEIGHTS], 2, 2));
  RQ_TRY(rq_expect_rank(node, tensors[RECURRENT], 2, 2));
  pass->width = pass->outputs = (size_t)tensors[WEIGHTS]->shape.dims[0];
  pass->update = update;
  RQ_TRY(rq_read_activation(node, &pass->activation));
  RQ_TRY(rq_plan_state(claims, tensors[STATE], pass->batch, pass->outputs, false, &pass->state));
  return rq_plan_gate(claims, pass, 0, (rq_product){.weights = tensors[WEIGHTS], .bias = tensors[BIAS]},
                      (rq_product){.weights = tensors[RECURRENT]}, rq_input(node, AUX_WEIGHTS + direction));
}

rq_status rq_rnn_prepare(rq_node *node) {
  rq_passes *plan;
  RQ_TRY(rq_begin_passes(node, rq_option_flag(node, "time_major"), rq_input(node, AUX_INPUT),
                         rq_input(node, AUX_WEIGHTS), &plan));
  for (size_t i = 0; i < plan->count; i++) RQ_TRY(plan_pass(&plan->claims, i, &plan->passes[i]));
  return rq_finish_passes(plan);
}
