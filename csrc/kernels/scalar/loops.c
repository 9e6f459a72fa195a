/* The element-wise loops of kernels/loops.h, compiled for the baseline instruction set. */
#include "kernels/loops.h"

#include "kernels/loops/binary.h"
#include "kernels/loops/convert.h"
#include "kernels/loops/float_math.h"
#include "kernels/loops/wide.h"

const rq_loops rq_loops_scalar = {
    "loop scalar",  RQ_CPU_SCALAR, map_floats, quantize_floats, dequantize_codes,
    combine_floats, combine_codes, add_parts,  finish_wide,
};
