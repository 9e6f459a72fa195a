/* Operator fusion. Merges an instruction into the only one that reads its result, where that gives the
 * same bytes in one pass over memory. */
#ifndef RQ_RUNTIME_FUSE_H
#define RQ_RUNTIME_FUSE_H

#include "runtime/frame.h"

/* For a fast frame, whose intermediate tensors nobody sees. */
rq_status rq_fuse_instructions(rq_frame *frame);

#endif
