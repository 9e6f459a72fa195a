#include "quant/targets/unary.h"

const rq_unary_rules rq_unary_rules_of[RQ_TARGET_COUNT] = {
    [RQ_TARGET_TFLM] = {.int8_sigmoids = RQ_CURVE_FIXED_POINT,
                        .iterates_int16_rsqrt = true,
                        .relu6_keeps_codes = true},
    [RQ_TARGET_XNNPACK] = {.int8_sigmoids = RQ_CURVE_OFFSET,
                           .uint8_sigmoids = RQ_CURVE_OFFSET,
                           .elu = RQ_CURVE_OFFSET,
                           .quantizes_by_reciprocal = true,
                           .has_coarse_factors = true},
};
