/* The executor's microkernels on the host: the CPU backend's, where they do the same job. */
#include "hexagon/executor/executor.h"

rq_hvx_kernels rq_nn_choose_kernels(rq_cpu cpu) {
  rq_hvx_kernels kernels = rq_hvx_scalar_kernels;
  kernels.lookup = rq_choose_lookup(cpu)->run;
  kernels.max_pool = rq_choose_pooling(cpu)->max;
  kernels.sum_pool = rq_choose_pooling(cpu)->sum;
  return kernels;
}
