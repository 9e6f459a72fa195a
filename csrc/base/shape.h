/* Arithmetic on shapes. */
#ifndef RQ_BASE_SHAPE_H
#define RQ_BASE_SHAPE_H

#include <assert.h>

#include "requant/types.h"

/* The rank is in range, no extent is negative, and the extents other than 0 multiply to at most INT32_MAX.
 * So in a valid shape, even an empty one, the product of any run of extents fits an int32_t. */
bool rq_shape_is_valid(const rq_shape *shape);

bool rq_shapes_equal(const rq_shape *a, const rq_shape *b);

/* The product of the extents in [begin, end). */
static inline size_t rq_count_between(const rq_shape *shape, int begin, int end) {
  size_t count = 1;
  for (int axis = begin; axis < end; axis++) count *= (size_t)shape->dims[axis];
  return count;
}

static inline size_t rq_shape_count(const rq_shape *shape) { return rq_count_between(shape, 0, shape->rank); }

/* Whether at most one axis is longer than 1, so that the values lie alike in every order of axes. */
static inline bool rq_is_line(const rq_shape *shape) {
  int long_axes = 0;
  for (int axis = 0; axis < shape->rank; axis++) long_axes += shape->dims[axis] > 1;
  return long_axes <= 1;
}

/* The extent `back` axes from the end (0 is the last), or 1 beyond the rank, as broadcasting sees it. */
static inline int32_t rq_extent_from_end(const rq_shape *shape, int back) {
  assert(back >= 0);
  return back < shape->rank ? shape->dims[shape->rank - 1 - back] : 1;
}

/* For messages: rq_shape_text(&shape).text is "[1,224,224,3]". */
typedef struct {
  char text[3 + 12 * RQ_MAX_RANK];
} rq_shape_string;
rq_shape_string rq_shape_text(const rq_shape *shape);

#endif
