/* Which quantized nodes LiteRT's XNNPACK delegate takes. The others run on LiteRT's optimized kernels.
 * [LiteRT ../delegates/xnnpack/xnnpack_delegate.cc VisitConv2DNode]
 * [LiteRT ../delegates/xnnpack/xnnpack_delegate.cc VisitDepthwiseConv2DNode]
 * [LiteRT ../delegates/xnnpack/xnnpack_delegate.cc VisitTransposeConvNode]
 * [LiteRT ../delegates/xnnpack/xnnpack_delegate.cc VisitFullyConnectedNode] */
#include <string.h>

#include "ops/linear/linear.h"
#include "ops/options.h"

static bool is_constant(const rq_tensor *tensor) { return tensor->origin == RQ_CONSTANT; }

static bool takes_weights(const rq_operands *operands) {
  const rq_tensor *weights = operands->weights;
  const rq_quantization *quantization = &weights->spec->quantization;
  const bool hybrid = operands->input->dtype == RQ_FLOAT32;
  if (weights->dtype == RQ_UINT8) return !hybrid && !rq_is_per_channel(weights);
  if (rq_is_per_channel(weights) && !quantization->block_size && quantization->axis != operands->channel_axis)
    return false;
  if (weights->dtype == RQ_INT2) return rq_is_per_channel(weights) && weights->shape.dims[1] % 4 == 0;
  if (weights->dtype == RQ_INT4)
    return operands->op == RQ_LINEAR_FULLY_CONNECTED && weights->shape.dims[1] % 2 == 0;
  return hybrid ? operands->op != RQ_LINEAR_DEPTHWISE : !rq_has_zero_points(weights);
}

static bool takes_transposed(const rq_node *node, const rq_operands *operands) {
  /* Only a call of rq.ops has a constant input. It feeds the output's shape, which in a model is constant. */
  if (!is_constant(node->inputs[0]) && !is_constant(operands->input)) return false;
  const int32_t *kernel = operands->weights->shape.dims;
  return strcmp(rq_option_text(node, "padding", "SAME"), "VALID") == 0 ||
         (kernel[1] >= rq_option_int(node, "stride_h", 0) && kernel[2] >= rq_option_int(node, "stride_w", 0));
}

bool rq_is_delegated(const rq_node *node, const rq_operands *operands) {
  const rq_tensor *input = operands->input;
  if (!node->target->undelegated) return false;
  if (input->dtype == RQ_INT16 || rq_output(node, 0)->dtype != input->dtype) return false;
  const bool constant = is_constant(operands->weights) && (!operands->bias || is_constant(operands->bias));
  if (!constant && operands->op != RQ_LINEAR_MATMUL) return false;
  if (operands->op == RQ_LINEAR_TRANSPOSED && !takes_transposed(node, operands)) return false;
  return takes_weights(operands);
}
