/* Operators on NHWC images, and on the boxes found in them. */
#ifndef RQ_OPS_IMAGE_IMAGE_H
#define RQ_OPS_IMAGE_IMAGE_H

#include "ops/op.h"

enum { RQ_POOL_AVERAGE, RQ_POOL_MAX, RQ_POOL_L2 };
rq_status rq_pool_2d_prepare(rq_node *node);
rq_status rq_pool_2d_run(const rq_node *node);

#endif
