/* Operators that turn each row of the last axis into another of the same length. */
#ifndef RQ_OPS_REDUCE_ROWS_H
#define RQ_OPS_REDUCE_ROWS_H

#include "ops/op.h"

/* `length` is at least 1. `scratch` is aligned, and has room for a row of 32-bit values, rounded up to 16. */
typedef void rq_row_fn(const rq_node *node, size_t length, const void *in, void *out, void *scratch);

typedef struct {
  const void *in;
  void *out, *scratch;
} rq_row;

enum { RQ_MAX_ROWS = 32 };

/* The same for up to RQ_MAX_ROWS adjacent rows, whose scratch is adjacent too. The step from a row's sum to
 * its factor is a long chain of arithmetic, which a processor overlaps if several rows take it together. */
typedef void rq_rows_fn(const rq_node *node, size_t count, size_t length, const rq_row *rows);

/* Gives the output the shape of input 0, and asks for the scratch. */
rq_status rq_prepare_rows(rq_node *node);

rq_status rq_run_rows(const rq_node *node, rq_row_fn *row);
rq_status rq_run_row_groups(const rq_node *node, rq_rows_fn *group);

/* Does `count` rows from `first` on, on the calling thread: by `group`, or by `row` if that is NULL. The
 * scratch has rq_row_scratch_bytes. */
void rq_run_some_rows(const rq_node *node, rq_row_fn *row, rq_rows_fn *group, size_t count, rq_row first);
size_t rq_row_scratch_bytes(const rq_node *node);

/* A mask of two classes has a row for each pixel. If the input has many rows of two bytes, this sets `*table`
 * to the outputs of `group`, which must depend only on the difference between the two. Else it leaves it. */
rq_status rq_tabulate_pairs(rq_node *node, rq_rows_fn *group, const void **table);
rq_status rq_look_up_pairs(const rq_node *node, const void *table);

/* For an output whose arithmetic assumes its quantization. The scale may be off by a thousandth. */
rq_status rq_expect_fixed_output(const rq_node *node, int32_t steps_per_unit, int32_t zero_point);

#endif
