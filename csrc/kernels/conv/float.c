#include "kernels/conv/float.h"

bool rq_plan_float_conv(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  return rq_plan_winograd(plan, cpu, threads);
}
