/* The table of dynamic-range quantization kernels, fastest first. */
#include "kernels/hybrid.h"

static const rq_hybrid_kernels kernels[] = {
#if RQ_ARCH_X86_64
    {RQ_CPU_AVX512, rq_hybrid_range_avx2, rq_hybrid_quantize_avx512, rq_hybrid_scale_avx512},
    {RQ_CPU_AVX2, rq_hybrid_range_avx2, rq_hybrid_quantize_avx2, rq_hybrid_scale_avx2},
#elif RQ_ARCH_ARM64
    {RQ_CPU_NEON, rq_hybrid_range_neon, rq_hybrid_quantize_neon, rq_hybrid_scale_neon},
#endif
    {0, rq_hybrid_range_ref, rq_hybrid_quantize_ref, rq_hybrid_scale_ref},
};

const rq_hybrid_kernels *rq_choose_hybrid_kernels(rq_cpu cpu) {
  const rq_hybrid_kernels *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel;
}
