/* The loop over time steps of RNN, GRU and LSTM, in one direction or both. */
#include "ops/sequence/recurrence.h"

#include <string.h>

#include "ops/expect.h"
#include "ops/options.h"

enum { SUM_BYTES = 4 };

static size_t features(const rq_tensor *input) { return (size_t)rq_extent_from_end(&input->shape, 0); }

static rq_status expect_aux(const rq_node *node, const rq_tensor *aux) {
  rq_shape shape = rq_input(node, 0)->shape;
  shape.dims[2] = (int32_t)features(aux);
  RQ_TRY(rq_expect_dtype(node, aux, RQ_F32));
  return rq_expect_shape(node, aux, &shape);
}

rq_status rq_begin_passes(rq_node *node, bool time_major, const rq_tensor *aux, bool aux_has_weights,
                          rq_passes **plan) {
  const rq_tensor *input = rq_input(node, 0);
  const size_t count = node->op->variant == RQ_BIDIRECTIONAL ? 2 : 1;
  const bool merged = count == 2 && rq_option_flag(node, "merge_outputs");
  if (node->output_count != count - merged)
    return rq_invalid(node, NULL, "it has %zu outputs, not %zu", node->output_count, count - merged);
  RQ_TRY(rq_expect_rank(node, input, node->op->variant == RQ_ONE_TIME_STEP ? 2 : 3, 3));
  if (aux) RQ_TRY(expect_aux(node, aux));
  if (aux_has_weights && !aux) return rq_invalid(node, NULL, "it has weights for a second input, but none");

  rq_passes *passes = node->plan = *plan = rq_plan_memory(node, 1, sizeof *passes);
  if (!passes) return RQ_NO_MEMORY;
  *passes = (rq_passes){{node}, time_major || node->op->variant == RQ_ONE_TIME_STEP, merged, .count = count};
  const size_t outer = (size_t)rq_extent_from_end(&input->shape, 2);
  const size_t inner = (size_t)rq_extent_from_end(&input->shape, 1);
  for (size_t i = 0; i < count; i++)
    passes->passes[i] = (rq_pass){.input = i && aux && !aux_has_weights ? aux : input,
                                  .aux = aux_has_weights ? aux : NULL,
                                  .steps = passes->time_major ? outer : inner,
                                  .batch = passes->time_major ? inner : outer,
                                  .math = rq_choose_math(node->host->cpu)};
  return RQ_OK;
}

static rq_status plan_feedback(rq_claims *claims, const rq_pass *pass, rq_product product, rq_gate *gate) {
  if (product.weights->shape.rank == 1 && pass->input->dtype == RQ_FLOAT32 && pass->width == pass->outputs) {
    gate->diagonal = product.weights;
    if (product.bias) return rq_expect_rank(claims->node, product.weights, 2, 2);
    RQ_TRY(rq_expect_dtype(claims->node, product.weights, RQ_F32));
    return rq_expect_count(claims->node, product.weights, pass->width);
  }
  product.rows = pass->batch;
  product.depth = pass->outputs;
  return rq_plan_product(claims, &product, &gate->state);
}

rq_status rq_plan_gate(rq_claims *claims, rq_pass *pass, size_t gate, rq_product from_input,
                       rq_product from_state, const rq_tensor *aux_weights) {
  rq_gate *planned = &pass->gates[gate];
  from_input.rows = pass->steps * pass->batch;
  from_input.depth = features(pass->input);
  from_input.units = from_state.units = pass->width;
  from_input.input_type = from_state.input_type = pass->input->dtype;
  RQ_TRY(rq_plan_product(claims, &from_input, &planned->input));
  RQ_TRY(plan_feedback(claims, pass, from_state, planned));
  planned->input_at = rq_claim_buffer(claims, from_input.rows, pass->width * SUM_BYTES);
  planned->state_at = rq_claim_buffer(claims, pass->batch, pass->width * SUM_BYTES);
  if (!pass->aux) return RQ_OK;
  if (!aux_weights) return rq_invalid(claims->node, pass->aux, "only some of the gates have weights for it");
  const rq_product from_aux = {from_input.rows, features(pass->aux), pass->width, aux_weights,
                               .input_type = RQ_FLOAT32};
  return rq_plan_product(claims, &from_aux, &planned->aux);
}

rq_status rq_finish_passes(rq_passes *plan) {
  rq_claims *claims = &plan->claims;
  const rq_node *node = claims->node;
  const rq_tensor *input = rq_input(node, 0);
  for (size_t i = 0; i < plan->count; i++) {
    rq_pass *pass = &plan->passes[i];
    RQ_TRY(rq_expect_same_dtype(node, pass->state.tensor, input));
    if (pass->projection) pass->hidden_at = rq_claim_buffer(claims, pass->batch, pass->width * SUM_BYTES);
    if (pass->aux) pass->aux_at = rq_claim_buffer(claims, pass->steps * pass->batch, pass->width * SUM_BYTES);
  }
  plan->layers_at = rq_settle_claims(claims);
  for (size_t i = 0; i < node->output_count; i++) {
    rq_shape shape = input->shape;
    shape.rank--;
    if (plan->last_only) shape.dims[0] = 1;
    const size_t columns = plan->passes[i].outputs + (plan->merged ? plan->passes[1].outputs : 0);
    RQ_TRY(rq_append_axis(node, &shape, (int64_t)columns));
    RQ_TRY(rq_expect_same_dtype(node, rq_output(node, i), input));
    RQ_TRY(rq_define_output(node, i, &shape));
  }
  return RQ_OK;
}

/* A pass while it runs. */
typedef struct {
  const rq_pass *pass;
  char *scratch, *layer_scratch;
  rq_pool *pool;
  char *state, *cells;
} walk;

static void multiply(const walk *w, const rq_layer *layer, const void *input, void *output) {
  rq_run_layer(layer, 0, input, output, w->layer_scratch, w->pool);
}

static void take_inputs(const walk *w, const rq_gate *gate) {
  const rq_pass *pass = w->pass;
  void *sums = w->scratch + gate->input_at, *extra = w->scratch + pass->aux_at;
  if (gate->input) multiply(w, gate->input, pass->input->data, sums);
  if (!gate->aux) return;
  multiply(w, gate->aux, pass->aux->data, extra);
  rq_add_floats(pass->steps * pass->batch * pass->width, extra, sums);
}

static void feed_back(const walk *w, const rq_gate *gate) {
  const size_t width = w->pass->width;
  void *sums = w->scratch + gate->state_at;
  if (gate->state) multiply(w, gate->state, w->state, sums);
  for (size_t item = 0; gate->diagonal && item < w->pass->batch; item++)
    rq_multiply_floats(width, gate->diagonal->data, (float *)w->state + item * width,
                       (float *)sums + item * width);
}

/* `row` is where this step of the item lies in the input. */
static void update_item(const walk *w, size_t item, size_t row) {
  const rq_pass *pass = w->pass;
  rq_time_step step = {.hidden = w->state + item * pass->outputs * rq_dtype_size(pass->input->dtype)};
  if (pass->projection)
    step.hidden = w->scratch + pass->hidden_at +
                  item * pass->width * rq_dtype_size(pass->projection->spec.conv.input_type);
  if (w->cells) step.cells = w->cells + item * pass->width * rq_dtype_size(pass->cells.tensor->dtype);
  for (size_t g = 0; g < RQ_MAX_GATES; g++) {
    if (!pass->gates[g].input) continue;
    step.from_input[g] = w->scratch + pass->gates[g].input_at + row * pass->width * SUM_BYTES;
    step.from_state[g] = w->scratch + pass->gates[g].state_at + item * pass->width * SUM_BYTES;
  }
  pass->update(pass, &step);
}

static void run_pass(const rq_node *node, const rq_passes *plan, bool backward) {
  const rq_pass *pass = &plan->passes[backward];
  char *scratch = rq_scratch(node);
  const walk w = {pass,
                  scratch,
                  scratch + plan->layers_at,
                  node->host->pool,
                  rq_open_state(node, &pass->state),
                  pass->cells.tensor ? rq_open_state(node, &pass->cells) : NULL};
  const rq_tensor *output = rq_output(node, backward && !plan->merged);
  const size_t size = rq_dtype_size(output->dtype), bytes = pass->outputs * size,
               stride = features(output) * size;
  char *results = (char *)output->data + (backward ? stride - bytes : 0);
  const size_t step_rows = plan->time_major ? pass->batch : 1, item_rows = plan->time_major ? 1 : pass->steps;

  for (size_t g = 0; g < RQ_MAX_GATES; g++) take_inputs(&w, &pass->gates[g]);
  for (size_t taken = 0; taken < pass->steps; taken++) {
    const size_t first = (backward ? pass->steps - 1 - taken : taken) * step_rows;
    for (size_t g = 0; g < RQ_MAX_GATES; g++) feed_back(&w, &pass->gates[g]);
    for (size_t item = 0; item < pass->batch; item++) update_item(&w, item, first + item * item_rows);
    if (pass->projection) multiply(&w, pass->projection, scratch + pass->hidden_at, w.state);
    for (size_t item = 0; !plan->last_only && item < pass->batch; item++)
      memcpy(results + (first + item * item_rows) * stride, w.state + item * bytes, bytes);
  }
  if (plan->last_only) memcpy(results, w.state, pass->batch * bytes);
}

rq_status rq_recurrence_run(const rq_node *node) {
  const rq_passes *plan = node->plan;
  for (size_t i = 0; i < plan->count; i++) run_pass(node, plan, i);
  return RQ_OK;
}
