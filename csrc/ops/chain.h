/* Merges two element-wise nodes, of which the second reads the first, into one. It runs the same two kernels
 * in turn on a few kilobytes at a time, so results are unchanged, and the tensor between them never leaves
 * the first-level cache. A chain is an element-wise node too, and can be chained again. */
#ifndef RQ_OPS_CHAIN_H
#define RQ_OPS_CHAIN_H

#include "ops/op.h"

/* Whether two prepared nodes can be chained, and would gain from it. */
bool rq_can_chain(const rq_node *first, const rq_node *second);

/* Plans `chain`, which has the output of `second` and room for RQ_MAX_OPERANDS inputs, and sets those. Its
 * plan points into the plans of both nodes. */
rq_status rq_plan_chain(rq_node *chain, const rq_node *first, const rq_node *second);

#endif
