/* What an interpreter has to tell the user about its target, each thing once. Safe from any thread. */
#ifndef RQ_OPS_WARNINGS_H
#define RQ_OPS_WARNINGS_H

#include "base/thread.h"
#include "ops/op.h"

enum { RQ_MAX_WARNINGS = 256 };

typedef struct rq_warnings {
  rq_mutex mutex;
  rq_region memory;
  size_t count;
  const char *texts[RQ_MAX_WARNINGS];
} rq_warnings;

/* Name the operator rather than the node, so that a hundred alike make one warning. */
RQ_PRINTF(2) rq_status rq_warn(const rq_node *node, const char *format, ...);

#endif
