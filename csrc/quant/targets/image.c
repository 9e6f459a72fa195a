#include "quant/targets/image.h"

const rq_image_rules rq_image_rules_of[RQ_TARGET_COUNT] = {
    [RQ_TARGET_XNNPACK] = {.bilinear_q11 = true,
                           .bilinear_by_corner = true,
                           .nearest_in_q16 = RQ_I8 | RQ_U8,
                           .litert_pool_limits = true},
    [RQ_TARGET_LUCI] = {.bilinear_by_corner = true, .nearest_in_q16 = RQ_U8},
};
