/* The operator registry: joins the tables of all the operator families. */
#include "ops/table.h"

#include <string.h>

static const rq_op *const families[] = {
    rq_linear_ops, rq_binary_ops,   rq_unary_ops,  rq_movement_ops, rq_reduce_ops,
    rq_image_ops,  rq_sequence_ops, rq_signal_ops, rq_control_ops,
};

const rq_op *rq_op_at(size_t position) {
  for (size_t family = 0; family < RQ_COUNT_OF(families); family++)
    for (const rq_op *op = families[family]; op->name; op++)
      if (position-- == 0) return op;
  return NULL;
}

const rq_op *rq_find_op(const char *name) {
  for (size_t family = 0; family < RQ_COUNT_OF(families); family++)
    for (const rq_op *op = families[family]; op->name; op++)
      if (strcmp(name, op->name) == 0) return op;
  return NULL;
}
