#include "quant/targets/sequence.h"

/* clang-format off */
const rq_sequence_rules rq_sequence_rules_of[RQ_TARGET_COUNT] = {
  /*                         operators  gates                    hidden            SVDF              forgets */
  [RQ_TARGET_LITERT]      = {false,     RQ_RECIPE_FLOAT32,         RQ_RECIPE_FLOAT32,  RQ_RECIPE_FLOAT64, false},
  [RQ_TARGET_TFLITE]      = {false,     RQ_RECIPE_FLOAT32,         RQ_RECIPE_FLOAT32,  RQ_RECIPE_FLOAT32,  false},
  [RQ_TARGET_TFLM]        = {true,      RQ_RECIPE_FLOAT64,        RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT64, false},
  [RQ_TARGET_XNNPACK]     = {false,     RQ_RECIPE_FLOAT32,         RQ_RECIPE_FLOAT32,  RQ_RECIPE_FLOAT64, false},
  [RQ_TARGET_LUCI]        = {false,     RQ_RECIPE_FLOAT32,         RQ_RECIPE_FLOAT32,  RQ_RECIPE_FLOAT32,  true},
  [RQ_TARGET_ONERT_MICRO] = {true,      RQ_RECIPE_FLOAT32_PRODUCT, RQ_RECIPE_FLOAT64, RQ_RECIPE_FLOAT32,  true},
};
/* clang-format on */
