/* Operators that run other subgraphs. Their outputs are late:
 * a shape is known only once the callee has run. */
#include "ops/control/control.h"
#include "ops/control/resources.h"
#include "ops/expect.h"
#include "ops/options.h"

typedef struct {
  size_t count;
  rq_tensor *const *at;
} values;

/* The subgraphs that a node may call. The graph has checked the range of each number, and for recursion. */
typedef struct {
  size_t first, second;
} callees;

static rq_status plan_calls(rq_node *node, const char *first, const char *second) {
  if (!rq_find_option(node, first) || !rq_find_option(node, second))
    return rq_invalid(node, NULL, "it needs the option %s", rq_find_option(node, first) ? second : first);
  if (node->output_count && !node->late) return RQ_DEFERRED;
  const callees plan = {(size_t)rq_option_int(node, first, 0), (size_t)rq_option_int(node, second, 0)};
  return rq_store_plan(node, &plan, sizeof plan);
}

static rq_status call(const rq_node *node, size_t subgraph, values arguments, size_t expected,
                      values *results) {
  RQ_TRY(
      node->host->call(node->host, subgraph, arguments.count, arguments.at, &results->count, &results->at));
  if (results->count == expected) return RQ_OK;
  return rq_invalid(node, NULL, "subgraph %zu has %zu outputs, not %zu", subgraph, results->count, expected);
}

static rq_status publish(const rq_node *node, rq_tensor *const *results) {
  for (size_t i = 0; i < node->output_count; i++) {
    RQ_TRY(rq_expect_same_dtype(node, rq_output(node, i), results[i]));
    RQ_TRY(rq_assign_tensor(node, rq_output(node, i), &results[i]->shape, results[i]->data));
  }
  return RQ_OK;
}

static rq_status call_and_publish(const rq_node *node, size_t subgraph, values arguments) {
  values results;
  RQ_TRY(call(node, subgraph, arguments, node->output_count, &results));
  return publish(node, results.at);
}

static rq_status read_condition(const rq_node *node, const rq_tensor *condition, bool *holds) {
  RQ_TRY(rq_expect_dtype(node, condition, RQ_B8));
  RQ_TRY(rq_expect_count(node, condition, 1));
  *holds = rq_load_int(RQ_BOOL, condition->data, 0);
  return RQ_OK;
}

rq_status rq_if_prepare(rq_node *node) {
  return plan_calls(node, "then_subgraph_index", "else_subgraph_index");
}

rq_status rq_if_run(const rq_node *node) {
  const callees *branches = node->plan;
  bool holds;
  RQ_TRY(read_condition(node, rq_input(node, 0), &holds));
  return call_and_publish(node, holds ? branches->first : branches->second,
                          (values){node->input_count - 1, node->inputs + 1});
}

rq_status rq_while_prepare(rq_node *node) {
  if (node->input_count != node->output_count)
    return rq_invalid(node, NULL, "it has %zu inputs but %zu outputs", node->input_count, node->output_count);
  return plan_calls(node, "cond_subgraph_index", "body_subgraph_index");
}

/* The outputs carry the loop's values, so these may change shape from one turn to the next. */
rq_status rq_while_run(const rq_node *node) {
  const callees *loop = node->plan;
  const values carried = {node->output_count, node->outputs};
  RQ_TRY(publish(node, node->inputs));
  for (;;) {
    values verdict;
    bool holds;
    RQ_TRY(call(node, loop->first, carried, 1, &verdict));
    RQ_TRY(read_condition(node, verdict.at[0], &holds));
    if (!holds) return RQ_OK;
    RQ_TRY(call_and_publish(node, loop->second, carried));
  }
}

rq_status rq_composite_prepare(rq_node *node) {
  return plan_calls(node, "decomposition_subgraph_index", "decomposition_subgraph_index");
}

rq_status rq_composite_run(const rq_node *node) {
  const callees *decomposition = node->plan;
  return call_and_publish(node, decomposition->first, (values){node->input_count, node->inputs});
}

rq_status rq_call_once_prepare(rq_node *node) {
  return plan_calls(node, "init_subgraph_index", "init_subgraph_index");
}

rq_status rq_call_once_run(const rq_node *node) {
  const size_t subgraph = ((const callees *)node->plan)->first;
  uint8_t *called = &node->host->resources->called[subgraph / 8];
  if (*called >> subgraph % 8 & 1) return RQ_OK;
  RQ_TRY(call_and_publish(node, subgraph, (values){0}));
  *called |= 1 << subgraph % 8;
  return RQ_OK;
}
