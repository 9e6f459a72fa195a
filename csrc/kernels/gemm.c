#include "kernels/gemm.h"

/* Fastest first. The last row takes everything. */
static const rq_gemm_kernel kernels[] = {
#if RQ_ARCH_X86_64
    /* With a row or two, reading the weights takes the time, so they stay bytes. */
    {"gemv_avx2", RQ_CPU_AVX2, RQ_INT16, RQ_INT8, false, 2, 4, rq_widen_avx2, rq_row_sums_avx2,
     rq_gemm_int8_avx2},
    {"gemm_paired_avx2", RQ_CPU_AVX2, RQ_INT16, RQ_INT16, true, 0, 1, rq_widen_avx2, rq_pair_terms_avx2,
     rq_gemm_paired_avx2},
    {"gemm_int16_avx2", RQ_CPU_AVX2, RQ_INT16, RQ_INT16, false, 0, 1, rq_widen_avx2, NULL,
     rq_gemm_int16_avx2},
#endif
    {"gemm_scalar", 0, RQ_INT16, RQ_INT16, false, 0, 1, rq_widen_scalar, NULL, rq_gemm_int16_scalar},
};

const rq_gemm_kernel *rq_choose_gemm(rq_cpu cpu, size_t rows, bool full_range) {
  for (const rq_gemm_kernel *kernel = kernels;; kernel++) {
    if (!rq_cpu_allows(cpu, kernel->needs) || (kernel->max_rows && rows > kernel->max_rows)) continue;
    if (!full_range || (kernel->weight_type == RQ_INT16 && !kernel->paired)) return kernel;
  }
}
