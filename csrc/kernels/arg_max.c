/* The table of arg-max kernels, fastest first. */
#include "kernels/arg_max.h"

static const rq_arg_max_kernel kernels[] = {
#if RQ_ARCH_X86_64
    {"search avx2", RQ_CPU_AVX2, rq_arg_max_avx2},
#endif
    {"search scalar", RQ_CPU_SCALAR, rq_arg_max_scalar},
    {"search ref", 0, rq_arg_max_ref},
};

const rq_arg_max_kernel *rq_choose_arg_max(rq_cpu cpu) {
  const rq_arg_max_kernel *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel;
}
