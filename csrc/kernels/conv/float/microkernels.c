/* The table of float32 convolution microkernels. */
#include "kernels/conv/float/microkernels.h"

/* Fastest first. The last row takes everything. */
static const struct {
  rq_cpu needs;
  const rq_float_kernels *set;
} kernels[] = {
#if RQ_ARCH_X86_64
    {RQ_CPU_AVX512, &rq_float_avx512},
    {RQ_CPU_AVX2, &rq_float_avx2},
#elif RQ_ARCH_ARM64
    {RQ_CPU_NEON, &rq_float_neon},
#endif
    {RQ_CPU_SCALAR, &rq_float_scalar},
    {0, NULL},
};

const rq_float_kernels *rq_choose_float_kernels(rq_cpu cpu) {
  size_t row = 0;
  while (!rq_cpu_allows(cpu, kernels[row].needs)) row++;
  return kernels[row].set;
}
