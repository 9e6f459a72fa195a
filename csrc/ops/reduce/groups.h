/* Sees a reduction's input as [outer][length][inner], with the middle axis to be reduced. */
#ifndef RQ_OPS_REDUCE_GROUPS_H
#define RQ_OPS_REDUCE_GROUPS_H

#include "kernels/values.h"
#include "ops/op.h"

typedef struct {
  size_t outer, length, inner;
  uint32_t axes;  /* a bit for each that is reduced */
  bool scattered; /* kept axes lie between them, so the input is first rearranged in scratch */
} rq_groups;

/* The groups along one axis. */
rq_groups rq_groups_along(const rq_shape *shape, int axis);

/* Reads the one axis of input 0 that input 1 names. */
rq_status rq_read_one_axis(rq_node *node, int *axis);

/* Reads the axes from input 1 and the option "keep_dims", and defines the output, of the input's type. */
rq_status rq_prepare_groups(rq_node *node, rq_groups *groups);

/* Input 0 in that arrangement. Each group keeps its row-major order. */
const void *rq_grouped_input(const rq_node *node, const rq_groups *groups);

/* Where the group for output `i` starts. Its values are `inner` apart. */
static inline size_t rq_group_start(const rq_groups *groups, size_t i) {
  return i / groups->inner * groups->length * groups->inner + i % groups->inner;
}

/* How many groups from `i` on, up to `limit`, start at one stride: `length` if `inner` is 1, and else 1. */
static inline size_t rq_evenly_spaced_groups(const rq_groups *groups, size_t i, size_t limit) {
  return groups->inner == 1 ? limit : rq_min_size(limit, groups->inner - i % groups->inner);
}

/* How many items of `values` values each are worth handing to another thread. */
static inline size_t rq_items_per_task(size_t values) {
  return rq_divide_up(1 << 15, rq_max_size(values, 1));
}

#endif
