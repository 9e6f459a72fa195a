/* The convolution engine of the DSP: portable loops around the microkernels. */
#ifndef RQ_KERNELS_HVX_CONV_H
#define RQ_KERNELS_HVX_CONV_H

#include "kernels/conv.h"
#include "kernels/hvx/microkernels.h"

/* As rq_plan_conv, for the problems that Hexagon NN poses: uint8 input and weights, one weight zero point, no
 * groups but depthwise ones, and as output either int32 sums (not if depthwise) or uint8 codes by
 * RQ_ROUND_TWICE, with exponents in [0, 31], no zero point and no further clamp. */
void rq_hvx_plan_conv(const rq_conv *conv, const rq_hvx_kernels *kernels, rq_conv_plan *plan);

#endif
