/* The table of pooling and reduction kernels, fastest first. */
#include "kernels/pooling.h"

/* clang-format off */
static const rq_pooling_kernel kernels[] = {
#if RQ_ARCH_X86_64
  {"pooling avx2",   RQ_CPU_AVX2,   rq_pool_max_avx2,   rq_pool_sum_avx2,   rq_pool_divide_avx2,   rq_sum_rows_avx2},
#endif
  {"pooling scalar", RQ_CPU_SCALAR, rq_pool_max_scalar, rq_pool_sum_scalar, rq_pool_divide_scalar, rq_sum_rows_scalar},
  {"pooling ref",    0,             rq_pool_max_ref,    rq_pool_sum_ref,    rq_pool_divide_ref,    rq_sum_rows_ref},
};
/* clang-format on */

const rq_pooling_kernel *rq_choose_pooling(rq_cpu cpu) {
  const rq_pooling_kernel *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel;
}
