/* The element-wise loops that compilers vectorize well by themselves. They are written once, in loops/, and
 * each instruction set's folder compiles them with its own flags. On Arm64 the portable build is NEON. */
#ifndef RQ_KERNELS_LOOPS_H
#define RQ_KERNELS_LOOPS_H

#include "kernels/binary.h"
#include "kernels/float_math.h"
#include "kernels/wide.h"

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_math_fn *math;
  rq_span_fn *quantize, *dequantize; /* as in kernels/convert.h */
  rq_span_fn *combine_floats;        /* as rq_binary_ref, for float32 and the kinds up to MINIMUM */
  /* The rest are NULL in the reference. */
  rq_span_fn *compare;          /* as rq_binary_ref, for float32 and plain int16, int32 and int64 */
  rq_span_fn *combine_integers; /* and for what binary.c lists */
  rq_combine_fn *combine_codes;
  rq_replace_negatives_fn *replace_negatives;
  rq_add_parts_fn *add_parts;
  rq_wide_epilogue_fn *finish_wide;
} rq_loops;

extern const rq_loops rq_loops_scalar, rq_loops_avx2, rq_loops_avx512;

/* Never NULL. */
const rq_loops *rq_choose_loops(rq_cpu cpu);

#endif
