/* One worker's resource variables, and which CALL_ONCE subgraphs it has run. */
#ifndef RQ_OPS_CONTROL_RESOURCES_H
#define RQ_OPS_CONTROL_RESOURCES_H

#include "ops/op.h"

typedef struct {
  const char *container, *name; /* borrowed from the graph */
  int32_t children[2];          /* handles, or 0 for none: see find_or_add */
  bool assigned;
  rq_tensor value;
} rq_resource;

/* Start from {0}. */
typedef struct rq_resources {
  rq_buffer variables; /* of rq_resource; a handle is a position here */
  size_t count;
  uint8_t called[RQ_MAX_SUBGRAPHS / 8]; /* a bit each */
} rq_resources;

/* Forgets all values but keeps the handles and the memory. */
void rq_reset_resources(rq_resources *resources);
void rq_free_resources(rq_resources *resources);

#endif
