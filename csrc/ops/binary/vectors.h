/* Which outputs of a quantized ADD LiteRT's optimized kernels compute in vectors. The other outputs have the
 * reference's arithmetic.
 *
 * [LiteRT internal/optimized/optimized_ops.h BinaryBroadcastFiveFold] */
#ifndef RQ_OPS_BINARY_VECTORS_H
#define RQ_OPS_BINARY_VECTORS_H

#include "ops/op.h"

/* The output is cut into rows of `row` values, and each begins with as many vectors of `lanes` as fit. */
typedef struct {
  size_t row, lanes;
  /* An operand's right shift follows its multiply, and rounds down. Otherwise both shifts come first.
   * [LiteRT internal/optimized/integer_ops/add.h AddScalarBroadcast]
   * [LiteRT internal/optimized/integer_ops/add.h AddElementwiseInt8] */
  bool floors;
} rq_vectors;

/* For a node whose output is defined. If no vector is used, `row` is less than `lanes`. */
rq_vectors rq_vectors_of_sum(const rq_node *node);

#endif
