/* The table of LSTM and SVDF kernels, fastest first. */
#include "kernels/recurrent.h"

static const rq_recurrent_kernels kernels[] = {
#if RQ_ARCH_X86_64
    {RQ_CPU_AVX2, rq_add_gate_avx2, rq_update_cells_avx2, rq_emit_hidden_avx2, rq_dot_rows_avx2},
#endif
    {0, rq_add_gate_scalar, rq_update_cells_scalar, rq_emit_hidden_scalar, rq_dot_rows_scalar},
};

const rq_recurrent_kernels *rq_choose_recurrent_kernels(rq_cpu cpu) {
  const rq_recurrent_kernels *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel;
}
