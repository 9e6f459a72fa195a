/* The holes form a treap: a search tree by size and then offset, kept shallow by being a heap of
 * pseudo-random priorities as well. */
#include "base/spans.h"

#include <assert.h>

#include "base/numbers.h"

static bool precedes(const rq_span *a, const rq_span *b) {
  if (a->bytes != b->bytes) return a->bytes < b->bytes;
  return a->offset != b->offset ? a->offset < b->offset : a < b; /* offsets tie only after an overflow */
}

static rq_span **towards(const rq_span *span, rq_span *parent) {
  return precedes(span, parent) ? &parent->smaller : &parent->larger;
}

/* The hole takes the place that its priority earns, and the subtree there is split into its children. */
static void add_hole(rq_spans *spans, rq_span *hole) {
  rq_span **link = &spans->holes;
  while (*link && (*link)->priority > hole->priority) link = towards(hole, *link);
  rq_span **smaller = &hole->smaller, **larger = &hole->larger;
  for (rq_span *rest = *link; rest; rest = *towards(hole, rest)) {
    if (precedes(rest, hole)) {
      *smaller = rest;
      smaller = &rest->larger;
    } else {
      *larger = rest;
      larger = &rest->smaller;
    }
  }
  *smaller = *larger = NULL;
  *link = hole;
  hole->is_hole = true;
}

/* Its two subtrees are merged into its place. */
static void remove_hole(rq_spans *spans, rq_span *hole) {
  rq_span **link = &spans->holes;
  while (*link && *link != hole) link = towards(hole, *link);
  rq_span *smaller = hole->smaller, *larger = hole->larger;
  while (smaller && larger) {
    if (smaller->priority > larger->priority) {
      *link = smaller;
      link = &smaller->larger;
      smaller = *link;
    } else {
      *link = larger;
      link = &larger->smaller;
      larger = *link;
    }
  }
  *link = smaller ? smaller : larger;
  hole->is_hole = false;
}

static rq_span *smallest_hole(const rq_spans *spans, size_t bytes) {
  rq_span *best = NULL;
  for (rq_span *hole = spans->holes; hole; hole = hole->bytes >= bytes ? hole->smaller : hole->larger)
    if (hole->bytes >= bytes) best = hole;
  return best;
}

static void set_neighbours(rq_spans *spans, rq_span *below, rq_span *above) {
  if (below) below->above = above;
  *(above ? &above->below : &spans->highest) = below;
}

static rq_span *new_span_above(rq_spans *spans, rq_span *below, size_t offset, size_t bytes) {
  rq_span *span = &spans->store[spans->stored++];
  const uint32_t mixed = (uint32_t)spans->stored * 0x9e3779b9U;
  *span = (rq_span){.offset = offset, .bytes = bytes, .priority = (mixed ^ mixed >> 15) * 0x85ebca6bU};
  set_neighbours(spans, span, below ? below->above : NULL);
  set_neighbours(spans, below, span);
  return span;
}

rq_span *rq_take_span(rq_spans *spans, size_t bytes) {
  rq_span *span = smallest_hole(spans, bytes);
  if (!span && spans->highest && spans->highest->is_hole) span = spans->highest;
  if (span)
    remove_hole(spans, span);
  else
    span = new_span_above(spans, spans->highest, spans->top, bytes);
  if (span->bytes > bytes)
    add_hole(spans, new_span_above(spans, span, rq_size_sum(span->offset, bytes), span->bytes - bytes));
  span->bytes = bytes;
  spans->top = rq_max_size(spans->top, rq_size_sum(span->offset, bytes));
  return span;
}

static void absorb_span_above(rq_spans *spans, rq_span *span) {
  span->bytes = rq_size_sum(span->bytes, span->above->bytes);
  set_neighbours(spans, span, span->above->above);
}

void rq_give_span_back(rq_spans *spans, rq_span *span) {
  assert(!span->is_hole);
  if (span->above && span->above->is_hole) {
    remove_hole(spans, span->above);
    absorb_span_above(spans, span);
  }
  if (span->below && span->below->is_hole) {
    span = span->below;
    remove_hole(spans, span);
    absorb_span_above(spans, span);
  }
  add_hole(spans, span);
}
