/* How targets differ in the operators that map one code, or one float to a code. */
#ifndef RQ_TARGETS_RULES_UNARY_H
#define RQ_TARGETS_RULES_UNARY_H

#include "quant/activation.h"
#include "quant/rescale.h"

/* How a function f of 8-bit codes is tabulated, with s and z the output's scale and zero point. */
typedef enum {
  /* f * (1 / s) with ties away from zero, plus z.
   * [LiteRT internal/common.h LUTPopulateInt8] */
  RQ_CURVE_ROUNDED,
  /* f * (1 / s) + z with ties to even.
   * [XNNPACK reference/unary-elementwise.cc unary_ukernel_quantized] */
  RQ_CURVE_OFFSET,
  /* f / s with ties away from zero, plus z. */
  RQ_CURVE_DIVIDED,
  RQ_CURVE_TRUNCATED, /* f / s + z, toward zero */
  /* LOGISTIC and TANH only: no floats, and s and z are taken for granted.
   * [LiteRT internal/reference/integer_ops/logistic.h Logistic] */
  RQ_CURVE_FIXED_POINT,
} rq_curve_method;

/* Converters leave HARD_SWISH in float between int16 nodes, where its last bits decide codes. */
typedef enum {
  RQ_SWISH_DIVIDED, /* RQ_MATH_HARD_SWISH */
  /* RQ_MATH_HARD_SWISH_SIXTHS in vectors of 4. Their tail multiplies by the sixth last.
   * [LiteRT internal/optimized/optimized_ops.h HardSwish] */
  RQ_SWISH_IN_VECTORS,
  RQ_SWISH_FUSED, /* RQ_MATH_HARD_SWISH_FUSED, as XNNPACK has it wherever there is a fused multiply-add */
} rq_swish_method;

typedef struct {
  /* For the multipliers of the RELU family, ABS and RSQRT.
   * [LiteRT activations.cc ReluPrepare]
   * [LiteRT elementwise.cc SetAbsOutputMultiplier]
   * [LiteRT elementwise.cc SetRsqrtOutputMultiplier] */
  rq_recipe recipe;
  rq_activation_rules relu_limits; /* of the RELU family, as operators of their own */
  rq_curve_method int8_logistic, int8_tanh, uint8_sigmoids, elu;
  rq_swish_method float_hard_swish;
  /* 8-bit HARD_SWISH works in vectors of 8 or more, which round even a shift by 16 bits to the nearest.
   * [LiteRT internal/optimized/optimized_ops.h HardSwish] */
  bool hard_swish_in_vectors;
  bool truncates_int8_rsqrt; /* by RQ_CURVE_TRUNCATED, not by Newton's method */
  /* RSQRT of int16 uses Newton's method, not a table.
   * [TFLM elementwise.cc RsqrtEvalQuantized] */
  bool iterates_int16_rsqrt;
  /* Int16 codes with a power-of-two scale go through 16-bit fixed point.
   * [LiteRT internal/optimized/optimized_ops.h Logistic] */
  bool has_short_sigmoids;
  /* Int16 LEAKY_RELU multiplies by a negative slope as it is, not by its magnitude.
   * [LiteRT internal/optimized/integer_ops/leaky_relu.h QuantizeLeakyRelu] */
  bool keeps_sign_of_int16_slope;
  /* RELU6 clamps by the input's quantization and ignores the output's.
   * [TFLM activations_common.cc Relu6Prepare] */
  bool relu6_keeps_codes;
  /* QUANTIZE works in vectors. From floats those multiply by the reciprocal (see rq_conversion), and from 8
   * bits to 8 bits they take RQ_ROUND_TWICE_UP. The tails do neither.
   * [LiteRT internal/optimized/optimized_ops.h AffineQuantize]
   * [LiteRT internal/optimized/optimized_ops.h Requantize] */
  bool quantizes_in_vectors;
  /* QUANTIZE from floats is all tail, and so divides in float64: those kernels, built without vectors. */
  bool quantizes_in_float64;
  rq_recipe requantize_recipe; /* of QUANTIZE from codes to codes */
  /* int8 LEAKY_RELU multiplies a negative code by alpha and truncates, where codes are proportional to
   * values. */
  bool truncates_leaky_relu;
  /* int8 PAD takes each code to its real value and back by RQ_CURVE_TRUNCATED. */
  bool pads_through_floats;
  /* 8-bit QUANTIZE and LEAKY_RELU round their factor to 8 fractional bits, where it is in range.
   * [XNNPACK microparams-init.c xnn_init_qs8_cvt_scalar_params]
   * [XNNPACK microparams-init.c xnn_init_qs8_lrelu_scalar_params] */
  bool multiplies_in_256ths;
} rq_unary_rules;

#endif
