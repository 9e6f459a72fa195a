/* The instruction that runs a group of nodes as one graph of a driver. */
#ifndef RQ_HEXAGON_OFFLOAD_H
#define RQ_HEXAGON_OFFLOAD_H

#include "hexagon/lower/lower.h"

/* Lowers the nodes and prepares their graph, which lasts until the frame is next prepared. Outside a fast
 * frame, every tensor that they make comes back from the driver. */
rq_status rq_offload(const rq_lowering *lowering, rq_nn_driver *driver, rq_nn_levels levels,
                     rq_node *const *nodes, size_t count, rq_node **instruction);

#endif
