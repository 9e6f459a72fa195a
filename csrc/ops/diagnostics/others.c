/* Bugs and refusals in softmaxes, reductions, movement, resizing and recurrent layers. */
#include "ops/diagnostics/conditions.h"

static double logit_step(const rq_node *node) {
  return (double)rq_input(node, 0)->scale * rq_option_float(node, "beta", rq_op_is(node, "LOG_SOFTMAX"));
}

static const rq_tensor *flat_softmax(const rq_node *node) {
  return rq_culprit_if(rq_maps_codes(node, RQ_BYTES) && logit_step(node) <= 0x1p-26, rq_input(node, 0));
}

static const rq_tensor *wide_softmax(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  return rq_culprit_if(rq_maps_codes(node, RQ_BYTES) && rq_dtype_in(rq_output(node, 0)->dtype, RQ_BYTES) &&
                           rq_extent_from_end(&input->shape, 0) >= 512,
                       input);
}

static const rq_tensor *steep_softmax(const rq_node *node) {
  return rq_culprit_if(rq_maps_codes(node, RQ_I16) && logit_step(node) >= 5, rq_input(node, 0));
}

static const rq_tensor *short_window(const rq_node *node) {
  const int32_t channels = rq_extent_from_end(&rq_input(node, 0)->shape, 0);
  return rq_culprit_if(rq_option_int(node, "radius", 0) < channels, rq_output(node, 0));
}

static const rq_tensor *int8_input(const rq_node *node) {
  return rq_culprit_if(rq_maps_codes(node, RQ_I8), rq_input(node, 0));
}

static const rq_tensor *several_scales(const rq_node *node) {
  const rq_tensor *codes = rq_input(node, (size_t)node->op->typed_input);
  return rq_culprit_if(rq_dtype_in(codes->dtype, RQ_I4 | RQ_CODES) &&
                           rq_output(node, 0)->dtype == RQ_FLOAT32 && codes->spec->quantization.count > 1,
                       codes);
}

/* SPACE_TO_BATCH_ND fills only if it pads, and then its output is larger than its input. */
static const rq_tensor *filled_zero_point(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  const bool fills = rq_op_is(node, "ZEROS_LIKE") || output->count > rq_input(node, 0)->count;
  return rq_culprit_if(fills && output->zero_point, output);
}

/* The distance between samples is rounded to 1024ths, and the error adds up along a row. */
static const rq_tensor *resize_overshoot(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  if (!rq_dtype_in(input->dtype, RQ_I8 | RQ_I16) || input->shape.rank != 4 || output->shape.rank != 4)
    return NULL;
  const int64_t corners = rq_option_flag(node, "align_corners") ? 1 : 0;
  for (int axis = 1; axis <= 2; axis++) {
    const int64_t size = input->shape.dims[axis], resized = output->shape.dims[axis];
    if (resized < 2) continue;
    const int64_t distance = (1024 * (size - corners) + (resized - corners) / 2) / (resized - corners);
    const int64_t first = rq_option_flag(node, "half_pixel_centers") ? distance / 2 - 512 : 0;
    if (first + (resized - 1) * distance >= 1024 * size) return output;
  }
  return NULL;
}

static const rq_tensor *no_intermediates(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  return rq_culprit_if(input->dtype == RQ_INT8 && !node->spec->intermediates.count, input);
}

/* clang-format off */
const rq_diagnostic rq_other_diagnostics[] = {
  {"flat-softmax", RQ_REFUSAL, "LOG_SOFTMAX SOFTMAX", flat_softmax,
   "aborts", "on 8 bits when the scale times beta is 2^-26 or less", "Check beta, and the range of the logits."},
  {"wide-softmax", RQ_REFUSAL, "SOFTMAX", wide_softmax,
   "aborts", "on 8 bits with 512 classes or more, for any input that gives none a probability above 1/512",
   "End the model at the logits, or give SOFTMAX a float or int16 output.", RQ_LINT_ONLY},
  {"steep-softmax", RQ_BUG, "SOFTMAX", steep_softmax,
   "overflows", "on int16 when the scale times beta is 5 or more", "Narrow the range of the logits."},
  {"short-window", RQ_BUG, "LOCAL_RESPONSE_NORMALIZATION", short_window,
   "leaves out the last channel of each window", "unless the radius spans all channels",
   "Run it on the optimized kernels."},
  {"signed-sum", RQ_BUG, "SUM", int8_input, "reads the codes as uint8", "when they are int8", "Use a newer runtime."},
  {"first-scale", RQ_BUG, "DEQUANTIZE EMBEDDING_LOOKUP", several_scales,
   "uses only the first scale", "when the tensor has several", "Give the codes one scale."},
  {"fill-zero-point", RQ_BUG, "SPACE_TO_BATCH_ND ZEROS_LIKE", filled_zero_point,
   "fills with the wrong code", "when the zero point is not 0", "Quantize the output symmetrically."},
  {"resize-overshoot", RQ_BUG, "RESIZE_BILINEAR", resize_overshoot,
   "reads past the input", "on int8 and int16, when the distance between samples is rounded far enough up",
   "Enlarge in two stages."},
  {"narrow-svdf-state", RQ_BUG, "SVDF", rq_int8_svdf_state,
   "writes past its state", "when that is int8", "Quantize the state and the time weights to int16."},
  {"lstm-intermediates", RQ_REFUSAL, "UNIDIRECTIONAL_SEQUENCE_LSTM", no_intermediates,
   "refuses an int8 LSTM", "without intermediates", "Convert the model again, or run it on tflm."},

  {"wrapping-reduction", RQ_BUG, "L2_NORMALIZATION MEAN SOFTMAX SUM", NULL,
   "wraps around", "when a sum passes 32 bits", "Reduce in two stages."},
  {"detection-classes", RQ_BUG, "TFLite_Detection_PostProcess", NULL,
   "gives other results", "with more than one class for each detection", "Set max_classes_per_detection to 1."},
  {"bidirectional-rnn", RQ_BUG, "BIDIRECTIONAL_SEQUENCE_RNN", NULL,
   "gives wrong results", "if hybrid and time-major, or batch-major with a second input", "Use the other layout."},
  {"lstm-variants", RQ_BUG, "LSTM", NULL,
   "gives wrong results", "for integer peepholes with a projection, or no activation",
   "Avoid these forms."},
  {0},
};
/* clang-format on */
