/* Circle's GRU. Each matrix stacks the update gate, the reset gate and the candidate, and the reset applies
 * after the recurrent product. As in ONE, time is axis 0 and the activation tanh whatever the options say,
 * and every call starts from the state tensor. */
#include "ops/expect.h"
#include "ops/options.h"
#include "ops/sequence/recurrence.h"

enum { INPUT, WEIGHTS, BIAS, RECURRENT, RECURRENT_BIAS, STATE };

static void update(const rq_pass *pass, const rq_time_step *step) {
  const size_t units = pass->outputs;
  float *keep = step->from_input[0], *reset = keep + units, *candidate = reset + units, *state = step->hidden;
  const float *recalled = step->from_state[0];
  rq_add_floats(2 * units, recalled, keep);
  pass->math(&(rq_math){RQ_MATH_LOGISTIC}, 2 * units, keep, keep);
  rq_add_products(units, reset, recalled + 2 * units, candidate);
  pass->math(&(rq_math){RQ_MATH_TANH}, units, candidate, candidate);
  for (size_t i = 0; i < units; i++) state[i] = keep[i] * state[i] + (1 - keep[i]) * candidate[i];
}

rq_status rq_gru_prepare(rq_node *node) {
  RQ_TRY(rq_expect_input(node, RECURRENT));
  RQ_TRY(rq_expect_input(node, STATE));
  const rq_tensor *recurrent = rq_input(node, RECURRENT);
  RQ_TRY(rq_expect_rank(node, recurrent, 2, 2));
  if (recurrent->shape.dims[0] != 3LL * recurrent->shape.dims[1])
    return rq_invalid(node, recurrent, "it must have three rows for each column");

  rq_passes *plan;
  RQ_TRY(rq_begin_passes(node, true, NULL, false, &plan));
  plan->last_only = !rq_option_flag(node, "return_sequences");
  rq_pass *pass = &plan->passes[0];
  pass->width = (size_t)recurrent->shape.dims[0];
  pass->outputs = (size_t)recurrent->shape.dims[1];
  pass->update = update;
  RQ_TRY(rq_plan_state(&plan->claims, rq_input(node, STATE), pass->batch, pass->outputs, true, &pass->state));
  RQ_TRY(rq_plan_gate(&plan->claims, pass, 0,
                      (rq_product){.weights = rq_input(node, WEIGHTS), .bias = rq_input(node, BIAS)},
                      (rq_product){.weights = recurrent, .bias = rq_input(node, RECURRENT_BIAS)}, NULL));
  return rq_finish_passes(plan);
}
