/* A best-fit allocator of offsets, with which memory planners lay tensors out in an arena. It touches no
 * memory of the arena's, and each step takes logarithmic time however many holes there are. */
#ifndef RQ_BASE_SPANS_H
#define RQ_BASE_SPANS_H

#include "requant/types.h"

typedef struct rq_span {
  size_t offset, bytes;
  struct rq_span *below, *above;    /* its neighbours in the arena; no two holes touch */
  struct rq_span *smaller, *larger; /* its children in the tree of holes */
  uint32_t priority;                /* in that tree */
  bool is_hole;
} rq_span;

/* Start from {.store = room for one rq_span for each call of rq_take_span}. */
typedef struct {
  rq_span *store;
  size_t stored;
  rq_span *holes, *highest;
  size_t top; /* the arena's size so far; SIZE_MAX if it overflowed */
} rq_spans;

/* Takes the start of the smallest hole that holds `bytes`, and grows the arena only if none does. */
rq_span *rq_take_span(rq_spans *spans, size_t bytes);

/* Makes a hole of it, merged with any beside it. Its fields mean nothing afterwards. */
void rq_give_span_back(rq_spans *spans, rq_span *span);

#endif
