/* Deriving one target from another. */
#include "targets/define.h"

#include <assert.h>
#include <string.h>

void rq_derive_target(rq_target *target, const char *name, const char *base) {
  const rq_target *original = rq_earlier_target(base);
  *target = *original;
  target->base = original;
  target->name = name;
  target->runtime = target->checked = NULL;
}

void rq_forget_kernels(rq_target *target) {
  for (rq_coverage *row = target->coverage; row->op; row++) row->types = 0;
  memset(target->diagnostics, 0, sizeof target->diagnostics);
}

static bool is_same_form(const rq_coverage *a, const rq_coverage *b) {
  return strcmp(a->op, b->op) == 0 && a->partner_types == b->partner_types && a->scales == b->scales;
}

void rq_amend_coverage(rq_target *target, const rq_coverage *rows) {
  for (; rows->op; rows++) {
    rq_coverage *row = target->coverage;
    while (row->op && !is_same_form(row, rows)) row++;
    assert(row->op || !target->base); /* the first target lists every form */
    assert(row + 1 < target->coverage + RQ_MAX_FORMS);
    *row = *rows;
  }
}

void rq_amend_diagnostics(rq_target *target, const rq_known_diagnostic *rows) {
  for (; rows->id; rows++) {
    rq_known_diagnostic *row = target->diagnostics;
    while (row->id && strcmp(row->id, rows->id) != 0) row++;
    assert(row + 1 < target->diagnostics + RQ_MAX_DIAGNOSTICS);
    *row = *rows;
  }
}
