/* What happens where a target cannot be followed: because it lacks a form of an operator,
 * or gets it wrong. */
#ifndef RQ_OPS_FALLBACK_H
#define RQ_OPS_FALLBACK_H

#include "ops/op.h"
#include "quant/targets/faults.h"

/* For a new node. If its target lacks the operator in these types, warns and makes the target `litert`. */
rq_status rq_settle_target(rq_node *node);

/* For a node that meets the conditions of `fault`. Warns if its target has that fault. */
rq_status rq_note_fault(const rq_node *node, rq_fault fault);

#endif
