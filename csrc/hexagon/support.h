/* Whether one node can run on the DSP. */
#ifndef RQ_HEXAGON_SUPPORT_H
#define RQ_HEXAGON_SUPPORT_H

#include "hexagon/lower/lower.h"

/* Whether the frame has computed the node's results already, so that it never runs. */
static inline bool rq_is_folded(const rq_node *node) {
  return node->output_count && rq_is_known(node->outputs[0]);
}

/* RQ_OK if the delegate takes the node; `hazard` then says how it gets the result wrong, or is NULL.
 * RQ_UNSUPPORTED if it refuses the node, and RQ_DEVICE_FAILED if it takes the node but execution would fail;
 * the message gives the reason. `version` is the operator's in the file, or 0 to accept any. */
rq_status rq_judge_node(const rq_lowering *lowering, rq_node *node, int32_t version, const char **hazard);

#endif
