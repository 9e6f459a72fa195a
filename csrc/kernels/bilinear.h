/* Bilinear interpolation, one output row at a time. */
#ifndef RQ_KERNELS_BILINEAR_H
#define RQ_KERNELS_BILINEAR_H

#include "base/cpu.h"
#include "base/numbers.h"

typedef enum {
  RQ_BILINEAR_FLOAT,     /* float32, uint8: each corner times its row's weight, then its column's */
  RQ_BILINEAR_BY_CORNER, /* uint8: each corner times the product of the two */
  RQ_BILINEAR_FUSED,     /* uint8: the same, summed by fused multiply-adds */
  RQ_BILINEAR_Q10,       /* int8, int16: weights of 10 bits, ties away from zero */
  RQ_BILINEAR_Q11,       /* int8, uint8: weights of 11 bits, ties up */
} rq_bilinear_method;

/* The two input pixels around one output along an axis, and the weight of `high`: a float in [-1/2, 1], or
 * an integer from 0 to the whole. Only where the two pixels are one is the float below 0. */
typedef struct {
  int32_t low, high;
  union {
    float fraction;
    int32_t weight;
  };
} rq_tap;

/* No extent is 0. */
typedef struct {
  rq_bilinear_method method;
  rq_dtype dtype;
  size_t channels, in_width, out_width;
  const rq_tap *cols;
} rq_bilinear;

/* `top` and `bottom` are the input rows that `row` names. All rows need only the alignment of their type, and
 * nothing outside them is touched. Gives the reference kernel's bytes, floats included. */
typedef void rq_bilinear_fn(const rq_bilinear *bilinear, rq_tap row, const void *top, const void *bottom,
                            void *out, void *scratch);

/* The size of `scratch`, which is aligned to RQ_ALIGNMENT: two input rows of 32-bit values,
 * and some slack. */
static inline size_t rq_bilinear_scratch(const rq_bilinear *bilinear) {
  return rq_size_aligned((2 * bilinear->in_width * bilinear->channels + 8) * sizeof(int32_t));
}

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_bilinear_fn *row;
} rq_bilinear_kernel;

/* The fastest that `cpu` allows. */
const rq_bilinear_kernel *rq_choose_bilinear(rq_cpu cpu);

rq_bilinear_fn rq_bilinear_ref, rq_bilinear_scalar, rq_bilinear_avx2;

static inline int rq_weight_bits(rq_bilinear_method method) { return method == RQ_BILINEAR_Q10 ? 10 : 11; }

#endif
