/* TFLite Micro up to 12 October 2026, as vendors' trees carry it. More multipliers are formed in float32. */
#include "targets/define.h"

void rq_define_tflm_20261012(rq_target *target) {
  rq_derive_target(target, "tflm-20261012", "tflm");
  target->runtime = "tflite-micro 0.dev20261012203412, on x86-64";
  target->checked = "That runtime: every operator and type, and the MLPerf Tiny models";

  target->linear.ops[RQ_LINEAR_FULLY_CONNECTED].per_tensor.recipe = RQ_RECIPE_FLOAT32_PRODUCT;
  target->linear.ops[RQ_LINEAR_MATMUL].per_tensor.recipe = RQ_RECIPE_FLOAT32_PRODUCT;
  target->binary.sub_recipe = target->binary.div_recipe = RQ_RECIPE_FLOAT32;
  target->unary.recipe = RQ_RECIPE_FLOAT32;
  target->sequence.svdf_recipe = RQ_RECIPE_FLOAT32;
  target->sequence.composed_lstm.gate_recipe = RQ_RECIPE_FLOAT32_PRODUCT;
}
