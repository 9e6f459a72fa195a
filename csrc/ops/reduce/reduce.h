/* Operators that combine values along axes. */
#ifndef RQ_OPS_REDUCE_REDUCE_H
#define RQ_OPS_REDUCE_REDUCE_H

#include "ops/op.h"

enum { RQ_REDUCE_MEAN, RQ_REDUCE_SUM };
rq_status rq_sum_prepare(rq_node *node);
rq_status rq_sum_run(const rq_node *node);

enum { RQ_REDUCE_MAX, RQ_REDUCE_MIN };
rq_status rq_extreme_prepare(rq_node *node);
rq_status rq_extreme_run(const rq_node *node);

rq_status rq_arg_extreme_prepare(rq_node *node);
rq_status rq_arg_extreme_run(const rq_node *node);

rq_status rq_product_prepare(rq_node *node);
rq_status rq_product_run(const rq_node *node);

rq_status rq_softmax_prepare(rq_node *node);
rq_status rq_softmax_run(const rq_node *node);
/* For `count` values apart from the node's tensors, on the calling thread, with the scratch of rows.h. */
bool rq_can_run_softmax_part(const rq_node *node, size_t count);
void rq_run_softmax_part(const rq_node *node, size_t count, const void *in, void *out, void *scratch);

rq_status rq_log_softmax_prepare(rq_node *node);
rq_status rq_log_softmax_run(const rq_node *node);

rq_status rq_cumsum_prepare(rq_node *node);
rq_status rq_cumsum_run(const rq_node *node);

enum { RQ_SEGMENT_SUM, RQ_SEGMENT_PROD, RQ_SEGMENT_MAX, RQ_SEGMENT_MIN };
rq_status rq_segment_sum_prepare(rq_node *node);
rq_status rq_unsorted_segment_prepare(rq_node *node);
rq_status rq_segments_run(const rq_node *node);

rq_status rq_unique_prepare(rq_node *node);
rq_status rq_unique_run(const rq_node *node);

rq_status rq_top_k_prepare(rq_node *node);
rq_status rq_top_k_run(const rq_node *node);

rq_status rq_l2_normalization_prepare(rq_node *node);
rq_status rq_l2_normalization_run(const rq_node *node);

rq_status rq_local_response_prepare(rq_node *node);
rq_status rq_local_response_run(const rq_node *node);

rq_status rq_instance_norm_prepare(rq_node *node);
rq_status rq_instance_norm_run(const rq_node *node);

rq_status rq_rms_norm_prepare(rq_node *node);
rq_status rq_rms_norm_run(const rq_node *node);

#endif
