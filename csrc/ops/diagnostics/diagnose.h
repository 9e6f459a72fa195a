/* Holds a node against its target: whether the target has the operator in these types, and which of the
 * target's bugs and refusals apply. */
#ifndef RQ_OPS_DIAGNOSTICS_DIAGNOSE_H
#define RQ_OPS_DIAGNOSTICS_DIAGNOSE_H

#include "ops/diagnostics/table.h"

/* Is told of one diagnostic. `tensor` may be NULL, and `text` lasts only for the call. */
typedef rq_status rq_listener_fn(void *context, const rq_node *node, const rq_tensor *tensor,
                                 const rq_diagnostic *diagnostic, const char *text);

/* Tells `listener` of all that applies to `node` on `target` and shows without data. */
rq_status rq_diagnose(const rq_node *node, const rq_target *target, rq_listener_fn *listener, void *context);

/* For a new node. If its target lacks the operator in these types, warns and gives it the fallback. */
rq_status rq_settle_target(rq_node *node);

/* For a node that has been prepared: warns of each row that applies and is marked RQ_WARNS. */
rq_status rq_warn_of_diagnostics(const rq_node *node);

/* For a node whose data meets the condition of the row `id`. Warns if its target has that. */
rq_status rq_warn_of(const rq_node *node, const char *id);

#endif
