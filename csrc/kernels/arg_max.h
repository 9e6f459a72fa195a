/* Arg-max and arg-min: the position of the greatest or least value in each of several runs. */
#ifndef RQ_KERNELS_ARG_MAX_H
#define RQ_KERNELS_ARG_MAX_H

#include "base/cpu.h"

/* `count` runs, `run_stride` values apart, of `length` values that are `stride` apart. No extent is 0. The
 * type is float32, bool or an integer that fits an int64_t. */
typedef struct {
  rq_dtype dtype;
  size_t count, run_stride, length, stride;
  bool least;
} rq_arg_max;

/* Writes the first such position in each run. A run that starts with NaN gives 0, and any other NaN is passed
 * over. Reads only between a run's first value and its last. */
typedef void rq_arg_max_fn(const rq_arg_max *search, const void *in, int32_t *positions);

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_arg_max_fn *search;
} rq_arg_max_kernel;

/* The fastest that `cpu` allows. */
const rq_arg_max_kernel *rq_choose_arg_max(rq_cpu cpu);

rq_arg_max_fn rq_arg_max_ref, rq_arg_max_scalar, rq_arg_max_avx2;

#endif
