/* Finding where the greatest or least value of a run is. */
#ifndef RQ_KERNELS_SEARCH_H
#define RQ_KERNELS_SEARCH_H

#include "base/cpu.h"

/* `count` runs, `step` values apart, of `length` values that are `stride` apart. No extent is 0. The type is
 * float32, bool or an integer that fits an int64_t. */
typedef struct {
  rq_dtype dtype;
  size_t count, step, length, stride;
  bool least;
} rq_search;

/* Writes the first such position in each run. Nothing beats a NaN that comes first, and a later one beats
 * nothing. Reads only between a run's first value and its last. */
typedef void rq_search_fn(const rq_search *search, const void *in, int32_t *positions);

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_search_fn *search;
} rq_search_kernel;

/* The fastest that `cpu` allows. */
const rq_search_kernel *rq_choose_search(rq_cpu cpu);

rq_search_fn rq_search_ref, rq_search_scalar, rq_search_avx2;

#endif
