/* The softmax of one row of `length` values, at least 1. A value's weight is its exponential, before the
 * division by their sum. `weights` is scratch for `length` values rounded up to a multiple of 16, aligned
 * to RQ_ALIGNMENT; the rows need only the alignment of their type. Nothing else is touched. Codes are the
 * reference kernel's bytes. */
#ifndef RQ_KERNELS_SOFTMAX_H
#define RQ_KERNELS_SOFTMAX_H

#include "base/cpu.h"
#include "kernels/float_math.h"
#include "quant/softmax.h"

/* From int8 or uint8 to the same type or int16. The least code stands for probability 0. */
typedef void rq_softmax8_fn(const rq_softmax8 *softmax, size_t length, rq_dtype input_type, const void *in,
                            rq_dtype output_type, void *out, int32_t *weights);

typedef void rq_softmax16_fn(const rq_softmax16 *softmax, size_t length, const int16_t *in, int16_t *out,
                             int32_t *weights);

/* May take its exponentials from `math`. */
typedef void rq_softmax_f32_fn(rq_math_fn *math, float beta, size_t length, const float *in, float *out,
                               float *weights);

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_softmax8_fn *of_bytes;
  rq_softmax16_fn *of_int16;
  rq_softmax_f32_fn *of_floats;
} rq_softmax_kernel;

/* The fastest that `cpu` allows. */
const rq_softmax_kernel *rq_choose_softmax(rq_cpu cpu);

rq_softmax8_fn rq_softmax8_ref, rq_softmax8_scalar, rq_softmax8_avx2, rq_softmax8_avx512;
rq_softmax16_fn rq_softmax16_ref, rq_softmax16_avx2;
rq_softmax_f32_fn rq_softmax_f32_ref, rq_softmax_f32_scalar, rq_softmax_f32_avx2;

/* The greatest code of a row. */
int32_t rq_greatest_code(rq_dtype dtype, size_t length, const void *codes);

/* Fills `weights` for an 8-bit row whose greatest code is `top`, and returns their shifted sum. */
uint64_t rq_weigh_bytes(const rq_softmax8 *softmax, size_t length, rq_dtype dtype, const void *in,
                        int32_t top, int32_t *weights);

#endif
