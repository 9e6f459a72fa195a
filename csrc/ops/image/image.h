/* Operators on NHWC images, and on the boxes found in them. */
#ifndef RQ_OPS_IMAGE_IMAGE_H
#define RQ_OPS_IMAGE_IMAGE_H

#include "ops/op.h"

enum { RQ_POOL_AVERAGE, RQ_POOL_MAX, RQ_POOL_L2 };
rq_status rq_pool_2d_prepare(rq_node *node);
rq_status rq_pool_2d_run(const rq_node *node);

rq_status rq_resize_bilinear_prepare(rq_node *node);
rq_status rq_resize_nearest_prepare(rq_node *node);
rq_status rq_resize_run(const rq_node *node);

/* Whether a RESIZE_NEAREST_NEIGHBOR would pick other pixels without its option "half_pixel_centers". */
bool rq_half_pixels_matter(const rq_node *node);

rq_status rq_non_max_suppression_prepare(rq_node *node);
rq_status rq_non_max_suppression_run(const rq_node *node);

rq_status rq_detection_prepare(rq_node *node);
rq_status rq_detection_run(const rq_node *node);

#endif
