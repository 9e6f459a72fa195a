/* The two passes of softmax over one row of `length` values, at least 1. The first finds each value's weight,
 * which is its exponential, and the second divides the weights by their sum. `weights` has room for `length`
 * values rounded up to a multiple of 16, aligned to RQ_ALIGNMENT; the rows need only the alignment of their
 * type. Nothing else is touched. Integers are the reference kernel's. */
#ifndef RQ_KERNELS_SOFTMAX_H
#define RQ_KERNELS_SOFTMAX_H

#include "base/cpu.h"
#include "kernels/float_math.h"
#include "quant/softmax.h"

/* A row's greatest value, and the sum of its weights. */
typedef struct {
  int32_t top;
  uint64_t sum;
} rq_code_totals;

typedef struct {
  float top, sum;
} rq_float_totals;

/* For int8 or uint8. The sum is of shifted weights. */
typedef rq_code_totals rq_weigh8_fn(const rq_softmax8 *softmax, size_t length, rq_dtype dtype, const void *in,
                                    int32_t *weights);

typedef rq_code_totals rq_weigh16_fn(const rq_softmax16 *softmax, size_t length, const int16_t *in,
                                     int32_t *weights);

/* Gives int8, uint8 or int16 codes: `zero_point` plus the fraction of each weight, saturated. */
typedef void rq_normalize_fn(rq_fraction fraction, size_t length, const int32_t *weights, int32_t zero_point,
                             rq_dtype dtype, void *out);

/* Both passes, or only the first if `out` is NULL. May take its exponentials from `math`. */
typedef rq_float_totals rq_softmax_f32_fn(rq_math_fn *math, float beta, size_t length, const float *in,
                                          float *out, float *weights);

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_weigh8_fn *weigh8;
  rq_weigh16_fn *weigh16;
  rq_normalize_fn *normalize;
  rq_softmax_f32_fn *of_floats;
} rq_softmax_kernel;

/* The fastest that `cpu` allows. */
const rq_softmax_kernel *rq_choose_softmax(rq_cpu cpu);

rq_weigh8_fn rq_weigh8_ref, rq_weigh8_scalar, rq_weigh8_avx2, rq_weigh8_avx512;
rq_weigh16_fn rq_weigh16_ref, rq_weigh16_scalar, rq_weigh16_avx2;
rq_normalize_fn rq_normalize_ref, rq_normalize_scalar, rq_normalize_avx2, rq_normalize_avx512;
rq_softmax_f32_fn rq_softmax_f32_ref, rq_softmax_f32_scalar, rq_softmax_f32_avx2;

/* The greatest code of a row. */
int32_t rq_greatest_code(rq_dtype dtype, size_t length, const void *codes);

#endif
