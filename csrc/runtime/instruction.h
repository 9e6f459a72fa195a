/* The life of one node. Preparing it has one of three outcomes:
 *   folded   its inputs are known, so it runs at once and its outputs become known too;
 *   planned  its output shapes are known, and it runs on each call;
 *   late     a shape depends on data, so it is prepared during the call, into memory of its own. */
#ifndef RQ_RUNTIME_INSTRUCTION_H
#define RQ_RUNTIME_INSTRUCTION_H

#include "ops/op.h"

rq_status rq_prepare_instruction(rq_node *node, bool *must_run);
rq_status rq_run_instruction(rq_node *node);
void rq_destroy_instruction(rq_node *node);

/* Points tensor->data at memory of its own, large enough for its shape. */
rq_status rq_give_own_memory(rq_tensor *tensor, rq_budget *budget);

/* Planning starts by forgetting earlier requests for scratch and ends by granting its own. So scratch grows
 * once, for the hungriest node, and a plan that fails leaves no claim on later calls. */
static inline void rq_forget_scratch_requests(rq_host *host) { host->scratch_needed = 0; }
rq_status rq_grant_scratch(rq_host *host, rq_budget *budget);

#endif
