#include "kernels/conv/float_kernels.h"

const rq_float_kernels *rq_choose_float_kernels(rq_cpu cpu) {
#if RQ_ARCH_X86_64
  if (rq_cpu_allows(cpu, RQ_CPU_AVX512)) return &rq_float_avx512;
  if (rq_cpu_allows(cpu, RQ_CPU_AVX2)) return &rq_float_avx2;
#elif RQ_ARCH_ARM64
  if (rq_cpu_allows(cpu, RQ_CPU_NEON)) return &rq_float_neon;
#endif
  return rq_cpu_allows(cpu, RQ_CPU_SCALAR) ? &rq_float_scalar : NULL;
}
