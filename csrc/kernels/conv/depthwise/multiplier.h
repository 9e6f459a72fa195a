/* The depth multiplier of a depthwise convolution: how many output channels read each input channel. The
 * microkernels want an input channel under each output channel, so for a multiplier above 1 the engines
 * first make a copy of the input with each value repeated. */
#ifndef RQ_KERNELS_CONV_DEPTHWISE_MULTIPLIER_H
#define RQ_KERNELS_CONV_DEPTHWISE_MULTIPLIER_H

#include "kernels/conv.h"

/* The aligned size of the copy, which lies at the start of the scratch; 0 if the multiplier is 1. */
size_t rq_depthwise_input_bytes(const rq_conv *conv);

/* The input with out_channels channels: the caller's, or the copy, which this makes. */
const void *rq_depthwise_input(const rq_conv *conv, const rq_conv_buffers *buffers);

#endif
