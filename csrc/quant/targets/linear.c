#include "quant/targets/linear.h"

#define TWICE RQ_ROUND_DOUBLE
#define TWICE_UP RQ_ROUND_DOUBLE_UP
#define WIDE RQ_ROUND_WIDE
#define FLOAT64 RQ_ROUND_FLOAT64
#define DOUBLE RQ_RECIPE_DOUBLE
#define PRODUCT RQ_RECIPE_FLOAT_PRODUCT

/* clang-format off */
const rq_linear_rules rq_linear_rules_of[RQ_TARGET_COUNT] = {
  /*                                narrow    wide     uint8    per tensor  per channel */
  [RQ_TARGET_LITERT] = {{
    [RQ_LINEAR_CONV]            = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_DEPTHWISE]       = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_TRANSPOSED]      = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_FULLY_CONNECTED] = {FLOAT64,  FLOAT64, PRODUCT, PRODUCT,    DOUBLE},
    [RQ_LINEAR_MATMUL]          = {TWICE,    WIDE,    PRODUCT, PRODUCT,    DOUBLE},
  }, .checks_transposed_size = true},
  [RQ_TARGET_TFLITE] = {{
    [RQ_LINEAR_CONV]            = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_DEPTHWISE]       = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_TRANSPOSED]      = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_FULLY_CONNECTED] = {TWICE,    WIDE,    PRODUCT, PRODUCT,    DOUBLE},
    [RQ_LINEAR_MATMUL]          = {TWICE,    WIDE,    PRODUCT, PRODUCT,    DOUBLE},
  }},
  [RQ_TARGET_TFLM] = {{
    [RQ_LINEAR_CONV]            = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_DEPTHWISE]       = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_TRANSPOSED]      = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_FULLY_CONNECTED] = {TWICE,    WIDE,    PRODUCT, PRODUCT,    DOUBLE},
    [RQ_LINEAR_MATMUL]          = {TWICE,    WIDE,    PRODUCT, PRODUCT,    DOUBLE},
  }},
  [RQ_TARGET_XNNPACK] = {{
    [RQ_LINEAR_CONV]            = {TWICE_UP, WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_DEPTHWISE]       = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_TRANSPOSED]      = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_FULLY_CONNECTED] = {TWICE_UP, FLOAT64, PRODUCT, PRODUCT,    DOUBLE},
    [RQ_LINEAR_MATMUL]          = {TWICE,    WIDE,    PRODUCT, PRODUCT,    DOUBLE},
  }, .delegates = true, .checks_transposed_size = true},
  [RQ_TARGET_LUCI] = {{
    [RQ_LINEAR_CONV]            = {TWICE,    WIDE,    DOUBLE,  PRODUCT,    PRODUCT},
    [RQ_LINEAR_DEPTHWISE]       = {TWICE,    WIDE,    DOUBLE,  PRODUCT,    PRODUCT},
    [RQ_LINEAR_TRANSPOSED]      = {TWICE,    WIDE,    PRODUCT, PRODUCT,    PRODUCT},
    [RQ_LINEAR_FULLY_CONNECTED] = {TWICE,    WIDE,    PRODUCT, PRODUCT,    PRODUCT},
    [RQ_LINEAR_MATMUL]          = {TWICE,    WIDE,    PRODUCT, PRODUCT,    DOUBLE},
  }, .dequantizes_matrices = true},
  [RQ_TARGET_ONERT_MICRO] = {{
    [RQ_LINEAR_CONV]            = {TWICE,    WIDE,    PRODUCT, PRODUCT,    PRODUCT},
    [RQ_LINEAR_DEPTHWISE]       = {TWICE,    WIDE,    PRODUCT, PRODUCT,    PRODUCT},
    [RQ_LINEAR_TRANSPOSED]      = {TWICE,    WIDE,    PRODUCT, DOUBLE,     DOUBLE},
    [RQ_LINEAR_FULLY_CONNECTED] = {TWICE,    WIDE,    PRODUCT, PRODUCT,    PRODUCT},
    [RQ_LINEAR_MATMUL]          = {TWICE,    WIDE,    PRODUCT, PRODUCT,    DOUBLE},
  }, .dequantizes_matrices = true},
};
/* clang-format on */
