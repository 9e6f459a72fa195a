/* The element-wise loops of kernels/loops.h, compiled for AVX-512. */
#include "kernels/loops/all.h"

const rq_loops rq_loops_avx512 = {"loop avx512", RQ_CPU_AVX512, RQ_ALL_LOOPS};
