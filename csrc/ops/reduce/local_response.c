/* LOCAL_RESPONSE_NORMALIZATION: x / (bias + alpha * s)^beta, where s sums the squares of the channels within
 * `radius` on either side. The reference kernels leave out the last of them; TensorFlow and the optimized
 * kernels do not, and nor does this. */
#include <math.h>

#include "ops/expect.h"
#include "ops/options.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/rows.h"

typedef struct {
  int32_t radius;
  float bias, alpha, beta;
} response_plan;

rq_status rq_local_response_prepare(rq_node *node) {
  const response_plan plan = {rq_option_int(node, "radius", 0), rq_option_float(node, "bias", 0),
                              rq_option_float(node, "alpha", 0), rq_option_float(node, "beta", 0)};
  if (plan.radius < 0) return rq_invalid(node, NULL, "radius is %d; it cannot be negative", plan.radius);
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), rq_input(node, 0)));
  RQ_TRY(rq_prepare_rows(node));
  return rq_store_plan(node, &plan, sizeof plan);
}

static void normalize_row(const rq_node *node, size_t length, const void *in, void *out, void *scratch) {
  (void)scratch;
  const response_plan *plan = node->plan;
  const float *values = in;
  const size_t radius = (size_t)plan->radius;
  for (size_t i = 0; i < length; i++) {
    float sum = 0;
    for (size_t j = i - rq_min_size(i, radius); j < rq_min_size(i + radius + 1, length); j++)
      sum += values[j] * values[j];
    ((float *)out)[i] = values[i] * powf(plan->bias + plan->alpha * sum, -plan->beta);
  }
}

rq_status rq_local_response_run(const rq_node *node) { return rq_run_rows(node, normalize_row); }
