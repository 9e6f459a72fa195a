/* The table of error statistics kernels, fastest first. */
#include "kernels/statistics.h"

/* Fastest first. The last row takes everything. */
static const struct {
  rq_cpu needs;
  rq_tally_fn *tally;
} kernels[] = {
#if RQ_ARCH_X86_64
    {RQ_CPU_AVX2, rq_tally_avx2},
#endif
    {0, rq_tally_scalar},
};

rq_tally_fn *rq_choose_tally(rq_cpu cpu) {
  size_t row = 0;
  while (!rq_cpu_allows(cpu, kernels[row].needs)) row++;
  return kernels[row].tally;
}
