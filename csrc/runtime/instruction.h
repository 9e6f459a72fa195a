/* Preparing and running one node. Preparing it has one of three outcomes:
 *
 *   folded   its inputs are known, so it runs at once and its outputs become known too (constant folding);
 *   planned  its output shapes are known, and it runs on each call;
 *   late     a shape depends on data, so it is prepared during the call, into memory of its own.
 *
 * A node that is left to run, planned or late, is an instruction of its frame. So is what fusion or a
 * backend puts in the place of several. Call order: prepare; run any number of times, or prepare again;
 * destroy. */
#ifndef RQ_RUNTIME_INSTRUCTION_H
#define RQ_RUNTIME_INSTRUCTION_H

#include "ops/op.h"

/* Sets *must_run unless the node was folded. */
rq_status rq_prepare_instruction(rq_node *node, bool *must_run);
rq_status rq_run_instruction(rq_node *node);
void rq_destroy_instruction(rq_node *node);

/* Points tensor->data at memory of its own, large enough for its shape. */
rq_status rq_give_own_memory(rq_tensor *tensor, rq_budget *budget);

/* Planning starts by forgetting earlier requests for scratch and ends by granting its own. So scratch grows
 * once, to the largest request, and a plan that fails does not make later calls allocate for it. */
static inline void rq_forget_scratch_requests(rq_host *host) { host->scratch_needed = 0; }
rq_status rq_grant_scratch(rq_host *host, rq_budget *budget);

#endif
