/* Which instruction sets this process may use. */
#ifndef RQ_BASE_CPU_H
#define RQ_BASE_CPU_H

#include "requant/types.h"

#if defined(__x86_64__)
#define RQ_ARCH_X86_64 1
#elif defined(__aarch64__)
#define RQ_ARCH_ARM64 1
#endif

/* A row of a kernel table needs one of these bits. With none set, only reference kernels are allowed. */
typedef uint32_t rq_cpu;
enum {
  RQ_CPU_SCALAR = 1 << 0,      /* the portable fast path */
  RQ_CPU_AVX2 = 1 << 1,        /* with FMA */
  RQ_CPU_AVX_VNNI = 1 << 2,    /* dot products in 256 bits, without AVX-512 */
  RQ_CPU_AVX512 = 1 << 3,      /* F, BW, DQ and VL */
  RQ_CPU_AVX512_VNNI = 1 << 4, /* its dot products */
  RQ_CPU_NEON = 1 << 5,        /* as every Arm64 processor has it */
  RQ_CPU_NEON_DOT = 1 << 6,    /* its dot products */
  RQ_CPU_NEON_I8MM = 1 << 7,   /* its 8-bit matrix products; looked for only on Linux */

  /* AVX2 that starts two integer multiplications in a cycle, which AMD's cores do only since Zen 3. It is
   * no level of its own, and comes and goes with RQ_CPU_AVX2. */
  RQ_CPU_FAST_MULTIPLY = 1 << 8,
};

static inline bool rq_cpu_allows(rq_cpu cpu, rq_cpu needs) { return (cpu & needs) == needs; }

/* All that the processor and the operating system support. */
rq_cpu rq_cpu_detect(void);

/* rq_cpu_detect() capped at the level `name`; NULL or "" means no cap. An unknown name is an error. */
rq_status rq_cpu_capped(const char *name, rq_cpu *cpu);

/* The name of the highest level in `cpu`. */
const char *rq_cpu_name(rq_cpu cpu);

#endif
