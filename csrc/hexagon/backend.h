/* The Hexagon backend: places the nodes of each frame, and hands its partitions to a driver. */
#ifndef RQ_HEXAGON_BACKEND_H
#define RQ_HEXAGON_BACKEND_H

#include "hexagon/partition.h"

typedef struct {
  rq_partition_settings partitions;
  /* The operator version of each node, subgraph after subgraph. Any version passes for 0. */
  const int32_t *versions;
  size_t version_count;
  /* If NULL, nodes are only placed: all of them stay on the CPU, and nothing is warned of. */
  rq_nn_driver *driver;
  bool keep_listings; /* lower each partition into its placement, to be shown */
} rq_hexagon_settings;

/* Copies the versions. Owns the driver, even if it fails. Destroy it after the interpreter that uses it. */
rq_status rq_hexagon_create(const rq_hexagon_settings *settings, rq_backend **backend);
void rq_hexagon_destroy(rq_backend *backend);

/* The latest placement of the first subgraph, for the caller to free; NULL if there is none since the last
 * call. */
rq_placement *rq_hexagon_take_placement(rq_backend *backend);

#endif
