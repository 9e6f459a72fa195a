#include "kernels/search.h"

static const rq_search_kernel kernels[] = {
#if RQ_ARCH_X86_64
    {"search avx2", RQ_CPU_AVX2, rq_search_avx2},
#endif
    {"search scalar", RQ_CPU_SCALAR, rq_search_scalar},
    {"search ref", 0, rq_search_ref},
};

const rq_search_kernel *rq_choose_search(rq_cpu cpu) {
  const rq_search_kernel *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel;
}
