/* The table of softmax kernels, fastest first. */
#include "kernels/softmax.h"

/* clang-format off */
static const rq_softmax_kernel kernels[] = {
#if RQ_ARCH_X86_64
  {"softmax avx512", RQ_CPU_AVX512, rq_weigh8_avx512, rq_weigh16_avx2,   rq_normalize_avx512, rq_softmax_f32_avx2},
  {"softmax avx2",   RQ_CPU_AVX2,   rq_weigh8_avx2,   rq_weigh16_avx2,   rq_normalize_avx2,   rq_softmax_f32_avx2},
#endif
  {"softmax scalar", RQ_CPU_SCALAR, rq_weigh8_scalar, rq_weigh16_scalar, rq_normalize_scalar, rq_softmax_f32_scalar},
  {"softmax ref",    0,             rq_weigh8_ref,    rq_weigh16_ref,    rq_normalize_ref,    rq_softmax_f32_ref},
};
/* clang-format on */

const rq_softmax_kernel *rq_choose_softmax(rq_cpu cpu) {
  const rq_softmax_kernel *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel;
}
