/* A described model whose structure has been checked: every index is in range, every tensor that is read has
 * exactly one source that comes before the reader, and calls between subgraphs end. It never changes. */
#ifndef RQ_RUNTIME_GRAPH_H
#define RQ_RUNTIME_GRAPH_H

#include "ops/op.h"

typedef struct {
  size_t tensor_count, node_count;
  const rq_tensor_spec
      *tensors; /* `data` and `is_variable` are cleared on inputs and on what nodes produce */
  const rq_node_spec *nodes;
  rq_indices inputs, outputs;
  size_t first_node; /* how many nodes the subgraphs before it have */
} rq_subgraph;

struct rq_graph {
  rq_region memory;
  rq_buffer subgraphs, open_tensors, open_nodes; /* the last two belong to the subgraph being described */
  size_t subgraph_count, open_tensor_count, open_node_count;
  size_t tensor_total, node_total; /* in the subgraphs that have ended */
};

static inline const rq_subgraph *rq_subgraph_at(const rq_graph *graph, size_t i) {
  return (const rq_subgraph *)graph->subgraphs.data + i;
}

/* Checks `entry` and all that it may call: that no call recurses or goes too deep, that each operator exists
 * and takes its main input's type (listing all that do not), and each node's arity. */
rq_status rq_check_runnable(const rq_graph *graph, size_t entry);

/* The operator of one node, or NULL if the node fails those checks of its own. */
const rq_op *rq_runnable_op(const rq_subgraph *subgraph, const rq_node_spec *spec);

/* Whether the option is the number of a subgraph that its node calls. */
bool rq_names_subgraph(const rq_option *option);

#endif
