/* Validating, comparing and printing tensor shapes. */
#include "base/shape.h"

#include <stdio.h>
#include <string.h>

bool rq_shape_is_valid(const rq_shape *shape) {
  if (shape->rank < 0 || shape->rank > RQ_MAX_RANK) return false;
  int64_t count = 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] != 0) count *= shape->dims[axis];
    if (count < 0 || count > INT32_MAX) return false;
  }
  return true;
}

bool rq_shapes_equal(const rq_shape *a, const rq_shape *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof a->dims[0]) == 0;
}

rq_shape_string rq_shape_text(const rq_shape *shape) {
  rq_shape_string string = {"["};
  size_t used = 1;
  for (int axis = 0; axis < shape->rank && axis < RQ_MAX_RANK; axis++)
    used += (size_t)snprintf(string.text + used, sizeof string.text - used, axis ? ",%d" : "%d",
                             shape->dims[axis]);
  string.text[used] = ']';
  return string;
}
