/* The float32 engines. Each has the contract of an engine in conv.c: it fills in `plan`, or declines. */
#ifndef RQ_KERNELS_CONV_FLOAT_H
#define RQ_KERNELS_CONV_FLOAT_H

#include "kernels/conv.h"

/* Dense and transposed convolutions. It hands those that suit to rq_plan_winograd. */
bool rq_plan_float_conv(rq_conv_plan *plan, rq_cpu cpu, size_t threads);

bool rq_plan_winograd(rq_conv_plan *plan, rq_cpu cpu, size_t threads);

#endif
