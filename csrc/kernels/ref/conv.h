#ifndef RQ_KERNELS_REF_CONV_H
#define RQ_KERNELS_REF_CONV_H

#include "kernels/conv.h"

/* The specification of every convolution engine. Takes any problem. */
bool rq_plan_conv_ref(rq_conv_plan *plan, rq_cpu cpu, size_t threads);

#endif
