/* The table of element-wise loops, fastest first. */
#include "kernels/loops.h"

#include "kernels/convert.h"

static const rq_loops reference = {"loop ref",   0, rq_math_ref, rq_quantize_ref, rq_dequantize_ref,
                                   rq_binary_ref};

static const rq_loops *const kernels[] = {
#if RQ_ARCH_X86_64
    &rq_loops_avx512,
    &rq_loops_avx2,
#endif
    &rq_loops_scalar,
    &reference,
};

const rq_loops *rq_choose_loops(rq_cpu cpu) {
  const rq_loops *const *kernel = kernels;
  while (!rq_cpu_allows(cpu, (*kernel)->needs)) kernel++;
  return *kernel;
}

rq_math_fn *rq_choose_math(rq_cpu cpu) { return rq_choose_loops(cpu)->math; }
