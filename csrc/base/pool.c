/* A fork-join thread pool with work stealing, behind rq_parallel_for.
 * A layer takes microseconds, so an idle helper spins for a moment before it sleeps. The caller waits only
 * for helpers that joined the job: one that the system has descheduled, or never started, delays nobody. */
#include "base/pool.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "base/cpu.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/os.h"
#include "base/thread.h"

static const double SPIN_SECONDS = 200e-6, SHORT_PIECE_SECONDS = 2e-3;
enum { SPINS_PER_CHECK = 128, CLAIMS_PER_TASK = 4 };

typedef struct {
  rq_range_fn *work;
  const void *context;
  size_t grain;
  rq_interrupt *interrupt;
} loop;

typedef struct {
  alignas(RQ_ALIGNMENT) atomic_size_t next; /* the first unclaimed item of this thread's task */
  size_t end;
  rq_thread thread;
  rq_pool *pool;
} member;

struct rq_pool {
  size_t threads, helpers_started;
  unsigned started_in; /* the value of `process` when the helpers started; 0 before */
  rq_mutex mutex;
  rq_condition wake;
  loop loop;
  size_t claim;                          /* items taken at a time */
  alignas(RQ_ALIGNMENT) atomic_uint job; /* odd while a job is open */
  atomic_uint sleepers;
  atomic_bool stopping;
  alignas(RQ_ALIGNMENT) atomic_uint joined;
  member members[];
};

/* Changes in the child of a fork, where the helpers are gone and their locks may be held for ever. */
static unsigned process = 1;
static void note_fork(void) { process++; }
static void watch_forks(void) { rq_at_fork(NULL, NULL, note_fork); }

static void relax(void) {
#if RQ_ARCH_X86_64
  __builtin_ia32_pause();
#elif RQ_ARCH_ARM64
  __asm__ volatile("yield");
#endif
}

static _Thread_local rq_interrupt *current_interrupt;

rq_interrupt *rq_set_interrupt(rq_interrupt *interrupt) {
  rq_interrupt *before = current_interrupt;
  current_interrupt = interrupt;
  return before;
}

/* Only thread 0, which started the loop, may ask the watch. */
static bool has_fired(rq_interrupt *interrupt, size_t thread) {
  if (thread == 0 && !interrupt->fired && rq_poll(interrupt->watch) != RQ_OK) interrupt->fired = true;
  return interrupt->fired;
}

/* Nobody knows what an item costs, so pieces start small and grow while they are quick. */
static void do_range(const loop *l, size_t begin, size_t end, size_t thread) {
  if (!l->interrupt) {
    l->work(l->context, begin, end, thread);
    return;
  }
  for (size_t piece = l->grain; begin < end && !has_fired(l->interrupt, thread);) {
    const size_t next = begin + rq_min_size(piece, end - begin);
    const double started = rq_now();
    l->work(l->context, begin, next, thread);
    if (rq_now() - started < SHORT_PIECE_SECONDS) piece *= 8;
    begin = next;
  }
}

static void take_part(rq_pool *pool, size_t thread) {
  for (size_t i = 0; i < pool->threads; i++) {
    member *owner = &pool->members[(thread + i) % pool->threads];
    while (atomic_load_explicit(&owner->next, memory_order_relaxed) < owner->end) {
      const size_t begin = atomic_fetch_add_explicit(&owner->next, pool->claim, memory_order_relaxed);
      if (begin < owner->end)
        do_range(&pool->loop, begin, rq_min_size(begin + pool->claim, owner->end), thread);
    }
  }
}

static unsigned await_change(rq_pool *pool, unsigned job) {
  const double deadline = rq_now() + SPIN_SECONDS;
  do {
    for (int i = 0; i < SPINS_PER_CHECK; i++) {
      if (pool->job != job) return pool->job;
      relax();
    }
  } while (rq_now() < deadline);
  rq_mutex_lock(&pool->mutex);
  pool->sleepers++;
  while (pool->job == job) rq_condition_wait(&pool->wake, &pool->mutex);
  pool->sleepers--;
  rq_mutex_unlock(&pool->mutex);
  return pool->job;
}

static void help(void *argument) {
  const member *self = argument;
  rq_pool *pool = self->pool;
  for (unsigned job = pool->job; !pool->stopping; job = await_change(pool, job)) {
    if (job % 2 == 0) continue;
    pool->joined++;
    if (pool->job == job) take_part(pool, (size_t)(self - pool->members));
    pool->joined--;
  }
}

static void announce(rq_pool *pool, unsigned increment) {
  pool->job += increment;
  if (!pool->sleepers) return;
  rq_mutex_lock(&pool->mutex);
  rq_condition_broadcast(&pool->wake);
  rq_mutex_unlock(&pool->mutex);
}

/* If the system refuses a thread, the others take its task; results do not depend on who computes them. */
static void start_helpers(rq_pool *pool) {
  static rq_once once = RQ_ONCE_INIT;
  rq_call_once(&once, watch_forks);
  rq_mutex_init(&pool->mutex);
  rq_condition_init(&pool->wake);
  pool->job = pool->sleepers = pool->joined = 0;
  pool->started_in = process;
  for (pool->helpers_started = 0; pool->helpers_started + 1 < pool->threads; pool->helpers_started++) {
    member *helper = &pool->members[pool->helpers_started + 1];
    helper->pool = pool;
    if (!rq_thread_start(&helper->thread, help, helper)) break;
  }
}

rq_status rq_pool_create(size_t threads, rq_pool **pool) {
  *pool = NULL;
  if (threads <= 1) return RQ_OK;
  *pool = rq_alloc(NULL, 1, sizeof(rq_pool) + threads * sizeof(member));
  if (!*pool) return RQ_NO_MEMORY;
  (*pool)->threads = threads;
  return RQ_OK;
}

void rq_pool_destroy(rq_pool *pool) {
  if (pool && pool->started_in == process) {
    pool->stopping = true;
    announce(pool, 2);
    for (size_t i = 1; i <= pool->helpers_started; i++) rq_thread_join(&pool->members[i].thread);
    rq_condition_destroy(&pool->wake);
    rq_mutex_destroy(&pool->mutex);
  }
  rq_free(pool);
}

size_t rq_pool_threads(const rq_pool *pool) { return pool ? pool->threads : 1; }

void rq_parallel_for(rq_pool *pool, size_t count, size_t grain, rq_range_fn *work, const void *context) {
  grain = rq_max_size(grain, 1);
  const loop l = {work, context, grain, current_interrupt};
  if (!pool || count <= grain) {
    if (count) do_range(&l, 0, count, 0);
    return;
  }
  if (pool->started_in != process) start_helpers(pool);

  const size_t grains = rq_divide_up(count, grain);
  for (size_t i = 0; i < pool->threads; i++) {
    atomic_store_explicit(&pool->members[i].next, grains * i / pool->threads * grain, memory_order_relaxed);
    pool->members[i].end = rq_min_size(grains * (i + 1) / pool->threads * grain, count);
  }
  pool->claim = rq_divide_up(rq_divide_up(grains, CLAIMS_PER_TASK), rq_max_size(pool->threads, 1)) * grain;
  pool->loop = l;
  announce(pool, 1);
  take_part(pool, 0);
  pool->job++;
  for (unsigned spins = 1; pool->joined; spins++) {
    relax();
    if (spins % (8 * SPINS_PER_CHECK)) continue;
    if (l.interrupt) has_fired(l.interrupt, 0);
    rq_thread_yield();
  }
}
