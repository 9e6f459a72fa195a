/* FULLY_CONNECTED: the input, whatever its shape, is read as rows as long as those of the weights. */
#include "ops/expect.h"
#include "ops/linear/linear.h"
#include "ops/options.h"

enum { INPUT, WEIGHTS, BIAS };

rq_status rq_fully_connected_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT), *weights = rq_input(node, WEIGHTS);
  int format;
  RQ_TRY(rq_option_choice(node, "weights_format", (const char *const[]){"DEFAULT", NULL}, &format));
  RQ_TRY(rq_expect_rank(node, weights, 2, 2));
  const int32_t units = weights->shape.dims[0], depth = weights->shape.dims[1];
  const int last = input->shape.rank - 1;
  if (depth ? input->count % (size_t)depth : input->count)
    return rq_invalid(node, input, "its %zu values do not make rows of %d, as the weights have", input->count,
                      depth);
  const size_t rows = depth ? input->count / (size_t)depth : rq_count_between(&input->shape, 0, last);

  rq_shape shape = {2, {(int32_t)rows, units}};
  if (rq_option_flag(node, "keep_num_dims")) {
    if (last < 0 || input->shape.dims[last] != depth)
      return rq_invalid(node, input, "with keep_num_dims, its last axis must have the weights' size, %d",
                        depth);
    shape = input->shape;
    shape.dims[last] = units;
  }
  const rq_operands operands = {RQ_LINEAR_FULLY_CONNECTED, input, weights, rq_input(node, BIAS)};
  const rq_conv product = rq_matrix_product(rows, (size_t)depth, (size_t)units);
  return rq_plan_linear(node, &operands, &product, &shape);
}
