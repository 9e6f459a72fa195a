/* Memory planning: giving memory to a prepared frame's inputs and to what its instructions compute. The
 * arena is one allocation in which tensors whose lifetimes do not overlap use the same bytes. */
#ifndef RQ_RUNTIME_ARENA_H
#define RQ_RUNTIME_ARENA_H

#include "runtime/frame.h"

/* In the arena, where a tensor's place is reused after its last reader. Views are dropped from the
 * instructions. */
rq_status rq_place_in_arena(rq_frame *frame);

/* Each tensor in memory of its own. */
rq_status rq_place_apart(rq_frame *frame);

#endif
