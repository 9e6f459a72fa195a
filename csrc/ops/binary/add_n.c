/* ADD_N: the sum of tensors of one shape, taken in order.
 *
 * [TFLM add_n.cc CalculateOpData] */
#include <math.h>

#include "ops/binary/binary.h"
#include "ops/expect.h"

enum { HEADROOM = 20 };

/* Only TFLM has the int8 form. It takes off one zero point too many, which this does not. */
typedef struct {
  rq_multiplier to_output;
} add_n_plan;

rq_status rq_add_n_prepare(rq_node *node) {
  const rq_tensor *first = rq_input(node, 0), *output = rq_output(node, 0);
  RQ_TRY(rq_expect_same_dtype(node, output, first));
  for (size_t i = 1; i < node->input_count; i++) {
    const rq_tensor *input = rq_input(node, i);
    RQ_TRY(rq_expect_same_dtype(node, input, first));
    RQ_TRY(rq_expect_shape(node, input, &first->shape));
    if (first->dtype == RQ_INT8 && (input->scale != first->scale || input->zero_point != first->zero_point))
      return rq_invalid(node, input, "it must be quantized like input 0");
  }
  RQ_TRY(rq_define_output(node, 0, &first->shape));
  if (first->dtype != RQ_INT8) return RQ_OK;
  RQ_TRY(rq_expect_quantized(node, first));
  RQ_TRY(rq_expect_quantized(node, output));
  const add_n_plan plan = {rq_make_multiplier(ldexp(first->scale, 1 - HEADROOM) / output->scale)};
  return rq_store_plan(node, &plan, sizeof plan);
}

static void add_floats(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  float *sums = output->data;
  for (size_t n = 0; n < node->input_count; n++) {
    const float *values = rq_input(node, n)->data;
    for (size_t i = 0; i < output->count; i++) sums[i] = n ? sums[i] + values[i] : values[i];
  }
}

/* Falls back on a product in double where TFLM's 32 bits would overflow. */
static int32_t code_of_sum(const rq_node *node, int64_t sum) {
  const rq_multiplier multiplier = ((const add_n_plan *)node->plan)->to_output;
  const int64_t centred = sum - (int64_t)node->input_count * rq_input(node, 0)->zero_point;
  const int64_t shifted = centred * (1 << (HEADROOM - 1));
  const bool fits = shifted == rq_wrap32(shifted) && multiplier.exponent <= 0;
  const int64_t scaled = rq_rescale(shifted, multiplier, fits ? node->target->rounding : RQ_ROUND_FLOAT64);
  return rq_clamp(scaled + rq_output(node, 0)->zero_point, INT8_MIN, INT8_MAX);
}

static void add_integers(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  for (size_t i = 0; i < output->count; i++) {
    int64_t sum = 0;
    for (size_t n = 0; n < node->input_count; n++)
      sum += rq_load_int(output->dtype, rq_input(node, n)->data, i);
    rq_store_int(output->dtype, output->data, i, output->dtype == RQ_INT8 ? code_of_sum(node, sum) : sum);
  }
}

rq_status rq_add_n_run(const rq_node *node) {
  if (rq_output(node, 0)->dtype == RQ_FLOAT32)
    add_floats(node);
  else
    add_integers(node);
  return RQ_OK;
}
