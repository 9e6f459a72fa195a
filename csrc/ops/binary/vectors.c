/* Works out the loop that LiteRT's optimized ADD runs for a pair of shapes. */
#include "ops/binary/vectors.h"

typedef enum { NEITHER, INNER, OUTER } repeater;

/* The kernels have five nested loops. From the innermost, they take axes on which: neither operand repeats;
 * one does, whichever is the first to; neither; the other; neither. Other shapes go to the reference.
 * [LiteRT internal/reference/process_broadcast_shapes.h ProcessBroadcastShapes] */
rq_vectors rq_vectors_of_sum(const rq_node *node) {
  static const repeater loops[] = {NEITHER, INNER, NEITHER, OUTER, NEITHER};
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1), *output = rq_output(node, 0), *inner = NULL;
  const rq_vectors none = {0, 1};
  size_t extents[] = {1, 1, 1, 1, 1}, loop = 0;
  for (int back = 0; back < output->shape.rank; back++) {
    const int32_t extent = rq_extent_from_end(&output->shape, back);
    if (extent == 1) continue;
    const rq_tensor *repeated = rq_extent_from_end(&a->shape, back) == 1   ? a
                                : rq_extent_from_end(&b->shape, back) == 1 ? b
                                                                           : NULL;
    if (!inner) inner = repeated;
    const repeater kind = !repeated ? NEITHER : repeated == inner ? INNER : OUTER;
    while (loop < RQ_COUNT_OF(loops) && loops[loop] != kind) loop++;
    if (loop == RQ_COUNT_OF(loops)) return none;
    extents[loop] *= (size_t)extent;
  }
  if (inner && a->dtype == RQ_INT16) return none;
  if (extents[0] == 1) return (rq_vectors){extents[1], 8, .floors = true}; /* a row plus one value */
  if (a->dtype == RQ_UINT8) return (rq_vectors){extents[0], 8, .floors = true};
  return (rq_vectors){extents[0], 16};
}
