/* The backend for Qualcomm's Hexagon DSP: a model of TFLite's Hexagon delegate and of Hexagon NN, the library
 * that the delegate drives.
 *
 *   support.c   which nodes the delegate takes; runtime/partition.h groups them
 *   batch.c     the conditions of its dynamic batch
 *   lower/      translates each partition to a Hexagon NN graph, as plain data (listing.h)
 *   drivers/    run such a graph: in this process, under an emulator, or through Qualcomm's library
 *   executor/   our implementation of Hexagon NN, which the first two drivers use
 *   dsp/        what the executor needs to be a freestanding Hexagon program
 *
 * Comments cite two sources. "The delegate's" files are in tflite/delegates/hexagon of LiteRT at commit
 * f67457790. "nnlib's" are in the folder hexagon of Hexagon NN 0x21A01. */
#ifndef RQ_HEXAGON_BACKEND_H
#define RQ_HEXAGON_BACKEND_H

#include "hexagon/listing.h"
#include "runtime/partition.h"

/* A greater max_partitions counts as this, as in HexagonDelegate of the delegate's hexagon_delegate.cc. */
enum { RQ_HEXAGON_MAX_PARTITIONS = 16 };

typedef struct {
  rq_partition_settings partitions;
  /* The operator version of each node, subgraph after subgraph. Any version passes for 0. */
  const int32_t *versions;
  size_t version_count;
  /* If NULL, nodes are only placed: all of them stay on the CPU, and nothing is warned of. */
  rq_nn_driver *driver;
  rq_nn_levels levels;
  int32_t max_batch_size; /* for a dynamic batch (batch.h); else 0 */
  bool keep_listings;     /* lower each partition into the survey, to be shown */
  const char *advice; /* static text that ends the warning of a hazard, in the caller's terms; may be NULL */
} rq_hexagon_settings;

/* Copies the versions. Owns the driver, even if it fails. Destroy it after the interpreter that uses it. */
rq_status rq_hexagon_create(const rq_hexagon_settings *settings, rq_backend **backend);
void rq_hexagon_destroy(rq_backend *backend);

/* What became of one subgraph. */
typedef struct {
  rq_placement placement;
  rq_listing listings[RQ_HEXAGON_MAX_PARTITIONS]; /* by partition; empty without keep_listings */
} rq_hexagon_survey;

/* The latest survey of the first subgraph, for the caller to free; NULL if there is none since the last call.
 */
rq_hexagon_survey *rq_hexagon_take_survey(rq_backend *backend);
void rq_hexagon_free_survey(rq_hexagon_survey *survey);

#endif
