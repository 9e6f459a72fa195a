/* REDUCE_PROD. Plain integers wrap. Codes are rescaled after every multiplication, by the n-th root of the
 * whole factor, so that the running product stays in 32 bits.
 *
 * [LiteRT reduce.cc GetQuantProdScaling]
 * [LiteRT internal/reference/reduce.h QuantizedReduceProd] */
#include <math.h>

#include "ops/expect.h"
#include "ops/reduce/groups.h"
#include "ops/reduce/reduce.h"
#include "quant/rescale.h"

typedef struct {
  rq_groups groups;
  bool is_quantized;
  rq_multiplier root;
} product_plan;

rq_status rq_product_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  product_plan plan = {.is_quantized =
                           rq_dtype_in(input->dtype, RQ_CODES) && input->spec->quantization.count};
  RQ_TRY(rq_prepare_groups(node, &plan.groups));
  if (plan.is_quantized) {
    RQ_TRY(rq_expect_quantized(node, input));
    RQ_TRY(rq_expect_quantized(node, output));
    if (plan.groups.length)
      plan.root = rq_make_multiplier(input->scale / pow(output->scale, 1.0 / (double)plan.groups.length));
    if (plan.groups.length == 1 && node->target->reduce.copies_lone_factors) plan.is_quantized = false;
  }
  return rq_store_plan(node, &plan, sizeof plan);
}

static float float_product(const rq_groups *groups, const float *values, size_t first) {
  float product = 1;
  for (size_t i = 0; i < groups->length; i++) product *= values[first + i * groups->inner];
  return product;
}

static int64_t integer_product(const rq_groups *groups, rq_dtype dtype, const void *values, size_t first) {
  uint64_t product = 1;
  for (size_t i = 0; i < groups->length; i++)
    product *= (uint64_t)rq_load_int(dtype, values, first + i * groups->inner);
  return (int64_t)product;
}

static int32_t quantized_product(const rq_node *node, const void *codes, size_t first) {
  const product_plan *plan = node->plan;
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  int64_t product = 1;
  for (size_t i = 0; i < plan->groups.length; i++) {
    product *= rq_load_int(input->dtype, codes, first + i * plan->groups.inner) - input->zero_point;
    if (i) product = rq_rescale(product, plan->root, RQ_ROUND_WIDE);
  }
  const int64_t steps = plan->groups.length ? rq_rescale(product, plan->root, RQ_ROUND_WIDE)
                                            : rq_saturate32(roundf(1 / output->scale));
  return rq_clamp(steps + output->zero_point, rq_dtype_min(output->dtype), rq_dtype_max(output->dtype));
}

static int32_t dequantized_product(const rq_node *node, const void *codes, size_t first) {
  const rq_groups *groups = &((const product_plan *)node->plan)->groups;
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  float product = 1;
  for (size_t i = 0; i < groups->length; i++)
    product *= (float)(rq_load_int(input->dtype, codes, first + i * groups->inner) - input->zero_point) *
               input->scale;
  if (isnan(product)) return 0; /* a zero after an overflow; this is what x86-64 makes of it */
  const float code = roundf(product / output->scale + (float)output->zero_point);
  return rq_clamp(rq_saturate32(code), rq_dtype_min(output->dtype), rq_dtype_max(output->dtype));
}

rq_status rq_product_run(const rq_node *node) {
  const product_plan *plan = node->plan;
  const rq_tensor *output = rq_output(node, 0);
  const void *in = rq_grouped_input(node, &plan->groups);
  for (size_t i = 0; i < output->count; i++) {
    const size_t first = rq_group_start(&plan->groups, i);
    if (output->dtype == RQ_FLOAT32)
      ((float *)output->data)[i] = float_product(&plan->groups, in, first);
    else if (plan->is_quantized && node->target->reduce.multiplies_in_floats)
      rq_store_int(output->dtype, output->data, i, dequantized_product(node, in, first));
    else if (plan->is_quantized)
      rq_store_int(output->dtype, output->data, i, quantized_product(node, in, first));
    else
      rq_store_int(output->dtype, output->data, i, integer_product(&plan->groups, output->dtype, in, first));
  }
  return RQ_OK;
}
