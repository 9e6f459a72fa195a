/* Merges convolutions, of which each reads the one before, into one instruction that takes the image through
 * them a strip of rows at a time. The tensors between them then never leave the cache. This is for a block
 * like MobileNetV2's, which expands an image to megabytes, filters it and shrinks it again. Element-wise
 * nodes between or after them, such as an activation or a residual ADD, go along.
 *
 * A strip of a convolution is itself a convolution, of fewer rows and by the same packed weights. So engines
 * know nothing of strips, and results are unchanged. */
#ifndef RQ_OPS_LINEAR_STRIPS_H
#define RQ_OPS_LINEAR_STRIPS_H

#include "ops/op.h"

extern const rq_op rq_strips_op;

/* Whether two prepared nodes can run in strips, and would gain from it. `first` may already do so. */
bool rq_can_run_in_strips(const rq_node *first, const rq_node *second);

/* Plans `strips`, which has the inputs of both nodes and the output of `second`. Its plan points into the
 * plans of both. It is left without one if a strip would round differently from
 * the whole. */
rq_status rq_plan_strips(rq_node *strips, const rq_node *first, const rq_node *second);

#endif
