/* Decides whether a node is folded, planned or late, and runs it so that a long run can be interrupted. */
#include "runtime/instruction.h"

#include "base/os.h"
#include "ops/diagnostics/diagnose.h"
#include "runtime/worker.h"

/* An instruction that has been timed at less than this runs without polling for an interrupt. */
static const double QUICK_SECONDS = 0.05;

rq_status rq_give_own_memory(rq_tensor *tensor, rq_budget *budget) {
  RQ_TRY(rq_buffer_reserve(&tensor->own, budget, rq_bytes(tensor)));
  tensor->data = tensor->own.data;
  return RQ_OK;
}

static rq_status give_outputs_memory(const rq_node *node) {
  for (size_t i = 0; i < node->output_count; i++)
    RQ_TRY(rq_give_own_memory(node->outputs[i], node->memory.budget));
  return RQ_OK;
}

rq_status rq_grant_scratch(rq_host *host, rq_budget *budget) {
  return rq_buffer_reserve(&host->scratch, budget, host->scratch_needed);
}

static void release_plan(rq_node *node) {
  if (node->plan && node->op->release) node->op->release(node);
  node->plan = NULL;
}

void rq_destroy_instruction(rq_node *node) {
  release_plan(node);
  rq_region_free(&node->memory);
}

static rq_status make_plan(rq_node *node) {
  release_plan(node);
  rq_region_rewind(&node->memory);
  node->kernel = "generic";
  node->needs_values = false;
  node->seconds = 0;
  node->prepared_at = 0;
  if (node->late) rq_forget_scratch_requests(node->host);
  RQ_TRY(node->op->prepare(node));
  if (node->spec) RQ_TRY(rq_warn_of_diagnostics(node));
  if (node->late) {
    RQ_TRY(give_outputs_memory(node));
    RQ_TRY(rq_grant_scratch(node->host, node->memory.budget));
  }
  node->prepared_at = ++node->host->clock;
  return RQ_OK;
}

static bool has_work(const rq_node *node) {
  for (size_t i = 0; i < node->output_count; i++)
    if (node->outputs[i]->count) return true;
  return node->op->flags & RQ_OP_STATEFUL;
}

static rq_status run_interruptibly(rq_node *node) {
  rq_interrupt interrupt = {&node->host->worker->watch};
  rq_interrupt *outer = rq_set_interrupt(&interrupt);
  const double started = rq_now();
  rq_status status = node->op->run(node);
  rq_set_interrupt(outer);
  if (interrupt.fired) status = rq_cancellation();
  node->seconds = status == RQ_OK ? rq_now() - started : 0;
  return status;
}

static rq_status execute(rq_node *node) {
  if (!has_work(node)) return RQ_OK;
  return node->seconds > 0 && node->seconds < QUICK_SECONDS ? node->op->run(node) : run_interruptibly(node);
}

/* Outputs are known no sooner than the last input is. */
static rq_origin origin_of_outputs(const rq_node *node) {
  rq_origin origin = RQ_CONSTANT;
  for (size_t i = 0; i < node->input_count; i++) {
    const rq_tensor *input = node->inputs[i];
    if (!input) continue;
    if (input->origin == RQ_LATE) return RQ_LATE;
    if (!rq_is_known(input)) origin = RQ_COMPUTED;
    if (input->origin == RQ_FROM_SHAPES && origin == RQ_CONSTANT) origin = RQ_FROM_SHAPES;
  }
  if (node->op->flags & RQ_OP_SHAPE_ONLY) return RQ_FROM_SHAPES;
  return node->op->flags & RQ_OP_STATEFUL ? RQ_COMPUTED : origin;
}

/* Lays the outputs one after another in `buffer`, if there is one. Returns the bytes that they take. */
static size_t lay_outputs(const rq_node *node, char *buffer) {
  size_t bytes = 0;
  for (size_t i = 0; i < node->output_count; i++) {
    if (buffer) node->outputs[i]->data = buffer + bytes;
    bytes += rq_size_aligned(rq_bytes(node->outputs[i]));
  }
  return bytes;
}

static rq_status compute_into(const void *node, void *buffer) {
  lay_outputs(node, buffer);
  return execute((rq_node *)node);
}

/* What follows from constants alone is computed once for all workers. What follows from shapes is not. */
static rq_status fold(rq_node *node, rq_origin origin) {
  RQ_TRY(rq_grant_scratch(node->host, node->memory.budget));
  if (origin == RQ_FROM_SHAPES) {
    RQ_TRY(give_outputs_memory(node));
    return execute(node);
  }
  const void *buffer;
  RQ_TRY(rq_shared_buffer(node, (rq_shared_key){0}, lay_outputs(node, NULL), compute_into, node, &buffer));
  lay_outputs(node, (char *)buffer);
  return RQ_OK;
}

rq_status rq_prepare_instruction(rq_node *node, bool *must_run) {
  rq_origin origin = origin_of_outputs(node);
  node->late = false;
  node->prepared_at = 0;
  const rq_status status = origin == RQ_LATE ? RQ_DEFERRED : make_plan(node);
  if (status == RQ_DEFERRED) {
    origin = RQ_LATE;
    node->late = true;
  } else {
    RQ_TRY(status);
  }
  for (size_t i = 0; i < node->output_count; i++) {
    node->outputs[i]->origin = origin;
    node->outputs[i]->data = NULL;
  }
  *must_run = origin == RQ_COMPUTED || origin == RQ_LATE;
  if (*must_run) return RQ_OK;
  node->kernel = "folded";
  const rq_status folded = fold(node, origin);
  return folded == RQ_INVALID_ARGUMENT ? RQ_INVALID_MODEL : folded; /* bad data here is the model's own */
}

/* A late node keeps its plan until an input's shape changes, unless the plan depends on values. */
static bool plan_is_stale(const rq_node *node) {
  for (size_t i = 0; i < node->input_count; i++)
    if (node->inputs[i] && node->inputs[i]->shaped_at > node->prepared_at) return true;
  return !node->prepared_at || node->needs_values;
}

rq_status rq_run_instruction(rq_node *node) {
  if (node->late && plan_is_stale(node)) RQ_TRY(make_plan(node));
  return execute(node);
}
