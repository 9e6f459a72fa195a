/* Timing the nodes of a call. */
#ifndef RQ_RUNTIME_PROFILE_H
#define RQ_RUNTIME_PROFILE_H

#include "requant/requant.h"

/* Runs `call` `runs` times after one to warm up, leaving the model's state alone. Fills kernels[node] with
 * static text and seconds[run][node] with times. An instruction that stands for several nodes counts under
 * one of them. */
rq_status rq_profile(rq_interpreter *interpreter, const rq_call *call, size_t runs, const char **kernels,
                     double *seconds);

#endif
