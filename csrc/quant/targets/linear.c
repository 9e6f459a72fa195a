#include "quant/targets/linear.h"

/* clang-format off */
#define USUAL   {RQ_ROUND_TWICE,    RQ_RECIPE_FLOAT64}
#define PRODUCT {RQ_ROUND_TWICE,    RQ_RECIPE_FLOAT32_PRODUCT}
#define TIES_UP {RQ_ROUND_TWICE_UP, RQ_RECIPE_FLOAT64}
#define FLOAT64 {RQ_ROUND_FLOAT64,   RQ_RECIPE_FLOAT64}

const rq_linear_rules rq_linear_rules_of[RQ_TARGET_COUNT] = {
  /*                               uint8    tensor   channel */
  [RQ_TARGET_LITERT] = {{
    [RQ_LINEAR_FULLY_CONNECTED] = {FLOAT64, FLOAT64, FLOAT64, .wide_in_float64 = true},
  }, .checks_transposed_size = true},

  [RQ_TARGET_TFLITE] = {{
    [RQ_LINEAR_CONV]            = {PRODUCT, USUAL,   USUAL},
    [RQ_LINEAR_DEPTHWISE]       = {PRODUCT, USUAL,   USUAL},
    [RQ_LINEAR_TRANSPOSED]      = {PRODUCT, USUAL,   USUAL},
    [RQ_LINEAR_FULLY_CONNECTED] = {PRODUCT, PRODUCT, USUAL},
    [RQ_LINEAR_MATMUL]          = {USUAL,   PRODUCT, USUAL},
  }},

  [RQ_TARGET_TFLM] = {{
    [RQ_LINEAR_TRANSPOSED]      = {USUAL,   USUAL,   USUAL, .wide_without_bias = true},
    [RQ_LINEAR_FULLY_CONNECTED] = {FLOAT64, USUAL,   USUAL},
  }, .trusts_weights = true},

  [RQ_TARGET_XNNPACK] = {{
    [RQ_LINEAR_CONV]            = {TIES_UP, TIES_UP, TIES_UP},
    [RQ_LINEAR_DEPTHWISE]       = {USUAL,   TIES_UP, TIES_UP, .vector_channels = 8},
    [RQ_LINEAR_TRANSPOSED]      = {TIES_UP, TIES_UP, TIES_UP, .vector_channels = 8},
    [RQ_LINEAR_FULLY_CONNECTED] = {TIES_UP, TIES_UP, TIES_UP, .wide_in_float64 = true},
  }, .delegates = true, .checks_transposed_size = true},

  [RQ_TARGET_LUCI] = {{
    [RQ_LINEAR_CONV]            = {USUAL,   PRODUCT, PRODUCT},
    [RQ_LINEAR_DEPTHWISE]       = {USUAL,   PRODUCT, PRODUCT},
    [RQ_LINEAR_TRANSPOSED]      = {PRODUCT, PRODUCT, PRODUCT},
    [RQ_LINEAR_FULLY_CONNECTED] = {PRODUCT, PRODUCT, PRODUCT},
  }, .weight_only = RQ_I4},

  [RQ_TARGET_ONERT_MICRO] = {{
    [RQ_LINEAR_CONV]            = {USUAL,   PRODUCT, PRODUCT},
    [RQ_LINEAR_DEPTHWISE]       = {USUAL,   PRODUCT, PRODUCT},
    [RQ_LINEAR_FULLY_CONNECTED] = {FLOAT64, PRODUCT, PRODUCT},
  }, .weight_only = RQ_I8, .trusts_weights = true},
};
/* clang-format on */
