/* Holds a graph against the operator table, so that a user learns of everything unsupported at once. */
#include <string.h>

#include "ops/expect.h"
#include "ops/table.h"
#include "runtime/graph.h"

enum { UNVISITED = 0, VISITING = UINT8_MAX, MAX_GAPS = 48 };

/* An operator that is missing, or that lacks a type. */
typedef struct {
  const char *op;
  rq_dtype dtype; /* RQ_DTYPE_COUNT if the whole operator is missing */
  size_t subgraph, first_node, nodes;
} gap;

typedef struct {
  const rq_graph *graph;
  uint8_t depth[RQ_MAX_SUBGRAPHS]; /* of the deepest chain of calls from each subgraph, itself included */
  gap gaps[MAX_GAPS];
  size_t gap_count;
} inventory;

static void note_gap(inventory *found, gap new) {
  for (gap *old = found->gaps; old < found->gaps + found->gap_count; old++) {
    if (old->dtype != new.dtype || strcmp(old->op, new.op) != 0) continue;
    old->nodes++;
    return;
  }
  if (found->gap_count < MAX_GAPS) found->gaps[found->gap_count++] = new;
}

static rq_status report_gaps(const inventory *found) {
  rq_set_message("the model needs what requant cannot run:");
  for (const gap *g = found->gaps; g < found->gaps + found->gap_count; g++) {
    rq_add_message("\n  %s", g->op);
    if (g->dtype != RQ_DTYPE_COUNT)
      rq_add_message(" on %s", rq_dtype_name(g->dtype));
    else if (rq_find_op(g->op))
      rq_add_message(" as a custom operator");
    rq_add_message(", at node %zu", g->first_node);
    if (g->subgraph) rq_add_message(" of subgraph %zu", g->subgraph);
    if (g->nodes > 1) rq_add_message(" and %zu more", g->nodes - 1);
    if (g->dtype == RQ_DTYPE_COUNT) continue;
    rq_add_message("; it takes ");
    rq_add_dtype_names(rq_find_op(g->op)->types);
  }
  if (found->gap_count == MAX_GAPS) rq_add_message("\n  and perhaps more");
  return RQ_UNSUPPORTED;
}

static rq_status check_arity(const rq_node *node) {
  const rq_op *op = node->op;
  const rq_indices inputs = node->spec->inputs;
  if (inputs.count < (size_t)op->min_inputs)
    return rq_invalid(node, NULL, "it has %zu inputs, but needs at least %d", inputs.count, op->min_inputs);
  if (inputs.count > (size_t)op->max_inputs)
    return rq_invalid(node, NULL, "it has %zu inputs, but takes at most %d", inputs.count, op->max_inputs);
  for (size_t i = 0; i < (op->max_inputs == RQ_MANY ? inputs.count : (size_t)op->min_inputs); i++)
    if (inputs.at[i] < 0) return rq_invalid(node, NULL, "input %zu is needed but left out", i);
  if (op->outputs != RQ_MANY && node->spec->outputs.count != (size_t)op->outputs)
    return rq_invalid(node, NULL, "it has %zu outputs, not %d", node->spec->outputs.count, op->outputs);
  return RQ_OK;
}

static const rq_op *op_of(const rq_node_spec *spec) {
  const rq_op *op = rq_find_op(spec->op);
  return op && spec->is_custom && !(op->flags & RQ_OP_CUSTOM) ? NULL : op;
}

/* The type of the main input if the operator does not take it, or else RQ_DTYPE_COUNT. */
static rq_dtype refused_type(const rq_subgraph *subgraph, const rq_node *node) {
  const rq_indices inputs = node->spec->inputs;
  if ((size_t)node->op->typed_input >= inputs.count) return RQ_DTYPE_COUNT;
  const rq_dtype dtype = subgraph->tensors[inputs.at[node->op->typed_input]].dtype;
  return rq_dtype_in(dtype, node->op->types) ? RQ_DTYPE_COUNT : dtype;
}

const rq_op *rq_runnable_op(const rq_subgraph *subgraph, const rq_node_spec *spec) {
  const rq_node node = {.op = op_of(spec), .spec = spec};
  return node.op && check_arity(&node) == RQ_OK && refused_type(subgraph, &node) == RQ_DTYPE_COUNT ? node.op
                                                                                                   : NULL;
}

bool rq_names_subgraph(const rq_option *option) { return strstr(option->name, "subgraph_index"); }

static rq_status too_deep(void) {
  return rq_fail(RQ_UNSUPPORTED, "subgraphs call each other more than %d deep", RQ_MAX_CALL_DEPTH);
}

/* NOLINTNEXTLINE(misc-no-recursion): `level` bounds it */
static rq_status visit(inventory *found, size_t index, int level) {
  if (level > RQ_MAX_CALL_DEPTH) return too_deep();
  const rq_subgraph *subgraph = rq_subgraph_at(found->graph, index);
  int depth = 1;
  found->depth[index] = VISITING;
  for (size_t i = 0; i < subgraph->node_count; i++) {
    const rq_node_spec *spec = &subgraph->nodes[i];
    const rq_node node = {.op = op_of(spec), .spec = spec, .subgraph = index, .index = i};
    if (!node.op) {
      note_gap(found, (gap){spec->op, RQ_DTYPE_COUNT, index, i, 1});
      continue;
    }
    RQ_TRY(check_arity(&node));
    const rq_dtype refused = refused_type(subgraph, &node);
    if (refused != RQ_DTYPE_COUNT) note_gap(found, (gap){spec->op, refused, index, i, 1});
    for (size_t k = 0; k < spec->option_count; k++) {
      const rq_option *option = &spec->options[k];
      if (!rq_names_subgraph(option)) continue;
      const uint64_t callee = (uint64_t)option->integer;
      if (option->kind != RQ_OPTION_INT || callee >= found->graph->subgraph_count)
        return rq_invalid(&node, NULL, "its %s names no subgraph", option->name);
      if (found->depth[callee] == VISITING)
        return rq_invalid(&node, NULL, "it calls subgraph %zu recursively, from within itself",
                          (size_t)callee);
      if (found->depth[callee] == UNVISITED) RQ_TRY(visit(found, callee, level + 1));
      depth = (int)rq_max(depth, found->depth[callee] + 1);
    }
  }
  found->depth[index] = (uint8_t)depth;
  return depth > RQ_MAX_CALL_DEPTH ? too_deep() : RQ_OK;
}

rq_status rq_check_runnable(const rq_graph *graph, size_t entry) {
  if (entry >= graph->subgraph_count)
    return rq_fail(RQ_INVALID_ARGUMENT, "the model has no subgraph %zu", entry);
  inventory found = {.graph = graph};
  RQ_TRY(visit(&found, entry, 1));
  return found.gap_count ? report_gaps(&found) : RQ_OK;
}
