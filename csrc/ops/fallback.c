#include "ops/fallback.h"

#include <stdio.h>
#include <string.h>

#include "ops/warnings.h"
#include "quant/targets/coverage.h"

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

static rq_status warn_of_gap(const rq_node *node, const rq_tensor *input, const rq_tensor *partner) {
  char detail[64] = "";
  const bool is_result = node->output_count && partner == rq_output(node, 0);
  if (partner)
    snprintf(detail, sizeof detail, is_result ? " to %s%s" : " with %s%s weights",
             has_several_scales(partner) ? "per-channel " : "", rq_dtype_name(partner->dtype));
  const char *how = node->target == RQ_TARGET_LITERT ? "all the same" : "with the arithmetic of litert";
  return rq_warn(node, "target %s has no working %s%s%s%s; requant computes it %s",
                 rq_target_name(node->target), node->op->name, input ? " on " : "",
                 input ? rq_dtype_name(input->dtype) : "", detail, how);
}

rq_status rq_settle_target(rq_node *node) {
  const rq_tensor *input = rq_input(node, (size_t)node->op->typed_input), *partner = NULL;
  const rq_dtype dtype = input ? input->dtype : RQ_RESOURCE;
  for (const rq_coverage *row = rq_coverage_table; row->op; row++) {
    if (strcmp(row->op, node->op->name) != 0) continue;
    partner = partner_of(node, row);
    if (describes(row, partner) && rq_dtype_in(dtype, row->types[node->target])) return RQ_OK;
  }
  RQ_TRY(warn_of_gap(node, input, partner));
  node->target = RQ_TARGET_LITERT;
  return RQ_OK;
}

rq_status rq_note_fault(const rq_node *node, rq_fault fault) {
  if (!rq_has_fault(node->target, fault)) return RQ_OK;
  return rq_warn(node, "%s of target %s %s; requant gives the right answer", node->op->name,
                 rq_target_name(node->target), rq_faults[fault].effect);
}
