/* How each target computes the operators that have weights. */
#ifndef RQ_QUANT_TARGETS_LINEAR_H
#define RQ_QUANT_TARGETS_LINEAR_H

#include "base/dtype.h"
#include "quant/rescale.h"
#include "quant/target.h"

typedef enum {
  RQ_LINEAR_CONV,
  RQ_LINEAR_DEPTHWISE,
  RQ_LINEAR_TRANSPOSED,
  RQ_LINEAR_FULLY_CONNECTED,
  RQ_LINEAR_MATMUL,
  RQ_LINEAR_OP_COUNT
} rq_linear_op;

/* Left out of a row, it is RQ_ROUND_TWICE with RQ_RECIPE_FLOAT64. */
typedef struct {
  rq_rounding rounding; /* of a 32-bit accumulator; one of 64 bits takes RQ_ROUND_WIDE */
  rq_recipe recipe;
} rq_rescaling;

/* By the weights: the first two have one scale. */
typedef struct {
  rq_rescaling uint8, per_tensor, per_channel;
  bool wide_in_float64;   /* 64-bit sums over 8-bit weights take RQ_ROUND_FLOAT64 */
  bool wide_without_bias; /* int16 sums then take 64 bits, whatever the options say */
  size_t vector_channels; /* with fewer, only the scalar tail of a kernel runs, which takes RQ_ROUND_TWICE */
} rq_rescaling_rules;

typedef struct {
  rq_rescaling_rules ops[RQ_LINEAR_OP_COUNT];
  rq_dtypes weight_only; /* FULLY_CONNECTED dequantizes such weights, and keeps its activations in float */
  bool delegates;        /* XNNPACK takes the nodes that it can, and `ops` describes the rest */
  bool trusts_weights;   /* never reads the axis of their scales, nor the zero points of signed ones */
  bool checks_transposed_size; /* refuses an output shape that does not convolve back to the input's */
} rq_linear_rules;

extern const rq_linear_rules rq_linear_rules_of[RQ_TARGET_COUNT];

#endif
