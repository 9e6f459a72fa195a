/* The depthwise engines. Each has the contract of an engine in conv.c: it fills in `plan`, or declines. */
#ifndef RQ_KERNELS_CONV_DEPTHWISE_H
#define RQ_KERNELS_CONV_DEPTHWISE_H

#include "kernels/conv.h"

/* Takes every type, by way of the two below. */
bool rq_plan_depthwise(rq_conv_plan *plan, rq_cpu cpu, size_t threads);

bool rq_plan_float_depthwise(rq_conv_plan *plan, rq_cpu cpu, size_t threads);
bool rq_plan_integer_depthwise(rq_conv_plan *plan, rq_cpu cpu, size_t threads);

/* Kernels want an input channel under each output channel. With a multiplier that takes a copy of the input,
 * which lies at the start of the scratch and has this aligned size. */
size_t rq_depthwise_input_bytes(const rq_conv *conv);

/* The input with out_channels channels: the caller's, or the copy, which this makes. */
const void *rq_depthwise_input(const rq_conv *conv, const rq_conv_buffers *buffers);

#endif
