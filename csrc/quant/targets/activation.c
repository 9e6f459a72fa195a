#include "quant/targets/activation.h"

const rq_activation_rules rq_activation_rules_of[RQ_TARGET_COUNT] = {
    [RQ_TARGET_XNNPACK] = {.ties_to_even = true, .keeps_infinity = true},
    [RQ_TARGET_LUCI] = {.symmetric = true},
};
