/* A gather or scatter by one table of offsets for each axis, which serves all the operators that only move
 * codes.
 *
 * One side of the move is walked in order. The position of each of its elements on the other side is the
 * sum of one offset per axis, which is enough for slices, transposes, mirrors and space-to-depth. */
#ifndef RQ_HEXAGON_EXECUTOR_REMAP_H
#define RQ_HEXAGON_EXECUTOR_REMAP_H

#include "hexagon/executor/node.h"

typedef struct {
  rq_nn_shape walked;
  int32_t *offsets[RQ_NN_RANK];
  int32_t strides[RQ_NN_RANK]; /* of the other side */
  bool scatter;                /* the input is walked, and what it does not reach of the output gets `fill` */
  uint8_t fill;
  size_t run; /* this many elements of the last axis move together */
} rq_nn_remap;

/* Defines the node's outputs with `shape` and the range at input `range`, and makes its plan a remap from the
 * first input, in which every axis maps to itself. The caller changes the offsets, then calls finish. */
rq_status rq_nn_start_remap(rq_nn_node *node, rq_nn_shape shape, size_t range, bool scatter,
                            rq_nn_remap **remap);

/* Index i of `axis` goes to index first + i * stride of the same axis on the other side. */
void rq_nn_remap_linearly(rq_nn_remap *remap, int axis, int32_t first, int32_t stride);
void rq_nn_finish_remap(rq_nn_remap *remap);

rq_status rq_nn_run_remap(const rq_nn_node *node);

#endif
