/* Graph partitioning for backends: decides which nodes of a frame go to an accelerator, as TFLite does for a
 * delegate, and replaces each group of them by one instruction.
 *
 * A subgraph runs in phases, on the CPU and the accelerator by turns, and each node goes in the first phase
 * of its kind in which its inputs exist. The accelerator's phases are the partitions, and only the largest
 * are kept. This follows PartitionGraphIntoIndependentNodeSubsets in LiteRT's tflite/graph_info.cc, and
 * GraphPartitionHelper::GetFirstNLargestPartitions in tflite/delegates/utils.cc.
 *
 * Call order, from an rq_backend's take_over: rq_place_nodes, then rq_replace_partitions. */
#ifndef RQ_RUNTIME_PARTITION_H
#define RQ_RUNTIME_PARTITION_H

#include "runtime/frame.h"

enum { RQ_ON_CPU = -1 };

typedef struct {
  size_t max_partitions, min_nodes;
  bool avoid_hazards; /* keep on the CPU the nodes that the delegate computes wrongly */
} rq_partition_settings;

/* Where one node runs. */
typedef struct {
  size_t phase;
  int partition;      /* counted in running order, or RQ_ON_CPU */
  const char *reason; /* why it is on the CPU; else NULL */
  const char *hazard; /* what the delegate gets wrong; NULL if nothing, or if it would not take the node */
} rq_place;

/* Start from {0}, and free `memory` afterwards. It is charged to no budget, and may outlive the frame. */
typedef struct {
  rq_region memory;
  size_t node_count, phase_count, partition_count;
  rq_place *places;
} rq_placement;

/* A backend's verdict on one prepared node:
 *   RQ_OK             The delegate takes it. `hazard` gets a static text if the result is wrong, else NULL.
 *   RQ_UNSUPPORTED    The delegate leaves it to the CPU, for the reason in the message.
 *   RQ_DEVICE_FAILED  The delegate takes it and breaks, as the message says. Here it stays on the CPU.
 * Any other status ends the placement. */
typedef rq_status rq_judge_fn(void *context, rq_node *node, const char **hazard);

rq_status rq_place_nodes(rq_frame *frame, const rq_partition_settings *settings, rq_judge_fn *judge,
                         void *context, rq_placement *placement);

/* Nodes in running order. */
typedef struct {
  rq_node **at;
  size_t count;
} rq_node_list;

/* The nodes of one partition. The list lasts until the frame is next prepared. */
rq_status rq_list_partition(rq_frame *frame, const rq_placement *placement, int partition,
                            rq_node_list *nodes);

/* Makes the instruction that stands in for `nodes`, with rq_frame_new_instruction. */
typedef rq_status rq_offload_fn(void *context, rq_node_list nodes, rq_node **instruction);

/* Puts the frame's instructions in the order of their phases, with one in place of each partition. An
 * isolated frame keeps the model's own order, and gets one for each offloaded node. */
rq_status rq_replace_partitions(rq_frame *frame, const rq_placement *placement, rq_offload_fn *offload,
                                void *context);

/* Whether the frame has computed the node's results already, so that it never runs. */
static inline bool rq_is_folded(const rq_node *node) {
  return node->output_count && rq_is_known(node->outputs[0]);
}

#endif
