/* Cancels transposes against each other. A model that was converted from NCHW often has one on each side of
 * every convolution, with only element-wise operators, pads and joins between two of them. Those work in any
 * layout, so their tensors can stay in the order in which the convolution left them, and both transposes
 * become views. Shapes and values do not change; only rq_tensor.axis_order does. */
#ifndef RQ_RUNTIME_AXIS_ORDER_H
#define RQ_RUNTIME_AXIS_ORDER_H

#include "runtime/frame.h"

/* For a fast frame whose nodes are prepared, before they are fused. */
rq_status rq_choose_axis_orders(rq_frame *frame);

/* Must come before the nodes are prepared again. */
void rq_forget_axis_orders(rq_frame *frame);

#endif
