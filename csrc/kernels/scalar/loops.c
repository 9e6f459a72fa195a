/* The element-wise loops of kernels/loops.h, compiled for the baseline instruction set. */
#include "kernels/loops/all.h"

const rq_loops rq_loops_scalar = {"loop scalar", RQ_CPU_SCALAR, RQ_ALL_LOOPS};
