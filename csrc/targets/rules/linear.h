/* How a target computes the operators that have weights. */
#ifndef RQ_TARGETS_RULES_LINEAR_H
#define RQ_TARGETS_RULES_LINEAR_H

#include <string.h>

#include "base/dtype.h"
#include "quant/rescale.h"

typedef enum {
  RQ_LINEAR_CONV,
  RQ_LINEAR_DEPTHWISE,
  RQ_LINEAR_TRANSPOSED,
  RQ_LINEAR_FULLY_CONNECTED,
  RQ_LINEAR_MATMUL,
  RQ_LINEAR_OP_COUNT
} rq_linear_op;

typedef struct {
  rq_rounding rounding; /* of a 32-bit accumulator; one of 64 bits takes RQ_ROUND_WIDE */
  /* [LiteRT kernel_util.cc PopulateConvolutionQuantizationParams]
   * [LiteRT kernel_util.cc GetQuantizedConvolutionMultipler] */
  rq_recipe recipe;
} rq_rescaling;

/* By the weights: the first two have one scale. */
typedef struct {
  rq_rescaling uint8, per_tensor, per_channel;
  /* 64-bit sums over 8-bit weights take RQ_ROUND_FLOAT64.
   * [LiteRT internal/reference/integer_ops/fully_connected.h FullyConnected] */
  bool wide_in_float64;
  /* Without a bias, int16 sums take 64 bits whatever the options say.
   * [TFLM transpose_conv.cc TransposeConvEval] */
  bool wide_without_bias;
  /* Without a bias, they take 32 bits unless the options ask for 64.
   * [LiteRT fully_connected.cc EvalQuantized] */
  bool narrow_without_bias;
  /* Then not even if they do. */
  bool ignores_bias_option;
} rq_rescaling_rules;

/* Whether a layer on int16 activations sums in 64 bits. `bias` is NULL if it has none, and `option` is its
 * "quantized_bias_type". */
static inline bool rq_sums_in_64_bits(const rq_rescaling_rules *rules, rq_dtype weights, const rq_dtype *bias,
                                      const char *option) {
  if (weights == RQ_INT16) return true;
  if (bias) return *bias == RQ_INT64;
  if (rules->wide_without_bias) return true;
  if (rules->narrow_without_bias && rules->ignores_bias_option) return false;
  return rules->narrow_without_bias ? strcmp(option, "int64") == 0 : strcmp(option, "int32") != 0;
}

typedef struct {
  rq_rescaling_rules ops[RQ_LINEAR_OP_COUNT]; /* of the nodes that no delegate takes */
  rq_dtypes weight_only; /* FULLY_CONNECTED dequantizes such weights, and keeps its activations in float */
  /* The runtime does not validate the weights' quantization: it takes their scales to lie along the output
   * channels, and signed weights to have zero point 0.
   * [TFLM conv_common.cc ConvPrepare] */
  bool skips_weight_checks;
  /* Refuses an output shape that does not convolve back to the input's.
   * [LiteRT transpose_conv.cc Eval] */
  bool checks_transposed_size;
  /* Whether these are LiteRT's optimized kernels, which take other roundings for some shapes and for the
   * tails of their loops, and whether those for Arm64. ops/linear/rounding.c has the cases. */
  bool is_optimized, is_arm64;
  /* Of the uint8 layers that XNNPACK takes: those that it runs as matrix products, and the depthwise ones.
   * [XNNPACK configs/gemm-config.c init_qu8_gemm_config]
   * [XNNPACK configs/dwconv-config.c init_qu8_dwconv_config] */
  rq_rounding delegated_uint8, delegated_uint8_depthwise;
} rq_linear_rules;

#endif
