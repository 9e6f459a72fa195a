#include "quant/targets/reduce.h"

/* clang-format off */
const rq_reduce_rules rq_reduce_rules_of[RQ_TARGET_COUNT] = {
  [RQ_TARGET_TFLM] = {.softmax16_float_tables = true},
  [RQ_TARGET_XNNPACK] = {
    .sums = {{RQ_I8 | RQ_U8, RQ_IF_STATIC,                 RQ_SUM_AFFINE},
             /* The rest is not delegated, and runs on LiteRT's optimized kernels. */
             {RQ_I8 | RQ_U8, RQ_IF_MEAN | RQ_IF_SPATIAL,   RQ_SUM_BIASED},
             {RQ_CODES,      RQ_IF_SUM,                    RQ_SUM_FLOAT}},
    .softmax = RQ_SOFTMAX_FLOAT_TABLE,
    .float_log_softmax = RQ_I8 | RQ_U8,
  },
  [RQ_TARGET_LUCI] = {
    .sums = {{RQ_U8,         RQ_IF_MEAN | RQ_IF_SPATIAL,   RQ_SUM_BIASED},
             {RQ_U8,         RQ_IF_MEAN | RQ_IF_UNCHANGED, RQ_SUM_TRUNCATED},
             {RQ_U8,         RQ_IF_MEAN,                   RQ_SUM_FLOAT},
             {RQ_I16,        RQ_IF_MEAN | RQ_IF_SPATIAL,   RQ_SUM_THEN_DIVIDED}},
    .softmax = RQ_SOFTMAX_FLOAT_TABLE,
    .float_log_softmax = RQ_U8,
  },
  [RQ_TARGET_ONERT_MICRO] = {
    .sums = {{RQ_I8,         0,                            RQ_SUM_DEQUANTIZED}},
    .softmax = RQ_SOFTMAX_DEQUANTIZED,
  },
};
/* clang-format on */
