/* What the conditions for the two runtimes of Samsung's ONE are written with. */
#ifndef RQ_OPS_DIAGNOSTICS_ONE_H
#define RQ_OPS_DIAGNOSTICS_ONE_H

#include "ops/diagnostics/conditions.h"

static inline int64_t rq_depth_of(const rq_tensor *tensor) { return rq_extent_from_end(&tensor->shape, 0); }

static inline bool rq_quantized_alike(const rq_tensor *a, const rq_tensor *b) {
  return a->scale == b->scale && a->zero_point == b->zero_point;
}

/* Whether some input has fewer values than the output. */
static inline bool rq_broadcasts(const rq_node *node) {
  for (size_t i = 0; i < node->input_count; i++)
    if (rq_input(node, i)->count < rq_output(node, 0)->count) return true;
  return false;
}

/* How many values of a tensor of axes or sizes can be read: all, or none if they are not known. */
static inline size_t rq_known_indices(const rq_tensor *tensor) {
  return rq_dtype_in(tensor->dtype, RQ_INDICES) && tensor->data &&
                 (rq_is_known(tensor) || tensor->origin == RQ_LATE)
             ? tensor->count
             : 0;
}

static inline int64_t rq_index_at(const rq_tensor *tensor, size_t i) {
  return rq_load_int(tensor->dtype, tensor->data, i);
}

/* The first int64 input but the main one. */
rq_condition_fn rq_int64_operand;

/* The most axes that some operators take. The first row that lists an operator counts; a row of zeros ends
 * them. */
typedef struct {
  const char *ops;
  int rank;
  bool only_in_broadcasts;
  rq_dtypes types;
} rq_rank_limit;

const rq_tensor *rq_beyond_rank_limit(const rq_node *node, const rq_rank_limit *limits);

#endif
