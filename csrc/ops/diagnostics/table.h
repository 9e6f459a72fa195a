/* The table of the runtimes' bugs and refusals. Warnings, lint and the manual all come from it.
 *
 * To add one, write its condition and its row in the file for its kind of operator, and list its id in each
 * target that has it. A new file's rows also go in the list in diagnose.c. */
#ifndef RQ_OPS_DIAGNOSTICS_TABLE_H
#define RQ_OPS_DIAGNOSTICS_TABLE_H

#include "ops/op.h"

typedef enum {
  RQ_BUG,         /* the runtime computes the node wrongly, and requant rightly */
  RQ_REFUSAL,     /* the runtime rejects the node, aborts or crashes, and requant computes it */
  RQ_QUIRK,       /* the runtime ignores something that the file says, and so does requant */
  RQ_UNDELEGATED, /* a delegate leaves the node to slower kernels, which requant follows */
  RQ_GAP,         /* the runtime lacks the operator in these types */
} rq_diagnostic_kind;

typedef enum {
  RQ_WARNS,         /* a node that meets the condition gets a warning and a finding */
  RQ_LINT_ONLY,     /* a finding only: it takes certain data to go wrong, or requant gives the same bytes */
  RQ_WARNS_ON_DATA, /* a finding; the operator calls rq_warn_of when the data shows it */
  /* A warning and a finding, whose condition takes more of the file than one node. It has no `test` here,
   * but one in python/requant/_targets/model_conditions.py. */
  RQ_WARNS_OF_MODEL
} rq_diagnostic_notice;

/* Returns the tensor to blame, or NULL if the node is not affected. It may be given a node that could not be
 * prepared, so it can rely only on the arity and the main type that the operator's row demands. */
typedef const rq_tensor *rq_condition_fn(const rq_node *node);

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the fields are in the order that a row reads */
typedef struct {
  const char *id;
  rq_diagnostic_kind kind;
  const char *ops;       /* separated by spaces; empty if it is about the whole model */
  rq_condition_fn *test; /* NULL if requant cannot detect it, so that only the manual tells of it */
  const char *effect;    /* these two make a sentence: "ADD of target litert EFFECT CONDITION" */
  const char *condition;
  const char *remedy;
  rq_diagnostic_notice notice;
} rq_diagnostic;

/* Stands for every form that a target's coverage leaves out. It is not a row of the table. */
extern const rq_diagnostic rq_gap_diagnostic;

/* NULL past the last row. */
const rq_diagnostic *rq_diagnostic_at(size_t position);

#endif
