/* The table of integer GEMM microkernels, and the choice among them by CPU, operand types and shape. */
#include "kernels/conv/integer/microkernels.h"

#if RQ_ARCH_X86_64
/* With one or two rows the product is bound by memory, so the weights are best kept as bytes. */
static bool is_short(const rq_gemm_shape *shape) { return shape->rows <= 2; }

static bool is_symmetric(const rq_gemm_shape *shape) { return !shape->has_zero_points; }

/* A paired kernel needs an extra pass for the row terms, which pays only in a large enough product. */
static bool is_deep(const rq_gemm_shape *shape) {
  return shape->depth >= 24 && shape->depth * shape->cols >= 1024;
}
#endif

/* Fastest first. The last row takes everything. Keeping the signs apart takes twice the multiplications of a
 * paired kernel, so where they are slow it serves only the shallow products. */
/* clang-format off */
static const rq_gemm_kernel kernels[] = {
  /* name                needs                 input     weights   variant              panels rate */
#if RQ_ARCH_X86_64
  {"gemm_avx512",        RQ_CPU_AVX512_VNNI,   RQ_UINT8, RQ_INT8,  RQ_GEMM_PLAIN,       4,     115,
   NULL, rq_flip_avx512, rq_row_sums_avx512, rq_gemm_int8_avx512},
  {"gemm_int16_avx512",  RQ_CPU_AVX512_VNNI,   RQ_INT16, RQ_INT16, RQ_GEMM_PLAIN,       4,     38,
   NULL, rq_widen_avx2, NULL, rq_gemm_int16_avx512},
  {"gemm_avxvnni",       RQ_CPU_AVX_VNNI,      RQ_UINT8, RQ_INT8,  RQ_GEMM_PLAIN,       4,     56,
   NULL, rq_flip_scalar, rq_row_sums_avxvnni, rq_gemm_int8_avxvnni},
  {"gemm_int16_avxvnni", RQ_CPU_AVX_VNNI,      RQ_INT16, RQ_INT16, RQ_GEMM_PLAIN,       1,     26,
   NULL, rq_widen_avx2, NULL, rq_gemm_int16_avxvnni},
  {"gemv_avx2",          RQ_CPU_AVX2,          RQ_INT8,  RQ_INT8,  RQ_GEMM_PLAIN,       4,     20,
   is_short, rq_flip_scalar, rq_row_sums_avx2, rq_gemm_int8_avx2},
  {"gemm_signs_avx2",    RQ_CPU_FAST_MULTIPLY, RQ_INT8,  RQ_INT8,  RQ_GEMM_SIGNS_APART, 1,     19,
   is_symmetric, rq_flip_scalar, NULL, rq_gemm_signs_avx2},
  {"gemm_paired_avx2",   RQ_CPU_AVX2,          RQ_INT16, RQ_INT16, RQ_GEMM_PAIRED,      1,     19,
   is_deep, rq_widen_avx2, rq_pair_terms_avx2, rq_gemm_paired_avx2},
  {"gemm_signs_avx2",    RQ_CPU_AVX2,          RQ_INT8,  RQ_INT8,  RQ_GEMM_SIGNS_APART, 1,     15,
   is_symmetric, rq_flip_scalar, NULL, rq_gemm_signs_avx2},
  {"gemm_int16_avx2",    RQ_CPU_AVX2,          RQ_INT16, RQ_INT16, RQ_GEMM_PLAIN,       1,     15,
   NULL, rq_widen_avx2, NULL, rq_gemm_int16_avx2},
#elif RQ_ARCH_ARM64
#ifdef __linux__
  {"gemm_i8mm",          RQ_CPU_NEON_I8MM,     RQ_INT8,  RQ_INT8,  RQ_GEMM_EIGHT_DEEP,  1,     52,
   NULL, rq_flip_scalar, rq_row_sums_neon, rq_gemm_int8_neon_i8mm},
#endif
  {"gemm_neon",          RQ_CPU_NEON_DOT,      RQ_INT8,  RQ_INT8,  RQ_GEMM_PLAIN,       1,     30,
   NULL, rq_flip_scalar, rq_row_sums_neon, rq_gemm_int8_neon_dot},
  {"gemm_armv8",         RQ_CPU_NEON,          RQ_INT8,  RQ_INT8,  RQ_GEMM_PLAIN,       1,     8,
   NULL, rq_flip_scalar, rq_row_sums_neon, rq_gemm_int8_neon},
  {"gemm_int16_neon",    RQ_CPU_NEON,          RQ_INT16, RQ_INT16, RQ_GEMM_PLAIN,       1,     7,
   NULL, rq_widen_scalar, NULL, rq_gemm_int16_neon},
#endif
  {"gemm_scalar",        0,                    RQ_INT16, RQ_INT16, RQ_GEMM_PLAIN,       1,     3,
   NULL, rq_widen_scalar, NULL, rq_gemm_int16_scalar},
};
/* clang-format on */

static bool takes(const rq_gemm_kernel *kernel, rq_gemm_operands operands) {
  if (operands == RQ_GEMM_BYTES) return true;
  return kernel->weight_type == RQ_INT16 &&
         (operands == RQ_GEMM_SMALL_WORDS || kernel->variant != RQ_GEMM_PAIRED);
}

const rq_gemm_kernel *rq_choose_gemm(rq_cpu cpu, rq_gemm_shape shape, rq_gemm_operands operands) {
  const rq_gemm_kernel *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs) || !takes(kernel, operands) ||
         (kernel->suits && !kernel->suits(&shape)))
    kernel++;
  return kernel;
}
