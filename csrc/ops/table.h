/* The only list of operators. The runtime checks nodes against it; tests and docs walk it. */
#ifndef RQ_OPS_TABLE_H
#define RQ_OPS_TABLE_H

#include "ops/op.h"

/* Each folder keeps its own rows in its table.c, ended by a row without a name. */
extern const rq_op rq_linear_ops[], rq_binary_ops[], rq_unary_ops[], rq_movement_ops[], rq_reduce_ops[],
    rq_image_ops[], rq_sequence_ops[], rq_signal_ops[], rq_control_ops[];

/* NULL past the last row. */
const rq_op *rq_op_at(size_t position);

/* NULL if there is no such operator. */
const rq_op *rq_find_op(const char *name);

#endif
