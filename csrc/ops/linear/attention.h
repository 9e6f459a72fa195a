/* Merges attention into one instruction that takes a head at a time through it: a BATCH_MATMUL, the
 * element-wise nodes and the SOFTMAX after it, and the BATCH_MATMUL that reads the weights. Scores grow with
 * the square of the sequence's length, and this way only one head's exist at once for each thread.
 *
 * Each node keeps its plan and its kernels, so results are unchanged. */
#ifndef RQ_OPS_LINEAR_ATTENTION_H
#define RQ_OPS_LINEAR_ATTENTION_H

#include "ops/op.h"

extern const rq_op rq_attention_op;

/* Whether two prepared nodes can run head by head, and would gain from it. `first` may already do so, and
 * `second` may be a view. */
bool rq_can_run_by_heads(const rq_node *first, const rq_node *second);

/* Plans `attention`, which has the inputs of both nodes and the output of `second`. Its plan points into the
 * plans of both. */
rq_status rq_plan_attention(rq_node *attention, const rq_node *first, const rq_node *second);

#endif
