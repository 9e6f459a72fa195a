#include "kernels/statistics.h"

rq_tally_fn *rq_choose_tally(rq_cpu cpu) {
#if RQ_ARCH_X86_64
  if (rq_cpu_allows(cpu, RQ_CPU_AVX2)) return rq_tally_avx2;
#endif
  (void)cpu;
  return rq_tally_scalar;
}
