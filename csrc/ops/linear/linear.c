/* Planning and running a node that is a single layer. */
#include "ops/linear/linear.h"

#include <string.h>

typedef struct {
  const rq_tensor *input; /* NULL if there is nothing to multiply */
  rq_layer layer;
} linear_plan;

bool rq_find_linear_op(const char *name, rq_linear_op *op) {
  static const char *const names[RQ_LINEAR_OP_COUNT] = {
      [RQ_LINEAR_CONV] = "CONV_2D",
      [RQ_LINEAR_DEPTHWISE] = "DEPTHWISE_CONV_2D",
      [RQ_LINEAR_TRANSPOSED] = "TRANSPOSE_CONV",
      [RQ_LINEAR_FULLY_CONNECTED] = "FULLY_CONNECTED",
      [RQ_LINEAR_MATMUL] = "BATCH_MATMUL",
  };
  for (*op = 0; *op < RQ_LINEAR_OP_COUNT; ++*op)
    if (strcmp(name, names[*op]) == 0) return true;
  return false;
}

rq_status rq_plan_linear(rq_node *node, const rq_operands *operands, const rq_conv *geometry,
                         const rq_shape *output_shape) {
  rq_layer_spec spec = {.conv = *geometry, .matrices = 1};
  RQ_TRY(rq_choose_arithmetic(node, operands, &spec));
  RQ_TRY(rq_define_output(node, 0, output_shape));
  linear_plan *plan = node->plan = rq_plan_memory(node, 1, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  if (!operands->input->count || !rq_output(node, 0)->count) return RQ_OK;

  RQ_TRY(rq_plan_layer(node, &spec, &plan->layer));
  plan->input = operands->input;
  node->kernel = plan->layer.plan.kernel;
  rq_need_scratch(node, plan->layer.scratch_bytes);
  return RQ_OK;
}

rq_status rq_linear_run(const rq_node *node) {
  const linear_plan *plan = node->plan;
  const rq_tensor *output = rq_output(node, 0);
  if (plan->input)
    rq_run_layer(&plan->layer, 0, plan->input->data, output->data, rq_scratch(node), node->host->pool);
  else
    memset(output->data, 0, rq_bytes(output)); /* as LiteRT answers a matrix of no columns, bias or not */
  return RQ_OK;
}

const rq_layer *rq_packed_layer_of(const rq_node *node) {
  const linear_plan *plan = node->plan;
  if (node->op->run != rq_linear_run || !plan->input || plan->input->origin != RQ_COMPUTED) return NULL;
  return plan->layer.packed && !plan->layer.spec.tail_outputs ? &plan->layer : NULL;
}

rq_status rq_plan_stacked_linear(rq_node *stacked, const rq_node *node, size_t samples) {
  const linear_plan *single = node->plan;
  linear_plan *plan = stacked->plan = rq_plan_memory(stacked, 1, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  rq_layer_spec spec = single->layer.spec;
  spec.conv.batch *= samples;
  RQ_TRY(rq_plan_layer(stacked, &spec, &plan->layer));
  plan->input = single->input;
  rq_need_scratch(stacked, plan->layer.scratch_bytes);
  return RQ_OK;
}
