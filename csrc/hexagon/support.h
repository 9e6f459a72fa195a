/* Whether the delegate takes one node, and what then becomes of it.
 *
 * The conditions are those of IsNodeSupportedByHexagon and CheckOpVersion in the delegate's utils.cc.
 * Those that hold for every operator are in support.c, and each operator's own in its rule
 * (lower/rules.h). */
#ifndef RQ_HEXAGON_SUPPORT_H
#define RQ_HEXAGON_SUPPORT_H

#include "hexagon/lower/lower.h"
#include "runtime/partition.h"

/* The verdict of an rq_judge_fn. `version` is the operator's in the file, or 0 to accept any. */
rq_status rq_judge_node(const rq_lowering *lowering, rq_node *node, int32_t version, const char **hazard);

#endif
