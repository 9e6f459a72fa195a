#include "quant/targets/binary.h"

/* clang-format off */
const rq_binary_rules rq_binary_rules_of[RQ_TARGET_COUNT] = {
  /*                         MUL               DIV               PRELU             int16 ADD  powers of two */
  [RQ_TARGET_LITERT]      = {RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, 15,        true},
  [RQ_TARGET_TFLITE]      = {RQ_RECIPE_FLOAT32,  RQ_RECIPE_FLOAT32,  RQ_RECIPE_FLOAT32,  15,        true,  .equates_int16_codes = true},
  [RQ_TARGET_TFLM]        = {RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, 15,        false},
  [RQ_TARGET_XNNPACK]     = {RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, 15,        true,  .delegates = true},
  [RQ_TARGET_LUCI]        = {RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT32,  12,        false},
  [RQ_TARGET_ONERT_MICRO] = {RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, 15,        false, .squares_in_float = true},
};
/* clang-format on */
