/* Detects the CPU's SIMD extensions at run time, and applies the cap that REQUANT_ISA names. */
#include "base/cpu.h"

#include <strings.h>
#if RQ_ARCH_X86_64
#include <cpuid.h>
#elif RQ_ARCH_ARM64 && defined(__linux__)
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
    {"avx512bw", RQ_CPU_SCALAR | RQ_CPU_AVX2 | RQ_CPU_AVX512},
    {"avxvnni", RQ_CPU_SCALAR | RQ_CPU_AVX2 | RQ_CPU_AVX_VNNI},
    {"avx512", RQ_CPU_SCALAR | RQ_CPU_AVX2 | RQ_CPU_AVX512 | RQ_CPU_AVX512_VNNI},
    {"armv8", RQ_CPU_SCALAR | RQ_CPU_NEON},
    {"neon", RQ_CPU_SCALAR | RQ_CPU_NEON | RQ_CPU_NEON_DOT},
    {"i8mm", RQ_CPU_SCALAR | RQ_CPU_NEON | RQ_CPU_NEON_DOT | RQ_CPU_NEON_I8MM},
};

#if RQ_ARCH_X86_64
/* Only the newest compilers know this one by name. It uses the registers of AVX2. */
static bool has_avx_vnni(void) {
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a >> 4 & 1);
}

/* The builtin also asks whether the operating system saves the wide registers. */
static rq_cpu detect_vectors(void) {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  const bool multiplies_slowly = __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h");
  const rq_cpu narrow =
      RQ_CPU_AVX2 | (multiplies_slowly ? 0 : RQ_CPU_FAST_MULTIPLY) | (has_avx_vnni() ? RQ_CPU_AVX_VNNI : 0);
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
    return narrow;
  return narrow | RQ_CPU_AVX512 | (__builtin_cpu_supports("avx512vnni") ? RQ_CPU_AVX512_VNNI : 0);
}
#elif RQ_ARCH_ARM64 && defined(__linux__)
enum { HAS_I8MM = 1 << 13 }; /* HWCAP2_I8MM, which older C libraries lack */

static rq_cpu detect_vectors(void) {
  if (!(getauxval(AT_HWCAP) & HWCAP_ASIMDDP)) return RQ_CPU_NEON;
  return RQ_CPU_NEON | RQ_CPU_NEON_DOT | (getauxval(AT_HWCAP2) & HAS_I8MM ? RQ_CPU_NEON_I8MM : 0);
}
#elif RQ_ARCH_ARM64 && defined(__APPLE__)
/* Every Apple desktop chip has dot products. */
static rq_cpu detect_vectors(void) { return RQ_CPU_NEON | RQ_CPU_NEON_DOT; }
#elif RQ_ARCH_ARM64
static rq_cpu detect_vectors(void) { return RQ_CPU_NEON; }
#else
static rq_cpu detect_vectors(void) { return 0; }
#endif

rq_cpu rq_cpu_detect(void) { return RQ_CPU_SCALAR | detect_vectors(); }

rq_status rq_cpu_capped(const char *name, rq_cpu *cpu) {
  *cpu = rq_cpu_detect();
  if (!name || !*name) return RQ_OK;
  for (size_t i = 0; i < RQ_COUNT_OF(levels); i++) {
    if (strcasecmp(name, levels[i].name) != 0) continue;
    *cpu &= levels[i].bits | (levels[i].bits & RQ_CPU_AVX2 ? RQ_CPU_FAST_MULTIPLY : 0);
    return RQ_OK;
  }
  return rq_fail(
      RQ_INVALID_ARGUMENT,
      "REQUANT_ISA is \"%s\"; use ref, scalar, avx2, avxvnni, avx512bw, avx512, armv8, neon or i8mm", name);
}

const char *rq_cpu_name(rq_cpu cpu) {
  size_t i = RQ_COUNT_OF(levels) - 1;
  while (!rq_cpu_allows(cpu, levels[i].bits)) i--;
  return levels[i].name;
}
