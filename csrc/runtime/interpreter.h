/* What the workers of one interpreter have in common. */
#ifndef RQ_RUNTIME_INTERPRETER_H
#define RQ_RUNTIME_INTERPRETER_H

#include "ops/warnings.h"
#include "runtime/worker.h"

/* Workers that each run whole sequences of a batch on one thread, made on first use. Besides a slot for each
 * thread there are two for the sequences at a batch's ends, whose state outlasts the batch. */
enum { RQ_SLOT_RESUMED = RQ_MAX_THREADS, RQ_SLOT_LAST, RQ_SLOTS };
typedef struct {
  rq_worker *at[RQ_SLOTS];
} rq_sample_workers;

struct rq_interpreter {
  const rq_graph *graph;
  const rq_target *target;
  rq_cpu cpu;
  const rq_backend *backend;
  rq_watch watch;
  rq_budget budget;
  rq_pool *pool;
  _Atomic(struct rq_shared *) *shared; /* for each node, its packed weights and folded constants */
  rq_warnings warnings;

  rq_worker *main; /* serves single calls, split over the pool, and keeps their state */
  rq_sample_workers sample_workers;
  rq_sample_workers isolated_workers; /* for rq_compare's second run of a sequence, which has its own state */
  const rq_frame *last;               /* of the last successful call */
  bool last_has_run;
};

/* As rq_interpreter_create, but takes any graph that has been described, whether or not it can run. */
rq_status rq_interpreter_create_unchecked(const rq_graph *graph, const rq_settings *settings,
                                          rq_interpreter **interpreter);

/* Shapes and prepares the frame for `call`; with `load`, also copies the inputs in. */
rq_status rq_enter(rq_worker *worker, const rq_call *call, bool load, rq_frame **frame);

#endif
