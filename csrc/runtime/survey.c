/* Walks each subgraph once: a called one at the shapes that its first caller passes, any other at the shapes
 * that it declares. Where a node fails or is late, its outputs take their declared shapes so that the walk
 * can go on. */
#include "runtime/survey.h"

#include <string.h>

#include "ops/diagnostics/diagnose.h"
#include "ops/table.h"
#include "runtime/instruction.h"
#include "runtime/interpreter.h"

typedef struct {
  rq_interpreter *interpreter;
  const uint8_t *has_placeholders;
  rq_region *memory;
  rq_record **end;
  size_t failures;
  bool visited[RQ_MAX_SUBGRAPHS];
} survey;

typedef struct {
  rq_frame *frame;
  bool *is_guessed; /* for each tensor, whether a real call may give it another shape */
  int depth;        /* of calls */
} walk;

static rq_status keep(survey *all, rq_record record) {
  record.text = rq_region_copy(all->memory, record.text, strlen(record.text) + 1, 1);
  *all->end = record.text ? rq_region_copy(all->memory, &record, 1, sizeof record) : NULL;
  if (!*all->end) return RQ_NO_MEMORY;
  all->end = &(*all->end)->next;
  return RQ_OK;
}

static rq_status keep_diagnostic(void *all, const rq_node *node, const rq_tensor *tensor,
                                 const rq_diagnostic *diagnostic, const char *text) {
  return keep(all, (rq_record){diagnostic, RQ_OK, rq_site_of(node, tensor), text});
}

/* Records `status` if it is a failure, at the place that was last blamed. */
static rq_status keep_failure(survey *all, rq_status status) {
  if (status == RQ_OK || status == RQ_CANCELLED) return status;
  all->failures++;
  return keep(all, (rq_record){NULL, status, *rq_blamed_site(), rq_error_message()});
}

static void assume_declared_outputs(const walk *at, const rq_node *node, bool is_guess) {
  for (size_t i = 0; i < node->output_count; i++) {
    rq_tensor *output = node->outputs[i];
    rq_reshape_tensor(node->host, output, &output->spec->shape);
    output->origin = RQ_COMPUTED;
    output->data = NULL;
    at->is_guessed[output->index] = is_guess || !output->shape.rank; /* writers often leave a shape out */
  }
}

static rq_status visit_subgraph(survey *all, size_t index, const walk *outer, const rq_node *caller);

/* NOLINTNEXTLINE(misc-no-recursion): the depth bounds it */
static rq_status visit_callees(survey *all, const walk *at, const rq_node *node) {
  for (size_t i = 0; i < node->spec->option_count && at->depth < RQ_MAX_CALL_DEPTH; i++) {
    const rq_option *option = &node->spec->options[i];
    const uint64_t callee = (uint64_t)option->integer;
    if (rq_names_subgraph(option) && callee < all->interpreter->graph->subgraph_count &&
        !all->visited[callee])
      RQ_TRY(visit_subgraph(all, callee, at, node));
  }
  return RQ_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): see visit_callees */
static rq_status visit_node(survey *all, const walk *at, rq_node *node) {
  bool is_guess = false, must_run;
  for (size_t i = 0; i < node->input_count; i++)
    is_guess |= node->inputs[i] && at->is_guessed[node->inputs[i]->index];
  if (!node->op) { /* rq_check_runnable has said why */
    assume_declared_outputs(at, node, is_guess);
    return RQ_OK;
  }
  *rq_blamed_site() = rq_site_of(node, NULL);
  const rq_status status = rq_prepare_instruction(node, &must_run);
  if (!is_guess || status == RQ_CANCELLED) RQ_TRY(keep_failure(all, status));
  if (status != RQ_OK || node->late)
    assume_declared_outputs(at, node, is_guess || node->late);
  else
    for (size_t i = 0; i < node->output_count; i++) at->is_guessed[node->outputs[i]->index] = is_guess;
  RQ_TRY(rq_diagnose(node, all->interpreter->target, keep_diagnostic, all));
  return visit_callees(all, at, node);
}

/* Every input of a caller is an argument, but for the condition of an IF. */
static rq_status pass_arguments(const walk *outer, const rq_node *caller, const walk *at) {
  const size_t skipped = strcmp(caller->op->name, "IF") == 0 ? 1 : 0;
  RQ_TRY(rq_frame_expect_inputs(at->frame, caller->input_count - skipped));
  for (size_t i = 0; i + skipped < caller->input_count; i++) {
    const rq_tensor *argument = caller->inputs[i + skipped];
    if (!argument) continue;
    RQ_TRY(rq_frame_shape_input(at->frame, i, argument->dtype, &argument->shape));
    at->is_guessed[at->frame->inputs[i]->index] = outer->is_guessed[argument->index];
  }
  return RQ_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): see visit_callees */
static rq_status visit_frame(survey *all, size_t index, const walk *at, const walk *outer,
                             const rq_node *caller) {
  const rq_subgraph *subgraph = at->frame->subgraph;
  for (size_t i = 0; i < subgraph->inputs.count; i++)
    at->is_guessed[subgraph->inputs.at[i]] = all->has_placeholders[index];
  if (caller && pass_arguments(outer, caller, at) != RQ_OK) {
    rq_add_message(", in a call to subgraph %zu", index);
    *rq_blamed_site() = rq_site_of(caller, NULL);
    RQ_TRY(keep_failure(all, RQ_INVALID_MODEL));
  }
  for (size_t i = 0; i < subgraph->node_count; i++) {
    RQ_TRY(rq_poll(&at->frame->worker->watch));
    RQ_TRY(visit_node(all, at, &at->frame->nodes[i]));
  }
  return RQ_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): see visit_callees */
static rq_status visit_subgraph(survey *all, size_t index, const walk *outer, const rq_node *caller) {
  all->visited[index] = true;
  walk at = {.depth = outer ? outer->depth + 1 : 1};
  *rq_blamed_site() = (rq_site){(int32_t)index, -1, -1};
  const rq_status created = rq_frame_create(all->interpreter->main, index, RQ_FRAME_FAST, &at.frame);
  if (created != RQ_OK) return keep_failure(all, created);
  at.is_guessed = rq_region_alloc(all->memory, at.frame->subgraph->tensor_count, sizeof(bool));
  const rq_status status = at.is_guessed ? visit_frame(all, index, &at, outer, caller) : RQ_NO_MEMORY;
  rq_frame_destroy(at.frame);
  return status;
}

/* Nodes that are each fine can still need too much memory together. */
static rq_status plan_memory(rq_interpreter *interpreter) {
  rq_frame *frame;
  *rq_blamed_site() = (rq_site){0, -1, -1};
  RQ_TRY(rq_worker_frame(interpreter->main, 0, RQ_FRAME_FAST, &frame));
  return rq_frame_prepare(frame);
}

rq_status rq_survey(rq_interpreter *interpreter, const uint8_t *has_placeholders, rq_region *memory,
                    rq_record **records) {
  survey all = {interpreter, has_placeholders, memory, records};
  *records = NULL;
  for (size_t index = 0; index < interpreter->graph->subgraph_count; index++) {
    if (all.visited[index]) continue;
    *rq_blamed_site() = (rq_site){(int32_t)index, -1, -1};
    RQ_TRY(keep_failure(&all, rq_check_runnable(interpreter->graph, index)));
    RQ_TRY(visit_subgraph(&all, index, NULL, NULL));
  }
  if (all.failures || !interpreter->graph->subgraph_count || has_placeholders[0]) return RQ_OK;
  return keep_failure(&all, plan_memory(interpreter));
}
