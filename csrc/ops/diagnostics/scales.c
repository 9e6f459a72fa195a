/* Scales and zero points that a runtime refuses, whatever the operator's family. */
#include "kernels/values.h"
#include "ops/diagnostics/conditions.h"

static const rq_tensor *if_shifted_int16(const rq_tensor *tensor) {
  return rq_culprit_if(tensor && rq_holds_codes(tensor, RQ_I16) && tensor->zero_point, tensor);
}

/* QUANTIZE and SOFTMAX take any zero point where they change the type. */
static const rq_tensor *int16_zero_point(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0), *found = if_shifted_int16(output);
  const bool converts = rq_input(node, 0) && rq_input(node, 0)->dtype != output->dtype;
  if (converts && (rq_op_is(node, "QUANTIZE") || rq_op_is(node, "SOFTMAX"))) return NULL;
  for (size_t i = 0; i < node->input_count && !found; i++) found = if_shifted_int16(rq_input(node, i));
  return found;
}

/* PADV2 checks only the value that it pads with. */
static const rq_tensor *changed_quantization(const rq_node *node) {
  for (size_t i = rq_op_is(node, "PADV2") ? 2 : 0; i < node->input_count; i++)
    for (size_t j = 0; j < node->output_count; j++)
      if (rq_quantized_apart(rq_input(node, i), rq_output(node, j), 0)) return rq_output(node, j);
  return NULL;
}

static const rq_tensor *changed_byte_quantization(const rq_node *node) {
  return rq_dtype_in(rq_output(node, 0)->dtype, RQ_BYTES) ? changed_quantization(node) : NULL;
}

/* [TFLM pooling_common.cc CalculateOpDataPooling] */
static const rq_tensor *changed_by_pool(const rq_node *node) {
  return rq_culprit_if(rq_quantized_apart(rq_input(node, 0), rq_output(node, 0), 1e-6F), rq_output(node, 0));
}

/* Whether the output has one of `types`, and a scale other than 1 / `steps_per_unit`. */
static const rq_tensor *other_output_scale(const rq_node *node, rq_dtypes types, float steps_per_unit) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(rq_holds_codes(output, types) && output->scale != 1 / steps_per_unit, output);
}

/* requant itself refuses a scale that is far off. */
static const rq_tensor *inexact_output(const rq_node *node) {
  if (rq_op_is(node, "LOGISTIC")) return other_output_scale(node, RQ_I16, 32768);
  return other_output_scale(node, RQ_BYTES, rq_op_is(node, "LOG_SOFTMAX") ? 16 : 128);
}

static const rq_tensor *inexact_micro_output(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  if (rq_op_is(node, "LOGISTIC"))
    return rq_culprit_if(rq_holds_codes(output, RQ_I8) && output->zero_point != INT8_MIN, output);
  return other_output_scale(node, RQ_I8, rq_op_is(node, "LOG_SOFTMAX") ? 16 : 256);
}

/* [LiteRT activations.cc SoftmaxPrepare] */
static const rq_tensor *other_softmax_output(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  const bool is_off = output->zero_point != INT8_MIN || fabsf(output->scale * 256 - 1) > 0.001F;
  return rq_culprit_if(rq_holds_codes(output, RQ_I8) && is_off, output);
}

/* [LiteRT kernel_util.cc GetQuantizedConvolutionMultipler] */
static const rq_tensor *other_bias_scale(const rq_node *node) {
  const rq_operands layer = rq_operands_of(node);
  const rq_tensor *output = rq_output(node, 0);
  if (!layer.bias || rq_is_per_channel(layer.weights) || !rq_holds_codes(output, RQ_CODES) ||
      !rq_holds_codes(layer.input, layer.op == RQ_LINEAR_FULLY_CONNECTED ? RQ_CODES : RQ_U8))
    return NULL;
  const double gap = fabs((double)layer.input->scale * layer.weights->scale - layer.bias->scale);
  return rq_culprit_if(gap / output->scale > 0.02, layer.bias);
}

/* [XNNPACK operators/convolution-nhwc.c xnn_create_convolution2d_nhwc_qs8_qc8w] */
static const rq_tensor *steep_delegated_layer(const rq_node *node) {
  const rq_operands layer = rq_operands_of(node);
  const rq_tensor *output = rq_output(node, 0);
  if (!rq_holds_codes(layer.input, RQ_BYTES) || !rq_holds_codes(output, RQ_BYTES)) return NULL;
  const rq_quantization *quantization = &layer.weights->spec->quantization;
  float greatest = 0;
  for (size_t i = 0; i < quantization->count; i++) greatest = fmaxf(greatest, quantization->scales[i]);
  return rq_culprit_if(layer.input->scale * greatest / output->scale >= 256 && rq_is_delegated(node, &layer),
                       output);
}

static const rq_tensor *shifted_embedding(const rq_node *node) {
  const rq_tensor *table = rq_input(node, 1);
  const rq_quantization *quantization = &table->spec->quantization;
  return rq_culprit_if(rq_output(node, 0)->dtype == RQ_FLOAT32 && table->dtype != RQ_FLOAT32 &&
                           quantization->count && !quantization->block_size && quantization->zero_points[0],
                       table);
}

/* [LiteRT detection_postprocess.cc ValidateBoxes] */
static const rq_tensor *negative_anchor(const rq_node *node) {
  const rq_tensor *anchors = rq_input(node, 2);
  if (!rq_is_known(anchors) || !rq_dtype_in(anchors->dtype, RQ_F32 | RQ_U8)) return NULL;
  const float zero = anchors->dtype == RQ_UINT8 ? (float)anchors->zero_point : 0;
  for (size_t i = 0; i < anchors->count; i++)
    if (i % 4 >= 2 && rq_load_value(anchors->dtype, anchors->data, i) < zero) return anchors;
  return NULL;
}

/* It has a TANH for cells of 0 to 6 integer bits only.
 * [LiteRT internal/reference/portable_tensor_utils.cc PortableApplyTanh] */
static const rq_tensor *other_cell_scale(const rq_node *node) {
  enum { CELL_STATE = 19 };
  const rq_tensor *cells = rq_input(node, CELL_STATE);
  if (!cells || !rq_holds_codes(cells, RQ_I16)) return NULL;
  const float exponent = roundf(log2f(cells->scale));
  return rq_culprit_if(exponent < -15 || exponent > -9, cells);
}

static const char REFUSES[] = "refuses the node";
static const char SYMMETRIC[] = "Quantize the tensor symmetrically.";
static const char CHANGES[] = "unless its output is quantized as its input is";
static const char SAME[] = "Give both tensors the same quantization, or put a QUANTIZE between them.";
static const char NOT_FIXED[] =
    "unless its output has exactly the quantization that the specification gives it";
static const char FIX_OUTPUT[] =
    "Give the output the operator's fixed range, and put a QUANTIZE after it to get another.";

/* clang-format off */
const rq_diagnostic rq_scale_diagnostics[] = {
  {"shifted-int16", RQ_REFUSAL,
   "ABS ADD BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE EXP EXPAND_DIMS FILL "
   "FULLY_CONNECTED LEAKY_RELU LOG MEAN MIRROR_PAD MUL QUANTIZE REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU RELU6 RSQRT "
   "SOFTMAX SPACE_TO_BATCH_ND SQRT SUB SUM TRANSPOSE_CONV", int16_zero_point,
   "refuses int16 codes", "whose zero point is not 0", SYMMETRIC},
  {"micro-shifted-int16", RQ_REFUSAL,
   "ABS BATCH_MATMUL CONCATENATION CONV_2D DEPTHWISE_CONV_2D MUL PAD RELU RSQRT SOFTMAX SVDF TRANSPOSE_CONV",
   int16_zero_point, "refuses or misreads int16 codes", "whose zero point is not 0", SYMMETRIC},
  {"embedding-zero-point", RQ_REFUSAL, "EMBEDDING_LOOKUP", shifted_embedding,
   "refuses to dequantize a table", "whose zero point is not 0", SYMMETRIC},

  {"moved-codes", RQ_REFUSAL, "BATCH_TO_SPACE_ND EXPAND_DIMS FILL MIRROR_PAD PACK SPACE_TO_BATCH_ND UNPACK",
   changed_quantization, REFUSES, CHANGES, SAME},
  {"padding-value", RQ_REFUSAL, "PADV2", changed_quantization,
   "refuses or misreads the value to pad with", "unless that is quantized as the output is", SAME},
  {"delegated-moved-codes", RQ_REFUSAL,
   "DEPTH_TO_SPACE MAX_POOL_2D PAD RESIZE_BILINEAR SLICE SPACE_TO_DEPTH SPLIT TRANSPOSE",
   changed_byte_quantization, "can refuse 8-bit codes", CHANGES, SAME},
  {"pooled-codes", RQ_REFUSAL, "AVERAGE_POOL_2D MAX_POOL_2D", changed_by_pool, REFUSES, CHANGES, SAME},

  {"inexact-output", RQ_REFUSAL, "L2_NORMALIZATION LOGISTIC LOG_SOFTMAX", inexact_output, REFUSES, NOT_FIXED, FIX_OUTPUT},
  {"micro-inexact-output", RQ_REFUSAL, "LOGISTIC LOG_SOFTMAX SOFTMAX", inexact_micro_output,
   REFUSES, NOT_FIXED, FIX_OUTPUT},
  {"softmax-output", RQ_REFUSAL, "SOFTMAX", other_softmax_output,
   "refuses an int8 output", "unless its scale is 1/256 and its zero point -128", FIX_OUTPUT},

  {"bias-scale", RQ_REFUSAL, "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED TRANSPOSE_CONV", other_bias_scale,
   "refuses a bias whose scale is off by 2% of the output's", "in a uint8 layer, or a FULLY_CONNECTED with one scale",
   "Quantize the bias again with the product of the input's and the weights' scales."},
  {"steep-layer", RQ_REFUSAL, RQ_LAYERS, steep_delegated_layer,
   "refuses the model", "when an 8-bit layer has a multiplier of 256 or more", RQ_WIDEN_OUTPUT},
  {"negative-anchor", RQ_REFUSAL, "TFLite_Detection_PostProcess", negative_anchor,
   "fails every call", "when an anchor has a negative height or width", "Check the anchors, and their zero point."},
  {"lstm-cell-scale", RQ_BUG, "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", other_cell_scale,
   "refuses the node or gives garbage", "for a cell scale outside 2^-15 to 2^-9", "Give the cell state a scale in that range."},
  {0},
};
/* clang-format on */
