/* Integer dense and transposed convolution as matrix products over a staged input. */
#ifndef RQ_KERNELS_CONV_DENSE_H
#define RQ_KERNELS_CONV_DENSE_H

#include "kernels/conv.h"

bool rq_plan_dense(rq_conv_plan *plan, rq_cpu cpu, size_t threads);

#endif
