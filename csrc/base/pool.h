/* A small thread pool. Threads start on first use and again after a fork; the caller works as thread 0. */
#ifndef RQ_BASE_POOL_H
#define RQ_BASE_POOL_H

#include "base/watch.h"

enum { RQ_MAX_THREADS = 256 };

/* NULL is a valid pool: the calling thread alone. */
typedef struct rq_pool rq_pool;

rq_status rq_pool_create(size_t threads, rq_pool **pool);
void rq_pool_destroy(rq_pool *pool);
size_t rq_pool_threads(const rq_pool *pool);

/* Does items [begin, end). No two calls with the same `thread`, below rq_pool_threads(), overlap in time. */
typedef void rq_range_fn(const void *context, size_t begin, size_t end, size_t thread);

/* Calls `work` on ranges that cover [0, count) once, and returns when all are done. Each range begins at a
 * multiple of `grain`, the least work worth handing to another thread (a few microseconds). Thread t starts
 * on the t-th task, so consecutive layers keep their rows in one cache, then helps the others. One job at a
 * time. */
void rq_parallel_for(rq_pool *pool, size_t count, size_t grain, rq_range_fn *work, const void *context);

/* Lets `watch` end the loops that this thread starts, within milliseconds,
 * leaving their results unfinished. */
typedef struct {
  const rq_watch *watch;
  atomic_bool fired;
} rq_interrupt;

/* NULL lets nothing end them, and spares them the clock. Returns the interrupt that was in force before. */
rq_interrupt *rq_set_interrupt(rq_interrupt *interrupt);

#endif
