/* Bugs and refusals in the kernels that CMSIS-NN and ESP-NN put in place of TFLite Micro's. */
#include "ops/diagnostics/conditions.h"
#include "ops/linear/linear.h"

enum { INPUT, WEIGHTS, BIAS };

static bool has_types(const rq_node *node, rq_dtypes input, rq_dtypes weights) {
  return rq_dtype_in(rq_input(node, (size_t)node->op->typed_input)->dtype, input) &&
         rq_dtype_in(rq_input(node, WEIGHTS)->dtype, weights);
}

static int64_t depth_of(const rq_tensor *tensor) { return rq_extent_from_end(&tensor->shape, 0); }

static bool is_grouped(const rq_node *node) {
  return depth_of(rq_input(node, INPUT)) != depth_of(rq_input(node, WEIGHTS));
}

static bool is_dilated(const rq_node *node) {
  return rq_option_int(node, "dilation_h_factor", 1) != 1 || rq_option_int(node, "dilation_w_factor", 1) != 1;
}

/* One axis of a transposed convolution. */
typedef struct {
  int64_t in, out, kernel, stride, pad;
} axis;

static axis transposed_axis(const rq_node *node, int back, const char *stride) {
  axis a = {rq_extent_from_end(&rq_input(node, 2)->shape, back),
            rq_extent_from_end(&rq_output(node, 0)->shape, back),
            rq_extent_from_end(&rq_input(node, WEIGHTS)->shape, back),
            rq_max(rq_option_int(node, stride, 1), 1)};
  if (strcmp(rq_option_text(node, "padding", "SAME"), "SAME") == 0)
    a.pad = rq_max((a.out - 1) / a.stride * a.stride + a.kernel - a.out, 0) / 2;
  return a;
}

static bool passes_last_window(axis a) {
  return a.pad + a.out > (a.in - 1) * a.stride + rq_max(a.kernel, a.stride);
}

/* Deep inputs at small strides are convolved with the reversed kernel instead, which is right.
 * [CMSIS-NN arm_transpose_conv_wrapper_s8.c arm_transpose_conv_wrapper_s8] */
static bool takes_rolling_rows(const rq_node *node) {
  const bool is_reversed = depth_of(rq_input(node, WEIGHTS)) > 16 &&
                           rq_option_int(node, "stride_h", 1) <= 2 && rq_option_int(node, "stride_w", 1) <= 2;
  return has_types(node, RQ_I8, RQ_I8) && !is_reversed;
}

/* The kernel writes a stride's worth of rows for each input row, or none, and then what the last window
 * leaves.
 * [CMSIS-NN arm_transpose_conv_s8.c arm_transpose_conv_s8] */
static const rq_tensor *misaligned_padding(const rq_node *node) {
  const axis rows = transposed_axis(node, 2, "stride_h");
  return rq_culprit_if(takes_rolling_rows(node) && rows.pad % rows.stride, rq_input(node, WEIGHTS));
}

static const rq_tensor *uneven_output(const rq_node *node) {
  const axis rows = transposed_axis(node, 2, "stride_h"), cols = transposed_axis(node, 1, "stride_w");
  const bool is_uneven =
      rows.in * rows.stride > rows.pad + rows.out || passes_last_window(rows) || passes_last_window(cols);
  return rq_culprit_if(takes_rolling_rows(node) && is_uneven, rq_output(node, 0));
}

static const rq_tensor *short_kernel(const rq_node *node) {
  const axis rows = transposed_axis(node, 2, "stride_h"), cols = transposed_axis(node, 1, "stride_w");
  return rq_culprit_if(takes_rolling_rows(node) && (rows.kernel < rows.stride || cols.kernel < cols.stride),
                       rq_input(node, WEIGHTS));
}

static const rq_tensor *unbiased_int16_transposed(const rq_node *node) {
  return rq_culprit_if(has_types(node, RQ_I16, RQ_I8) && !rq_input(node, 3), rq_input(node, WEIGHTS));
}

static const rq_tensor *unbiased_groups(const rq_node *node) {
  return rq_culprit_if(has_types(node, RQ_I8, RQ_I8) && is_grouped(node) && !rq_input(node, BIAS),
                       rq_input(node, WEIGHTS));
}

static const rq_tensor *unbiased_int8(const rq_node *node) {
  return rq_culprit_if(has_types(node, RQ_I8, RQ_I4 | RQ_I8) && !rq_input(node, BIAS),
                       rq_input(node, WEIGHTS));
}

static const rq_tensor *int32_dense_bias(const rq_node *node) {
  const rq_tensor *bias = rq_input(node, BIAS);
  return rq_culprit_if(has_types(node, RQ_I16, RQ_I8) && bias && bias->dtype == RQ_INT32, bias);
}

static const rq_tensor *int16_channel_scales(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, WEIGHTS);
  return rq_culprit_if(has_types(node, RQ_I16, RQ_I8) && rq_is_per_channel(weights), weights);
}

/* It compares the number of a scratch buffer with 4, so the model's first few such nodes fail.
 * [TFLM cmsis_nn/fully_connected.cc EvalQuantizedInt8] */
static const rq_tensor *dense_as_pointwise(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, WEIGHTS);
  return rq_culprit_if(has_types(node, RQ_I8, RQ_I8) && !rq_is_per_channel(weights) &&
                           depth_of(weights) % 4 == 0 && rq_output(node, 0)->shape.rank > 2,
                       weights);
}

static const rq_tensor *groups_not_of_int8(const rq_node *node) {
  return rq_culprit_if((has_types(node, RQ_I8, RQ_I4) || has_types(node, RQ_I16, RQ_I8)) && is_grouped(node),
                       rq_input(node, WEIGHTS));
}

static const rq_tensor *undilated_int8_groups(const rq_node *node) {
  return rq_culprit_if(has_types(node, RQ_I8, RQ_I8) && is_grouped(node) && !is_dilated(node),
                       rq_input(node, WEIGHTS));
}

static const rq_tensor *integer_input(const rq_node *node) {
  return rq_culprit_if(rq_dtype_in(rq_input(node, INPUT)->dtype, RQ_CODES), rq_input(node, INPUT));
}

static const char RESHAPE_UPSAMPLING[] =
    "Use a kernel as large as the stride, with an output that is the input times the stride.";
static const char ADD_BIAS[] = "Give it a bias of zeros.";
static const char SPLIT_GROUPS[] = "Make each group a node of its own.";
static const char ONE_SCALE[] = "Give the weights one scale.";

/* clang-format off */
const rq_diagnostic rq_vendor_diagnostics[] = {
  {"transposed-padding", RQ_BUG, "TRANSPOSE_CONV", misaligned_padding,
   "gives garbage", "on int8 when the top padding is not a multiple of the row stride, unless there are over 16 input "
   "channels and no stride is over 2", "Use CMSIS-NN from 4a8f5b5de3ab (2026-07-14) on, or a kernel as large as the stride."},
  {"transposed-short-kernel", RQ_BUG, "TRANSPOSE_CONV", short_kernel,
   "can give garbage", "on int8 when the kernel is smaller than the stride", RESHAPE_UPSAMPLING},
  {"transposed-uneven-output", RQ_BUG, "TRANSPOSE_CONV", uneven_output,
   "writes too much or too little", "on int8 when the output ends within the last stride, or past the last window",
   RESHAPE_UPSAMPLING},
  {"transposed-no-bias", RQ_REFUSAL, "TRANSPOSE_CONV", unbiased_int16_transposed,
   "crashes", "on int16 without a bias", ADD_BIAS},
  {"groups-no-bias", RQ_REFUSAL, "CONV_2D", unbiased_groups, "crashes", "for groups on int8 without a bias", ADD_BIAS},
  {"int8-conv-no-bias", RQ_REFUSAL, "CONV_2D", unbiased_int8, "fails an assertion", "on int8 without a bias", ADD_BIAS},
  {"narrow-dense-bias", RQ_BUG, "FULLY_CONNECTED", int32_dense_bias,
   "reads an int32 bias as int64", "with int16 activations", "Use an int64 bias."},
  {"int16-channel-scales", RQ_REFUSAL, "FULLY_CONNECTED", int16_channel_scales,
   "refuses weights with a scale for each channel", "with int16 activations", ONE_SCALE},
  {"int16-channel-zeros", RQ_BUG, "FULLY_CONNECTED", int16_channel_scales,
   "gives all zeros", "for int16 activations and weights with a scale for each channel", ONE_SCALE},
  {"dense-assertion", RQ_REFUSAL, "FULLY_CONNECTED", dense_as_pointwise,
   "can fail an assertion, unless built with NDEBUG,",
   "for int8 weights with one scale and a depth that is a multiple of 4, when the output has over two axes",
   "Give the weights a scale for each channel, or reshape the input to two axes."},
  {"ignored-groups", RQ_BUG, "CONV_2D", groups_not_of_int8,
   "ignores groups", "with int4 weights or int16 activations", SPLIT_GROUPS},
  {"refused-groups", RQ_REFUSAL, "CONV_2D", undilated_int8_groups,
   "fails an assertion", "for groups on int8, unless it is dilated", SPLIT_GROUPS},
  /* It clamps the state to the range of int16. [TFLM cmsis_nn/svdf.cc EvalIntegerSVDF] */
  {"wrapping-svdf-state", RQ_BUG, "SVDF", rq_int8_svdf_state,
   "lets its state wrap around, and ignores its zero point,", "when that is int8",
   "Quantize the state and the time weights to int16."},
  {"lstm-restarts", RQ_QUIRK, "UNIDIRECTIONAL_SEQUENCE_LSTM", integer_input,
   "starts every call from a state of zeros", "on quantized tensors", "Feed a whole sequence in each call.", RQ_LINT_ONLY},
  {"softmax-sum", RQ_BUG, "SOFTMAX", NULL,
   "doubles the results of a row", "on int16, when the sum of its exponentials lies within 2^-18 below a power of two",
   "End the model at the logits."},
  {0},
};
/* clang-format on */
