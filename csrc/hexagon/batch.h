/* The delegate's dynamic batch: one graph takes any number of samples, and Hexagon NN runs them in rounds of
 * at most `max_batch_size`. Follows GraphBuilder::AddBatchSeqConfig in the delegate's builders/op_builder.cc.
 */
#ifndef RQ_HEXAGON_BATCH_H
#define RQ_HEXAGON_BATCH_H

#include "runtime/partition.h"

/* Fails unless the whole subgraph is offloaded, and every tensor that is computed has the batch first. */
rq_status rq_check_dynamic_batch(const rq_frame *frame, const rq_placement *placement);

/* Warns where the frame has several samples, and the delegate could run only one. */
rq_status rq_warn_of_dynamic_batch(const rq_frame *frame);

#endif
