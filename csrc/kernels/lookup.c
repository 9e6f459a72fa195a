/* The table of byte look-up kernels, fastest first. */
#include "kernels/lookup.h"

void rq_lookup_scalar(const uint8_t *table, size_t count, const uint8_t *in, uint8_t *out) {
  for (size_t i = 0; i < count; i++) out[i] = table[in[i]];
}

static const rq_lookup_kernel kernels[] = {
#if RQ_ARCH_X86_64
    {"lookup avx512", RQ_CPU_AVX512, rq_lookup_avx512},
    {"lookup avx2", RQ_CPU_AVX2, rq_lookup_avx2},
#elif RQ_ARCH_ARM64
    {"lookup neon", RQ_CPU_NEON, rq_lookup_neon},
#endif
    {"lookup scalar", RQ_CPU_SCALAR, rq_lookup_scalar},
    {"lookup ref", 0, rq_lookup_scalar},
};

const rq_lookup_kernel *rq_choose_lookup(rq_cpu cpu) {
  const rq_lookup_kernel *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel;
}
