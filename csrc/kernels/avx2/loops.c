/* The element-wise loops of kernels/loops.h, compiled for AVX2. */
#include "kernels/loops/all.h"

const rq_loops rq_loops_avx2 = {"loop avx2", RQ_CPU_AVX2, RQ_ALL_LOOPS};
