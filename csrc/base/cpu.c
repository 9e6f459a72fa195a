/* Detects the CPU's SIMD extensions at run time, and applies the cap that REQUANT_ISA names. */
#include "base/cpu.h"

#include <strings.h>
#if RQ_ARCH_ARM64 && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "base/status.h"

/* Lowest first. */
static const struct {
  const char *name;
  rq_cpu bits;
} levels[] = {
    {"ref", 0},
    {"scalar", RQ_CPU_SCALAR},
    {"avx2", RQ_CPU_SCALAR | RQ_CPU_AVX2},
    {"avx512", RQ_CPU_SCALAR | RQ_CPU_AVX2 | RQ_CPU_AVX512},
    {"neon", RQ_CPU_SCALAR | RQ_CPU_NEON},
};

#if RQ_ARCH_X86_64
/* The builtin also asks whether the operating system saves the wide registers. */
static rq_cpu detect_vectors(void) {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512vnni");
  return avx512 ? RQ_CPU_AVX2 | RQ_CPU_AVX512 : RQ_CPU_AVX2;
}
#elif RQ_ARCH_ARM64 && defined(__linux__)
static rq_cpu detect_vectors(void) { return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? RQ_CPU_NEON : 0; }
#elif RQ_ARCH_ARM64 && defined(__APPLE__)
static rq_cpu detect_vectors(void) { return RQ_CPU_NEON; } /* every Apple desktop chip has dot products */
#else
static rq_cpu detect_vectors(void) { return 0; }
#endif

rq_cpu rq_cpu_detect(void) { return RQ_CPU_SCALAR | detect_vectors(); }

rq_status rq_cpu_capped(const char *name, rq_cpu *cpu) {
  *cpu = rq_cpu_detect();
  if (!name || !*name) return RQ_OK;
  for (size_t i = 0; i < RQ_COUNT_OF(levels); i++) {
    if (strcasecmp(name, levels[i].name) != 0) continue;
    *cpu &= levels[i].bits;
    return RQ_OK;
  }
  return rq_fail(RQ_INVALID_ARGUMENT, "REQUANT_ISA is \"%s\"; use ref, scalar, avx2, avx512 or neon", name);
}

const char *rq_cpu_name(rq_cpu cpu) {
  size_t i = RQ_COUNT_OF(levels) - 1;
  while (!rq_cpu_allows(cpu, levels[i].bits)) i--;
  return levels[i].name;
}
