/* Runs two models on the same samples and totals how their tensors differ.
 *
 * Each sample takes three runs: the reference; the candidate, for the cumulative error; and the candidate
 * again with each instruction's outputs replaced by the reference's once measured, for the local error. */
#ifndef RQ_RUNTIME_COMPARE_H
#define RQ_RUNTIME_COMPARE_H

#include "kernels/statistics.h"
#include "runtime/batch.h"

/* A tensor of the batch's subgraph, and what its values mean. A scale of 0 stands for plain numbers. */
typedef struct {
  size_t index;
  float scale;
  int32_t zero_point;
} rq_probe;

/* Two tensors that should agree, and the caller's tables: one of each for every thread of the candidate. A
 * sample in which the two differ in size, or have no numbers, adds nothing. */
typedef struct {
  rq_probe reference, candidate;
  double low, high;           /* reference values beyond these count as clipped */
  double masked_below;        /* reference values below this are masks, and add nothing; or -INFINITY */
  size_t width;               /* at least 1 */
  double *cumulative, *local; /* [thread][RQ_ALL_ROWS][width] and [thread][RQ_ERROR_ROWS][width] */
  size_t channels;            /* 0 to leave the codes uncounted */
  bool (*seen)[256];          /* [thread][channels]: the bytes that an 8-bit candidate has held */
} rq_pair;

/* The reference or the candidate: the samples as it takes them, and room for its outputs. */
typedef struct {
  rq_interpreter *interpreter;
  rq_batch batch;
  rq_outputs outputs;
} rq_compared_model;

/* Adds a batch to the pairs' tables and collects both models' outputs. The interpreters must be distinct. */
rq_status rq_compare(rq_compared_model *reference, rq_compared_model *candidate, size_t pair_count,
                     const rq_pair *pairs);

#endif
