/* A worker is an execution context: all that one sequence of calls changes, namely its frames, scratch
 * memory and the model's state. Workers share only what is read-only, so each may run on a thread of its
 * own. */
#ifndef RQ_RUNTIME_WORKER_H
#define RQ_RUNTIME_WORKER_H

#include "base/watch.h"
#include "ops/control/resources.h"
#include "runtime/frame.h"

/* Sees all the tensors of each subgraph that control flow calls, once it has run. */
typedef struct rq_call_observer {
  rq_status (*after_call)(struct rq_call_observer *self, size_t subgraph, const rq_frame *frame);
} rq_call_observer;

/* An output that is kept to be an input of the next call. */
typedef struct {
  bool is_held;
  rq_array value; /* lies in `memory` */
  rq_buffer memory;
} rq_held_input;

typedef struct rq_worker {
  rq_host host; /* the part that operators see */
  rq_interpreter *interpreter;
  rq_watch watch;
  rq_resources resources;
  rq_call_observer *call_observer; /* or NULL */
  size_t held_count;
  rq_held_input *held; /* by the input's position */
  rq_region memory;
  struct rq_subgraph_state *subgraphs;
} rq_worker;

/* Operators split their work over `pool`, which may be NULL. */
rq_status rq_worker_create(rq_interpreter *interpreter, rq_pool *pool, rq_worker **worker);
void rq_worker_destroy(rq_worker *worker);
void rq_worker_reset(rq_worker *worker);

/* Leaves resource variables as they are, like LiteRT's own reset. */
void rq_worker_reset_variable_tensors(rq_worker *worker);

/* Makes `held` cover that many inputs. */
rq_status rq_worker_reserve_held(rq_worker *worker, size_t count);

/* The frame for a call from outside, made on first use. */
rq_status rq_worker_frame(rq_worker *worker, size_t subgraph, rq_frame_mode mode, rq_frame **frame);

/* For each tensor, the memory of its variable or NULL; the same in every mode. NULL if there are no
 * variables. */
rq_status rq_worker_variables(rq_worker *worker, size_t subgraph, void ***variables);

#endif
