/* Operators that turn each row of the last axis into another of the same length. */
#ifndef RQ_OPS_REDUCE_ROWS_H
#define RQ_OPS_REDUCE_ROWS_H

#include "ops/op.h"

/* `length` is at least 1. `scratch` is aligned, and has room for a row of 32-bit values, rounded up to 16. */
typedef void rq_row_fn(const rq_node *node, size_t length, const void *in, void *out, void *scratch);

/* Gives the output the shape of input 0, and asks for the scratch. */
rq_status rq_prepare_rows(rq_node *node);

rq_status rq_run_rows(const rq_node *node, rq_row_fn *row);

/* For an output whose arithmetic assumes its quantization. The scale may be off by a thousandth. */
rq_status rq_expect_fixed_output(const rq_node *node, int32_t steps_per_unit, int32_t zero_point);

#endif
