/* A graph inside the executor, and the passes that prepare makes over it. */
#ifndef RQ_HEXAGON_EXECUTOR_GRAPH_H
#define RQ_HEXAGON_EXECUTOR_GRAPH_H

#include "hexagon/executor/node.h"

struct rq_nn_graph {
  rq_nn_context context;
  rq_region memory;
  rq_nn_node *first, *last; /* constants too, in the order of their appends */
  size_t node_count;
  rq_nn_node *input, *output, *batching; /* the one node of each of these kinds, or NULL */
  enum { RQ_NN_BUILDING, RQ_NN_REFUSED, RQ_NN_READY } state;
};

/* Turns each node's sources into tensors, makes idle the nodes that no output needs, and counts readers. */
rq_status rq_nn_link(rq_nn_graph *graph);

/* Gives `node` room for that many inputs, in place of those that it had. */
rq_status rq_nn_new_inputs(rq_nn_graph *graph, rq_nn_node *node, size_t count);

/* How many inputs of other nodes are outputs of this one, once the graph is linked. */
size_t rq_nn_count_readers(const rq_nn_node *node);

/* Merges the chains of nodes that Qualcomm's library merges, since that changes their rounding. */
rq_status rq_nn_fuse(rq_nn_graph *graph);

/* Checks a node's inputs and outputs against its operator, and prepares it. */
rq_status rq_nn_prepare_node(rq_nn_node *node);

/* Gives memory to every tensor that has none. Tensors that are never live together share it. */
rq_status rq_nn_place_tensors(rq_nn_graph *graph);

#endif
