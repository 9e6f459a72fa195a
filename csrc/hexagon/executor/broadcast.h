/* Broadcasting, for the element-wise operators on two tensors. Their inputs are a, b, the ranges of both,
 * and for some the output's range. */
#ifndef RQ_HEXAGON_EXECUTOR_BROADCAST_H
#define RQ_HEXAGON_EXECUTOR_BROADCAST_H

#include "hexagon/executor/node.h"

enum { A, B, A_RANGE, B_RANGE = A_RANGE + 2, OUT_RANGE = B_RANGE + 2 };

/* Defines the first output with the shape that both inputs broadcast to. With `one_way`, that must be the
 * shape of one of them. */
rq_status rq_nn_define_broadcast(rq_nn_node *node, bool one_way, size_t element_size);

/* Both inputs in the output's shape. */
typedef struct {
  const uint8_t *a, *b;
  size_t count;
} rq_nn_operands;

/* An input of another shape is spread out in scratch. */
rq_nn_operands rq_nn_broadcast(const rq_nn_node *node);

#endif
