/* How long work learns that it should give up. */
#ifndef RQ_BASE_WATCH_H
#define RQ_BASE_WATCH_H

#include <stdatomic.h>

#include "base/status.h"

typedef struct {
  bool (*cancelled)(void *context); /* NULL except on the caller's own thread */
  void *context;
  atomic_bool *stop; /* common to the threads of a batch; NULL outside one */
} rq_watch;

static inline rq_status rq_cancellation(void) { return rq_fail(RQ_CANCELLED, "the call was cancelled"); }

static inline rq_status rq_poll(const rq_watch *watch) {
  const bool cancelled = watch->cancelled && watch->cancelled(watch->context);
  if (cancelled && watch->stop) *watch->stop = true;
  return cancelled || (watch->stop && *watch->stop) ? rq_cancellation() : RQ_OK;
}

#endif
