/* REAL, IMAG and COMPLEX_ABS. */
#include <math.h>

#include "ops/elementwise.h"
#include "ops/expect.h"
#include "ops/signal/signal.h"

static void take_part(const void *params, size_t count, const void *const *in, void *out) {
  const int part = *(const int *)params;
  const float *pair = in[0];
  for (size_t i = 0; i < count; i++, pair += 2)
    ((float *)out)[i] = part == RQ_PART_MAGNITUDE ? hypotf(pair[0], pair[1]) : pair[part];
}

rq_status rq_complex_part_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_F32));
  RQ_TRY(rq_start_elementwise(node, &input->shape));
  rq_add_tensor_operand(node, input, &input->shape);
  return rq_set_span_function(node, take_part, &node->op->variant, sizeof node->op->variant);
}
