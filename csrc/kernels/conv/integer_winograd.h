/* 8-bit 3x3 convolution of stride 1 with 2.25 or 4 times fewer multiplications, still exact. */
#ifndef RQ_KERNELS_CONV_INTEGER_WINOGRAD_H
#define RQ_KERNELS_CONV_INTEGER_WINOGRAD_H

#include "kernels/conv.h"

bool rq_plan_integer_winograd(rq_conv_plan *plan, rq_cpu cpu, size_t threads);

#endif
