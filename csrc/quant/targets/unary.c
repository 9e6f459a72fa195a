#include "quant/targets/unary.h"

const rq_unary_rules rq_unary_rules_of[RQ_TARGET_COUNT] = {
    [RQ_TARGET_TFLITE] = {.recipe = RQ_RECIPE_FLOAT32},
    [RQ_TARGET_TFLM] = {.int8_logistic = RQ_CURVE_FIXED_POINT,
                        .int8_tanh = RQ_CURVE_FIXED_POINT,
                        .iterates_int16_rsqrt = true,
                        .relu6_keeps_codes = true},
    [RQ_TARGET_XNNPACK] = {.int8_logistic = RQ_CURVE_OFFSET,
                           .int8_tanh = RQ_CURVE_OFFSET,
                           .uint8_sigmoids = RQ_CURVE_OFFSET,
                           .elu = RQ_CURVE_OFFSET,
                           .has_short_sigmoids = true,
                           .quantizes_by_reciprocal = true,
                           .has_coarse_factors = true,
                           .byte_rounding = RQ_ROUND_TWICE_UP},
    [RQ_TARGET_LUCI] = {.recipe = RQ_RECIPE_FLOAT32},
    [RQ_TARGET_ONERT_MICRO] = {.int8_tanh = RQ_CURVE_TRUNCATED, .truncates_int8_rsqrt = true},
};
