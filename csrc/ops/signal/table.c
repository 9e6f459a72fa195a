/* The registry of the Fourier and complex-number operators. See rq_op in ops/op.h for the columns. */
#include "ops/table.h"

#include "ops/elementwise.h"
#include "ops/signal/signal.h"

/* clang-format off */
const rq_op rq_signal_ops[] = {
  /* name         inputs outputs types */
  {"COMPLEX_ABS", 1, 1,  1,      RQ_C64, rq_complex_part_prepare, rq_elementwise_run, RQ_PART_MAGNITUDE},
  {"IMAG",        1, 1,  1,      RQ_C64, rq_complex_part_prepare, rq_elementwise_run, RQ_PART_IMAGINARY},
  {"REAL",        1, 1,  1,      RQ_C64, rq_complex_part_prepare, rq_elementwise_run, RQ_PART_REAL},
  {"RFFT2D",      2, 2,  1,      RQ_F32, rq_rfft_2d_prepare,      rq_rfft_2d_run},
  {0},
};
/* clang-format on */
