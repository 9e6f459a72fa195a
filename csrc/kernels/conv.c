/* The convolution engines, in order of preference. */
#include "kernels/conv.h"

#include "base/status.h"
#include "kernels/conv/dense.h"
#include "kernels/conv/depthwise.h"
#include "kernels/conv/float.h"
#include "kernels/conv/integer_winograd.h"
#include "kernels/ref/conv.h"

/* Fills in the rest of `plan` for plan->conv, or declines. */
typedef bool engine_fn(rq_conv_plan *plan, rq_cpu cpu, size_t threads);

static engine_fn *const engines[] = {
    rq_plan_integer_winograd, rq_plan_dense, rq_plan_depthwise, rq_plan_float_conv, rq_plan_conv_ref,
};

void rq_plan_conv(const rq_conv *conv, rq_cpu cpu, size_t threads, rq_conv_plan *plan) {
  for (size_t i = 0; i < RQ_COUNT_OF(engines); i++) {
    *plan = (rq_conv_plan){.conv = *conv};
    if (engines[i](plan, cpu, threads)) return;
  }
}
