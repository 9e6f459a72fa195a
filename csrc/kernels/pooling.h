/* The microkernels behind pools and reductions. None can fail, allocate or touch memory outside its buffers,
 * which need only the alignment of their type. Results are the reference kernel's bytes, floats included,
 * except that sum_rows may add floats in any order. */
#ifndef RQ_KERNELS_POOLING_H
#define RQ_KERNELS_POOLING_H

#include "base/cpu.h"

/* `count` windows of rows x cols pixels, each pixel `channels` adjacent values of float32, int8, uint8 or
 * int16. Strides count values, and no extent is 0. Results are dense: [count][channels]. */
typedef struct {
  rq_dtype dtype;
  size_t channels;
  size_t rows, row_stride, cols, col_stride;
  size_t count, window_stride;
} rq_patches;

/* The greatest value in each window, clamped to [min, max], which the type can hold. NaN is passed over. */
typedef void rq_pool_max_fn(const rq_patches *patches, const void *in, float min, float max, void *out);

/* Adds up each window in row-major order, into float or, modulo 2^32, into int32_t. */
typedef void rq_pool_sum_fn(const rq_patches *patches, const void *in, void *sums);

/* Turns `count` such sums into means of `dtype`, clamped as above. Integer ties go away from zero. */
typedef void rq_pool_divide_fn(rq_dtype dtype, size_t count, const void *sums, int32_t divisor, float min,
                               float max, void *out);

/* As rq_pool_sum_fn, for `rows` runs of `length` adjacent values, `stride` values apart. */
typedef void rq_sum_rows_fn(rq_dtype dtype, size_t rows, size_t length, size_t stride, const void *in,
                            void *sums);

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_pool_max_fn *max;
  rq_pool_sum_fn *sum;
  rq_pool_divide_fn *divide;
  rq_sum_rows_fn *sum_rows;
} rq_pooling_kernel;

/* The fastest that `cpu` allows. */
const rq_pooling_kernel *rq_choose_pooling(rq_cpu cpu);

rq_pool_max_fn rq_pool_max_ref, rq_pool_max_scalar, rq_pool_max_avx2;
rq_pool_sum_fn rq_pool_sum_ref, rq_pool_sum_scalar, rq_pool_sum_avx2;
rq_pool_divide_fn rq_pool_divide_ref, rq_pool_divide_scalar, rq_pool_divide_avx2;
rq_sum_rows_fn rq_sum_rows_ref, rq_sum_rows_scalar, rq_sum_rows_avx2;

#endif
