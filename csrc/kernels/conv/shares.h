/* How the integer engines divide a layer among threads. A task is one block of the grid and one slice of the
 * panels. Panels are sliced only if blocks are scarce, since each thread must then prepare
 * the block itself. */
#ifndef RQ_KERNELS_CONV_SHARES_H
#define RQ_KERNELS_CONV_SHARES_H

#include "kernels/gemm.h"

typedef struct {
  size_t tasks, slices, panels;
  bool threaded;
} rq_shares;

/* How many of `threads` have enough to do, out of `products` in all. */
static inline size_t rq_useful_threads(size_t threads, size_t products, const rq_gemm_kernel *kernel) {
  const size_t least_cycles = 8000;
  return rq_max_size(rq_min_size(threads, products / (least_cycles * kernel->rate)), 1);
}

static inline rq_shares rq_share_out(size_t blocks, size_t panels, size_t threads) {
  const size_t slices = rq_min_size(rq_divide_up(threads, blocks), panels);
  return (rq_shares){blocks * slices, slices, panels, threads > 1};
}

/* Returns the index of the task's block. The slices of a block are consecutive tasks. */
static inline size_t rq_task_of(const rq_shares *shares, size_t task, rq_interval *panels) {
  *panels = (rq_interval){0, shares->panels};
  if (shares->slices == 1) return task;
  const size_t slice = task % shares->slices;
  *panels =
      (rq_interval){shares->panels * slice / shares->slices, shares->panels * (slice + 1) / shares->slices};
  return task / shares->slices;
}

static inline void rq_run_shares(const rq_shares *shares, rq_pool *pool, rq_range_fn *work,
                                 const void *context) {
  rq_parallel_for(shares->threaded ? pool : NULL, shares->tasks, 1, work, context);
}

#endif
