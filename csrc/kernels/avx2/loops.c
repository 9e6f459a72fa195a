/* The element-wise loops of kernels/loops.h, compiled for AVX2. */
#include "kernels/loops.h"

#include "kernels/loops/binary.h"
#include "kernels/loops/convert.h"
#include "kernels/loops/float_math.h"
#include "kernels/loops/wide.h"

const rq_loops rq_loops_avx2 = {
    "loop avx2",    RQ_CPU_AVX2,   map_floats, quantize_floats, dequantize_codes,
    combine_floats, combine_codes, add_parts,  finish_wide,
};
