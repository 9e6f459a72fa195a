/* Every loop of kernels/loops.h. A file that includes this one compiles them for its own instruction set. */
#ifndef RQ_KERNELS_LOOPS_ALL_H
#define RQ_KERNELS_LOOPS_ALL_H

#include "kernels/loops.h"
#include "kernels/loops/binary.h"
#include "kernels/loops/convert.h"
#include "kernels/loops/copy.h"
#include "kernels/loops/fixed_point.h"
#include "kernels/loops/float_math.h"
#include "kernels/loops/plain.h"
#include "kernels/loops/wide.h"

/* The members of an rq_loops that follow `needs`. */
#define RQ_ALL_LOOPS                                                                                       \
  map_floats, quantize_floats, dequantize_codes, combine_floats, compare, combine_integers, combine_codes, \
      replace_negatives, divide_codes, sum_squares, rescale_bytes, add_parts, finish_wide, take_every,     \
      interleave_rows

#endif
