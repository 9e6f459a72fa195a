/* How the integer GEMM and Winograd engines divide a convolution among threads. A task is one patch of the
 * grid and one slice, a consecutive range, of the panels, so each output has one owner and nothing is
 * locked. Panels are sliced only if there are fewer patches than threads, as in a fully connected layer,
 * since every thread that takes a slice must stage the patch for itself. */
#ifndef RQ_KERNELS_CONV_INTEGER_TASKS_H
#define RQ_KERNELS_CONV_INTEGER_TASKS_H

#include "kernels/conv/integer/microkernels.h"

typedef struct {
  size_t count, slices, panels;
  bool threaded;
} rq_tasks;

/* How many of `threads` have enough to do, out of `products` in all. */
static inline size_t rq_useful_threads(size_t threads, size_t products, const rq_gemm_kernel *kernel) {
  const size_t least_cycles = 8000;
  return rq_max_size(rq_min_size(threads, products / (least_cycles * kernel->rate)), 1);
}

static inline rq_tasks rq_divide_into_tasks(size_t patches, size_t panels, size_t threads) {
  const size_t slices = rq_min_size(rq_divide_up(threads, patches), panels);
  return (rq_tasks){patches * slices, slices, panels, threads > 1};
}

/* Returns the index of the task's patch. The slices of a patch are consecutive tasks. */
static inline size_t rq_task_of(const rq_tasks *tasks, size_t task, rq_interval *panels) {
  assert(task < tasks->count);
  *panels = (rq_interval){0, tasks->panels};
  if (tasks->slices == 1) return task;
  const size_t slice = task % tasks->slices;
  *panels = (rq_interval){tasks->panels * slice / tasks->slices, tasks->panels * (slice + 1) / tasks->slices};
  return task / tasks->slices;
}

static inline void rq_run_tasks(const rq_tasks *tasks, rq_pool *pool, rq_range_fn *work,
                                const void *context) {
  rq_parallel_for(tasks->threaded ? pool : NULL, tasks->count, 1, work, context);
}

#endif
