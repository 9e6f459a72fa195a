/* The lookup tables of unary.c that other operators use too. */
#ifndef RQ_HEXAGON_EXECUTOR_UNARY_H
#define RQ_HEXAGON_EXECUTOR_UNARY_H

#include "hexagon/executor/node.h"

/* The table of Requantize_8to8, which refuses an output range that has no code for zero. */
rq_status rq_nn_requantize_table(const rq_nn_node *node, rq_nn_range from, rq_nn_range to,
                                 uint8_t table[256]);

bool rq_nn_is_identity(const uint8_t table[256]);

#endif
