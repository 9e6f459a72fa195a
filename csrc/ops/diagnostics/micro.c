/* Forms that LiteRT runs and TFLite Micro does not, of operators that it has in the same types. */
#include "ops/diagnostics/conditions.h"

static const rq_tensor *empty_tensor(const rq_node *node) {
  return rq_culprit_if(!rq_output(node, 0)->count || !rq_input(node, 0)->count, rq_output(node, 0));
}

static const rq_tensor *int64_output(const rq_node *node) {
  return rq_culprit_if(rq_output(node, 0)->dtype == RQ_INT64, rq_output(node, 0));
}

static const rq_tensor *other_cast_output(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(!rq_dtype_in(output->dtype, RQ_F32 | RQ_I8 | RQ_I16 | RQ_I32 | RQ_U32 | RQ_B8),
                       output);
}

static const rq_tensor *other_indices(const rq_node *node) {
  return rq_culprit_if(rq_input(node, 1)->dtype != RQ_INT32, rq_input(node, 1));
}

static const rq_tensor *int32_product(const rq_node *node) {
  return rq_culprit_if(rq_output(node, 0)->dtype == RQ_INT32, rq_output(node, 0));
}

static const rq_tensor *plain_int16(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  return rq_culprit_if(output->dtype == RQ_INT16 && !output->spec->quantization.count, output);
}

static const rq_tensor *several_output_scales(const rq_node *node) {
  return rq_culprit_if(rq_output(node, 0)->spec->quantization.count > 1, rq_output(node, 0));
}

static const rq_tensor *other_permutation(const rq_node *node) {
  const rq_tensor *axes = rq_input(node, 1);
  for (size_t i = 0; rq_is_known(axes) && rq_dtype_in(axes->dtype, RQ_INDICES) && i < axes->count; i++)
    if (rq_load_int(axes->dtype, axes->data, i) < 0) return axes;
  return rq_culprit_if(axes->count > 5, axes);
}

/* It folds nothing, so only what the file holds is constant. */
static const rq_tensor *computed_size(const rq_node *node) {
  return rq_culprit_if(!rq_input(node, 1)->spec->data, rq_input(node, 1));
}

static const rq_tensor *expanding_slice(const rq_node *node) {
  const bool expands = rq_option_int(node, "ellipsis_mask", 0) || rq_option_int(node, "new_axis_mask", 0);
  const bool is_short = rq_input(node, 1)->count < (size_t)rq_input(node, 0)->shape.rank;
  return rq_culprit_if(expands || is_short || rq_option_flag(node, "offset"), rq_output(node, 0));
}

/* [TFLM lstm_eval.cc ValidateTensorStatus] */
static const rq_tensor *lstm_variant(const rq_node *node) {
  enum { INPUT_GATE = 1, FORGET_PEEPHOLE = 10, PROJECTION = 16, FORGET_NORM = 21 };
  const bool is_plain = rq_input(node, INPUT_GATE) && !rq_input(node, FORGET_PEEPHOLE) &&
                        !rq_input(node, PROJECTION) && !rq_input(node, FORGET_NORM);
  return rq_culprit_if(!is_plain || rq_option_flag(node, "diagonal_recurrent_tensors"), rq_output(node, 0));
}

static const rq_tensor *lstm_activation(const rq_node *node) {
  return rq_culprit_if(strcmp(rq_option_text(node, "fused_activation_function", "NONE"), "TANH") != 0,
                       rq_output(node, 0));
}

/* [TFLM svdf_common.cc PrepareSvdf] */
static const rq_tensor *other_svdf_bias(const rq_node *node) {
  enum { TIME_WEIGHTS = 2, BIAS, STATE };
  const rq_tensor *weights = rq_input(node, TIME_WEIGHTS), *bias = rq_input(node, BIAS),
                  *state = rq_input(node, STATE);
  if (!bias) return rq_output(node, 0);
  return rq_culprit_if(weights && state && bias->dtype == RQ_INT32 &&
                           fabs(bias->scale - (double)state->scale * weights->scale) >= 1e-5,
                       bias);
}

/* The fixed-point method's left shift would be negative.
 * [TFLM tanh.cc CalculateArithmeticOpData] */
static const rq_tensor *flat_sigmoid(const rq_node *node) {
  return rq_culprit_if(rq_maps_codes(node, RQ_I8) && rq_input(node, 0)->scale < 0x1p-28F, rq_input(node, 0));
}

static const char USE_INT32[] = "Make the tensor int32.";

/* clang-format off */
const rq_diagnostic rq_micro_diagnostics[] = {
  {"empty-tensor", RQ_REFUSAL,
   "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D MAX_POOL_2D MEAN MUL RESHAPE SLICE SOFTMAX STRIDED_SLICE SUB", empty_tensor,
   "can refuse or crash", "on a tensor without elements", "Remove the node."},
  {"int64-result", RQ_REFUSAL, "ARG_MAX ARG_MIN SHAPE", int64_output, "fails every call", "for an int64 output", USE_INT32},
  {"cast-output", RQ_REFUSAL, "CAST", other_cast_output,
   "fails every call", "unless the output is float32, int8, int16, int32, uint32 or bool", "Cast to one of those."},
  {"int32-indices-only", RQ_REFUSAL, "GATHER GATHER_ND PAD PADV2", other_indices,
   "refuses indices or paddings", "that are not int32", USE_INT32},
  {"int32-product", RQ_REFUSAL, "BATCH_MATMUL", int32_product,
   "refuses the node", "for an int32 output", "Give the output the type of the input."},
  {"plain-int16", RQ_REFUSAL, "ADD MUL SUB", plain_int16,
   "refuses the node or gives zeros", "for int16 without a scale", USE_INT32},
  {"channel-quantize", RQ_REFUSAL, "QUANTIZE", several_output_scales,
   "refuses an output", "with several scales", "Give the output one scale."},
  {"permutation", RQ_REFUSAL, "TRANSPOSE", other_permutation,
   "refuses the node", "with a negative axis, or above rank 5", "Count axes from the first, and merge those that stay together."},
  {"computed-size", RQ_REFUSAL, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", computed_size,
   "refuses a size", "that is not a constant of the file", "Convert the model with fixed shapes."},
  {"expanding-slice", RQ_REFUSAL, "STRIDED_SLICE", expanding_slice,
   "can refuse or misread the node", "with an ellipsis, a new axis, an axis left out or the option offset", "Slice every axis, and reshape after."},
  {"plain-lstm-only", RQ_REFUSAL, "UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_variant,
   "refuses the node", "with coupled gates, peepholes, diagonal weights, a projection or layer normalization", "Use a plain LSTM."},
  {"lstm-activation", RQ_BUG, "UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_activation,
   "does not apply the activation as LiteRT does", "unless it is TANH", "Use TANH."},
  {"svdf-bias", RQ_REFUSAL, "SVDF", other_svdf_bias,
   "crashes or refuses the node", "without a bias, or with one whose scale is not the state's times the time weights'",
   "Give it such a bias, if only of zeros."},
  {"flat-sigmoid", RQ_BUG, "LOGISTIC TANH", flat_sigmoid,
   "gives garbage", "on int8 at an input scale below 2^-28", "Check the range of the input."},

  {"declared-shapes", RQ_BUG, "MEAN RESHAPE TRANSPOSE_CONV WHILE", NULL,
   "keeps the output's shape as the file declares it", "when the data gives it another", "Convert the model with fixed shapes."},
  {0},
};
/* clang-format on */
