/* How each target computes the operators that have weights. */
#ifndef RQ_QUANT_TARGETS_LINEAR_H
#define RQ_QUANT_TARGETS_LINEAR_H

#include "quant/dynamic.h"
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

typedef struct {
  rq_rounding narrow, wide;                 /* for accumulators of 32 and of 64 bits */
  rq_recipe uint8, per_tensor, per_channel; /* by the weights; the first two have one scale */
} rq_rescale_rules;

typedef struct {
  rq_rescale_rules ops[RQ_LINEAR_OP_COUNT];
  bool delegates;              /* XNNPACK takes the nodes that it can, and `ops` describes the rest */
  bool dequantizes_matrices;   /* a hybrid FULLY_CONNECTED keeps its activations in float */
  bool checks_transposed_size; /* refuses an output shape that does not convolve back to the input's */
} rq_linear_rules;

extern const rq_linear_rules rq_linear_rules_of[RQ_TARGET_COUNT];

#endif
