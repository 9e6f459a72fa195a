/* How a target rounds an integer layer. With reference kernels that follows from the types. An optimized
 * runtime picks a kernel by the shapes too, and its kernels do not round alike. */
#include "ops/linear/linear.h"

enum { CHANNEL_LANES = 8, OUTPUT_LANES = 16 };

/* [XNNPACK operators/convolution-nhwc.c find_dwconv_ukernel] */
static bool takes_depthwise_microkernel(const rq_operands *operands, const rq_conv *conv) {
  enum { MAX_TAPS = 25 };
  return (operands->op == RQ_LINEAR_CONV || operands->op == RQ_LINEAR_DEPTHWISE) &&
         conv->groups == conv->in_channels && conv->groups == conv->out_channels &&
         (int64_t)conv->rows.kernel * conv->cols.kernel <= MAX_TAPS;
}

static rq_rounding delegated_rounding(const rq_linear_rules *rules, const rq_operands *operands,
                                      const rq_conv *conv) {
  if (operands->weights->dtype != RQ_UINT8) return RQ_ROUND_FLOAT32;
  return takes_depthwise_microkernel(operands, conv) ? rules->delegated_uint8_depthwise
                                                     : rules->delegated_uint8;
}

/* [LiteRT cpu_backend_gemm_custom_gemv.h CustomGemv] */
static bool takes_matrix_vector_kernel(const rq_conv *conv) {
  const size_t pixels = conv->batch * conv->rows.out * conv->cols.out;
  return conv->input_type != RQ_INT16 && pixels == 1 && conv->out_channels >= 4 &&
         rq_conv_weight_count(conv) >= 8 * conv->out_channels;
}

/* The window as the runtime has it, on an input that includes the margins. */
static rq_window without_margins(rq_window window, int32_t before, int32_t after) {
  window.in += before + after;
  window.pad -= before;
  return window;
}

static bool fits_3x3_kernel(rq_window window) {
  return window.kernel == 3 && window.dilation == 1 && window.stride <= 2 && window.pad <= 1 &&
         (int64_t)(window.out - 1) * window.stride + window.kernel <= (int64_t)window.in + 2 * window.pad;
}

/* [LiteRT internal/optimized/depthwiseconv_3x3_filter_common.h Fast3x3FilterKernelSupported] */
static bool takes_3x3_kernel(const rq_conv *conv, rq_margins margins) {
  const rq_window rows = without_margins(conv->rows, margins.top, margins.bottom);
  const rq_window cols = without_margins(conv->cols, margins.left, margins.right);
  return fits_3x3_kernel(rows) && fits_3x3_kernel(cols) && rows.stride == cols.stride &&
         rows.pad == cols.pad && (rows.in == 1) == (cols.in == 1) &&
         conv->in_channels == conv->out_channels && conv->in_channels % 8 == 0;
}

/* [LiteRT internal/optimized/optimized_ops.h Quantize] */
static void round_channels_in_vectors(rq_conv *conv) {
  const size_t tail = conv->out_channels % CHANNEL_LANES;
  if (tail == conv->out_channels) return;
  conv->requant.rounding = RQ_ROUND_TWICE_UP;
  if (tail) conv->requant.tail_from = conv->out_channels - tail;
}

static void round_depthwise(const rq_linear_rules *rules, const rq_operands *operands, rq_layer_spec *spec) {
  rq_conv *conv = &spec->conv;
  const bool is_3x3 = rules->is_arm64 && takes_3x3_kernel(conv, operands->margins);
  if (conv->input_type == RQ_UINT8) {
    const double real =
        rq_scale_ratio(spec->input_scale, operands->weights->scale, spec->output_scale, spec->recipe);
    if (is_3x3 && rq_make_multiplier(real).exponent <= 0) conv->requant.rounding = RQ_ROUND_TWICE_UP;
  } else if (is_3x3) {
    conv->requant.rounding = RQ_ROUND_LATE;
  } else {
    round_channels_in_vectors(conv);
  }
}

/* [LiteRT internal/optimized/optimized_ops.h TransposeConvV2] */
static void round_transposed(rq_layer_spec *spec) {
  rq_conv *conv = &spec->conv;
  if (conv->input_type != RQ_UINT8) {
    round_channels_in_vectors(conv);
    return;
  }
  conv->requant.rounding = RQ_ROUND_TWICE_UP;
  spec->tail_outputs = conv->batch * conv->rows.out * conv->cols.out * conv->out_channels % OUTPUT_LANES;
}

/* ruy computes the matrix products.
 * [ruy kernel_avx2_fma.cc Kernel8bitAvx2Impl]
 * [ruy kernel_arm64.cc Kernel8bitNeon] */
static void round_product(const rq_linear_rules *rules, rq_conv *conv) {
  const rq_rounding once = conv->input_type == RQ_INT16 ? RQ_ROUND_ONCE : RQ_ROUND_ONCE_SHIFTED;
  conv->requant.rounding = rules->is_arm64 && !takes_matrix_vector_kernel(conv) ? once : RQ_ROUND_TWICE_UP;
}

/* What it does not change is left to the reference kernels. */
static void follow_optimized_kernels(const rq_linear_rules *rules, const rq_operands *operands,
                                     rq_layer_spec *spec) {
  rq_conv *conv = &spec->conv;
  const bool is_int16 = conv->input_type == RQ_INT16;
  if (is_int16 && (conv->input_zero_point || conv->requant.zero_point || spec->subtract_weight_zero_points))
    return;
  switch (operands->op) {
    case RQ_LINEAR_CONV:
      if (conv->groups == 1) round_product(rules, conv);
      break;
    case RQ_LINEAR_FULLY_CONNECTED: round_product(rules, conv); break;
    case RQ_LINEAR_DEPTHWISE:
      if (!is_int16) round_depthwise(rules, operands, spec);
      break;
    case RQ_LINEAR_TRANSPOSED: round_transposed(spec); break;
    default: break;
  }
}

void rq_choose_rounding(const rq_node *node, const rq_operands *operands, rq_layer_spec *spec) {
  rq_requant *requant = &spec->conv.requant;
  if (rq_is_delegated(node, operands)) {
    spec->recipe = RQ_RECIPE_FLOAT32;
    requant->rounding = delegated_rounding(&node->target->linear, operands, &spec->conv);
    return;
  }
  const rq_linear_rules *rules = &rq_undelegated(node->target)->linear;
  const rq_rescaling_rules *own = &rules->ops[operands->op];
  const rq_tensor *weights = operands->weights;
  const rq_rescaling rescaling = rq_is_per_channel(weights)   ? own->per_channel
                                 : weights->dtype == RQ_UINT8 ? own->uint8
                                                              : own->per_tensor;
  spec->recipe = rescaling.recipe;
  requant->rounding = rescaling.rounding;
  if (spec->conv.wide_accumulator)
    requant->rounding = own->wide_in_float64 && weights->dtype != RQ_INT16 ? RQ_ROUND_FLOAT64 : RQ_ROUND_WIDE;
  else if (rules->is_optimized)
    follow_optimized_kernels(rules, operands, spec);
}
