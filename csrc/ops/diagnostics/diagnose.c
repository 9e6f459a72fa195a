/* Matches nodes to coverage rows and to diagnostics, and words what is found. */
#include "ops/diagnostics/diagnose.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "ops/diagnostics/conditions.h"
#include "ops/warnings.h"

typedef struct {
  char text[320];
} sentence;

/* The rows of each file in this folder, ended by one without an id. */
/* clang-format off */
#define EACH_TABLE(X)           \
  X(rq_layer_diagnostics)       \
  X(rq_elementwise_diagnostics) \
  X(rq_other_diagnostics)       \
  X(rq_overflow_diagnostics)    \
  X(rq_scale_diagnostics)       \
  X(rq_micro_diagnostics)       \
  X(rq_vendor_diagnostics)      \
  X(rq_one_diagnostics)         \
  X(rq_luci_diagnostics)        \
  X(rq_onert_micro_diagnostics) \
  /* end of the list */
/* clang-format on */

#define DECLARATION(table) extern const rq_diagnostic table[];
#define ELEMENT(table) table,
EACH_TABLE(DECLARATION)
static const rq_diagnostic *const tables[] = {EACH_TABLE(ELEMENT)};

const rq_diagnostic rq_gap_diagnostic = {
    "gap", RQ_GAP, .remedy = "Use types that the target has; the table of operators lists them."};

const rq_diagnostic *rq_diagnostic_at(size_t position) {
  for (size_t table = 0; table < RQ_COUNT_OF(tables); table++)
    for (const rq_diagnostic *row = tables[table]; row->id; row++)
      if (position-- == 0) return row;
  return NULL;
}

static const rq_tensor *partner_of(const rq_node *node, const rq_coverage *row) {
  if (row->partner == RQ_NO_PARTNER) return NULL;
  return row->partner == RQ_RESULT ? rq_output(node, 0) : rq_input(node, (size_t)row->partner);
}

static bool has_several_scales(const rq_tensor *tensor) { return tensor->spec->quantization.count > 1; }

static bool describes(const rq_coverage *row, const rq_tensor *partner) {
  if (!partner) return true;
  const rq_scales scales = has_several_scales(partner) ? RQ_SEVERAL_SCALES : RQ_ONE_SCALE;
  return rq_dtype_in(partner->dtype, row->partner_types) &&
         (row->scales == RQ_ANY_SCALES || row->scales == scales);
}

/* Whether `target` lacks the node's form. If so, says which that is. */
static bool find_gap(const rq_node *node, const rq_target *target, sentence *gap) {
  const rq_tensor *input = rq_input(node, (size_t)node->op->typed_input), *partner = NULL;
  const rq_dtype dtype = input ? input->dtype : RQ_RESOURCE;
  for (const rq_coverage *row = target->coverage; row->op; row++) {
    if (strcmp(row->op, node->op->name) != 0) continue;
    partner = partner_of(node, row);
    if (describes(row, partner) && rq_dtype_in(dtype, row->types)) return false;
  }
  char detail[64] = "";
  const bool is_result = node->output_count && partner == rq_output(node, 0);
  if (partner)
    snprintf(detail, sizeof detail, is_result ? " to %s%s" : " with %s%s weights",
             has_several_scales(partner) ? "per-channel " : "", rq_dtype_name(partner->dtype));
  snprintf(gap->text, sizeof gap->text, "target %s has no working %s%s%s%s", target->name, node->op->name,
           input ? " on " : "", input ? rq_dtype_name(dtype) : "", detail);
  return true;
}

rq_status rq_settle_target(rq_node *node) {
  const rq_target *target = node->target;
  sentence gap;
  node->is_lacking = find_gap(node, target, &gap);
  if (!node->is_lacking) return RQ_OK;
  node->target = target->fallback;
  if (node->target == target) return rq_warn(node, "%s; requant computes it all the same", gap.text);
  return rq_warn(node, "%s; requant computes it with the arithmetic of %s", gap.text, node->target->name);
}

static sentence describe(const rq_node *node, const rq_target *target, const rq_diagnostic *row) {
  sentence said;
  snprintf(said.text, sizeof said.text, "%s of target %s %s %s", node->op->name, target->name, row->effect,
           row->condition);
  return said;
}

static const rq_tensor *culprit_of(const rq_node *node, const rq_target *target, const rq_diagnostic *row) {
  return row->test && rq_lists_op(row->ops, node->op->name) && rq_evidence_of(target, row->id)
             ? row->test(node)
             : NULL;
}

rq_status rq_diagnose(const rq_node *node, const rq_target *target, rq_listener_fn *listener, void *context) {
  for (size_t table = 0; table < RQ_COUNT_OF(tables); table++)
    for (const rq_diagnostic *row = tables[table]; row->id; row++) {
      const rq_tensor *culprit = culprit_of(node, target, row);
      if (culprit) RQ_TRY(listener(context, node, culprit, row, describe(node, target, row).text));
    }
  sentence gap;
  return find_gap(node, target, &gap) ? listener(context, node, NULL, &rq_gap_diagnostic, gap.text) : RQ_OK;
}

static rq_status warn(const rq_node *node, const rq_diagnostic *row) {
  return rq_warn(node, "%s; requant %s", describe(node, node->target, row).text,
                 row->kind == RQ_QUIRK ? "does the same" : "gives the right answer");
}

/* A node that the target lacks has had its warning, and the fallback's bugs are beside the point. */
rq_status rq_warn_of_diagnostics(const rq_node *node) {
  for (size_t table = 0; table < RQ_COUNT_OF(tables) && !node->is_lacking; table++)
    for (const rq_diagnostic *row = tables[table]; row->id; row++)
      if (row->notice == RQ_WARNS && culprit_of(node, node->target, row)) RQ_TRY(warn(node, row));
  return RQ_OK;
}

rq_status rq_warn_of(const rq_node *node, const char *id) {
  if (node->is_lacking || !rq_evidence_of(node->target, id)) return RQ_OK;
  for (size_t table = 0; table < RQ_COUNT_OF(tables); table++)
    for (const rq_diagnostic *row = tables[table]; row->id; row++)
      if (strcmp(row->id, id) == 0) return warn(node, row);
  assert(!"a target lists only ids that the table has");
  return RQ_OK;
}
