/* Times each instruction of a call, on a worker of its own, by an observer that reads the clock after
 * each. */
#include "runtime/profile.h"

#include <string.h>

#include "base/os.h"
#include "runtime/interpreter.h"

typedef struct {
  rq_observer observer;
  double *seconds;
  double started;
} stopwatch;

static void lap(rq_observer *observer, const rq_node *instruction) {
  stopwatch *watch = (stopwatch *)observer;
  const double now = rq_now();
  watch->seconds[instruction->index] = now - watch->started;
  watch->started = now;
}

static rq_status time_runs(rq_worker *worker, const rq_call *call, size_t runs, const char **kernels,
                           double *seconds) {
  rq_frame *frame;
  RQ_TRY(rq_enter(worker, call, true, &frame));
  RQ_TRY(rq_frame_run(frame, NULL));
  const size_t nodes = frame->subgraph->node_count;
  memset(seconds, 0, runs * nodes * sizeof *seconds);
  for (size_t run = 0; run < runs; run++) {
    RQ_TRY(rq_enter(worker, call, true, &frame));
    stopwatch watch = {{lap}, seconds + run * nodes, rq_now()};
    RQ_TRY(rq_frame_run(frame, &watch.observer));
  }
  for (size_t i = 0; i < nodes; i++) kernels[i] = frame->nodes[i].kernel;
  return RQ_OK;
}

rq_status rq_profile(rq_interpreter *interpreter, const rq_call *call, size_t runs, const char **kernels,
                     double *seconds) {
  rq_worker *worker;
  RQ_TRY(rq_worker_create(interpreter, interpreter->pool, &worker));
  const rq_status status = time_runs(worker, call, runs, kernels, seconds);
  rq_worker_destroy(worker);
  return status;
}
