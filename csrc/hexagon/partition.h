/* Decides where each node runs, as the delegate would.
 *
 * A subgraph runs in phases, on the CPU and the DSP by turns, and each node goes in the first phase of its
 * kind in which its inputs exist. The phases on the DSP are the partitions. Only the largest are kept. */
#ifndef RQ_HEXAGON_PARTITION_H
#define RQ_HEXAGON_PARTITION_H

#include "hexagon/lower/lower.h"

enum { RQ_MAX_PARTITIONS = 16, RQ_ON_CPU = -1 };

typedef struct {
  size_t max_partitions; /* more than RQ_MAX_PARTITIONS count as that many */
  size_t min_nodes;
  bool avoid_hazards; /* keep on the CPU the nodes that the delegate computes wrongly */
} rq_partition_settings;

typedef struct {
  size_t phase;
  int partition;      /* counted in running order, or RQ_ON_CPU */
  const char *reason; /* why it is on the CPU; else NULL */
  const char *hazard; /* what goes wrong on the DSP; NULL if nothing, or if the delegate would not take it */
} rq_place;

typedef struct {
  rq_region memory;
  size_t node_count, phase_count, partition_count;
  rq_place *places;
  rq_listing listings[RQ_MAX_PARTITIONS]; /* empty, unless the caller lowers into them */
} rq_placement;

/* `versions` has one entry for each node. The result is charged to no budget, and may outlive the frame. */
rq_status rq_place_nodes(const rq_lowering *lowering, const rq_partition_settings *settings,
                         const int32_t *versions, rq_placement **placement);
void rq_free_placement(rq_placement *placement);

#endif
