/* The table of bilinear interpolation kernels, fastest first. */
#include "kernels/bilinear.h"

static const rq_bilinear_kernel kernels[] = {
#if RQ_ARCH_X86_64
    {"bilinear avx2", RQ_CPU_AVX2, rq_bilinear_avx2},
#endif
    {"bilinear scalar", RQ_CPU_SCALAR, rq_bilinear_scalar},
    {"bilinear ref", 0, rq_bilinear_ref},
};

const rq_bilinear_kernel *rq_choose_bilinear(rq_cpu cpu) {
  const rq_bilinear_kernel *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel;
}
