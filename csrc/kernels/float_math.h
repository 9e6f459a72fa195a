/* Functions of one float32, over arrays. */
#ifndef RQ_KERNELS_FLOAT_MATH_H
#define RQ_KERNELS_FLOAT_MATH_H

#include "base/cpu.h"

typedef enum {
  RQ_MATH_ABS,
  RQ_MATH_CEIL,
  RQ_MATH_CLAMP,
  RQ_MATH_COS,
  RQ_MATH_CUBE,
  RQ_MATH_ELU,
  RQ_MATH_EXP,
  RQ_MATH_FLOOR,
  RQ_MATH_GELU,
  RQ_MATH_GELU_TANH, /* GELU's usual approximation */
  /* Three orders of the same operations, each exact on every instruction set. With r = clamp(x + 3, 0, 6): */
  RQ_MATH_HARD_SWISH,        /* x * r / 6 */
  RQ_MATH_HARD_SWISH_SIXTHS, /* x * (1 / 6) * r */
  RQ_MATH_HARD_SWISH_FUSED,  /* x * clamp(fma(x, 1 / 6, 1 / 2), 0, 1) */
  RQ_MATH_LEAKY_RELU,
  RQ_MATH_LOG,
  RQ_MATH_LOGISTIC,
  RQ_MATH_NEG,
  RQ_MATH_POW_HALF, /* as SQRT and RSQRT, but that a power of -0 or -infinity is that of its magnitude */
  RQ_MATH_POW_MINUS_HALF,
  RQ_MATH_ROUND, /* ties to even */
  RQ_MATH_RSQRT,
  RQ_MATH_SIN,
  RQ_MATH_SQRT,
  RQ_MATH_SQUARE,
  RQ_MATH_TANH,
  RQ_MATH_COUNT
} rq_math_kind;

typedef struct {
  rq_math_kind kind;
  float min, max; /* of a clamp */
  float slope;    /* of a leaky ReLU, below 0 */
} rq_math;

/* The reference: the C library's functions, combined in the order that the targets combine them. */
float rq_math_at(const rq_math *math, float x);

/* out[i] = math(in[i]), wherever in the array it lies. `out` is `in` or does not overlap it. Fast kernels
 * keep NaN and are within 2e-6 of the true value, relatively; for GELU and hard swish, which die away below
 * 0, relative to the input. Results below 1e-30 may be flushed. */
typedef void rq_math_fn(const rq_math *math, size_t count, const float *in, float *out);

rq_math_fn rq_math_ref;

/* Never NULL. */
rq_math_fn *rq_choose_math(rq_cpu cpu);

#endif
