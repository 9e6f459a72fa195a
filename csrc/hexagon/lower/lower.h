/* Lowering: translates a group of a frame's nodes to one Hexagon NN graph, with casts between int8 and
 * uint8 at its borders. Follows HexagonDelegateKernel::BuildGraph in the delegate's
 * hexagon_delegate_kernel.cc. */
#ifndef RQ_HEXAGON_LOWER_LOWER_H
#define RQ_HEXAGON_LOWER_LOWER_H

#include "hexagon/listing.h"
#include "runtime/frame.h"

/* Tables over the tensors of one frame, so that lowering a group costs only as much as the group is large. */
typedef struct {
  rq_frame *frame;
  struct rq_tensor_use *uses;
  rq_nn_input *wires;
  int32_t max_batch_size; /* 0, or for a frame that has passed rq_check_dynamic_batch, the most samples in a
                             round */
} rq_lowering;

/* Lasts until the frame is next prepared. */
rq_status rq_start_lowering(rq_frame *frame, rq_lowering *lowering);

/* The nodes are in running order, and the delegate takes each. The graph's outputs are the tensors that are
 * read elsewhere, or with `keep_tensors` all that the nodes make. Inputs and outputs go by tensor number. */
rq_status rq_lower(const rq_lowering *lowering, rq_node *const *nodes, size_t count, bool keep_tensors,
                   rq_listing *listing);

#endif
