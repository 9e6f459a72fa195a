/* TFLite Micro with Espressif's ESP-NN kernels. It rounds as the portable kernels do. */
#include "targets/define.h"

/* clang-format off */
/* Where it differs from the base. */
static const rq_known_diagnostic diagnostics[] = {
  {"depthwise-no-bias",             RQ_RUN},
  {"int16-channel-zeros",           RQ_RUN},
  {"int8-conv-no-bias",             RQ_RUN},
  {"narrow-dense-bias",             RQ_RUN},
  {"refused-groups",                RQ_RUN},
  {0},
};
/* clang-format on */

void rq_define_esp_nn(rq_target *target) {
  rq_derive_target(target, "esp-nn", "tflm-20261012");
  target->runtime =
      "esp-tflite-micro 1.4.0 (99f49e1498b0) with ESP-NN d45b843ca5f8, in C; its assembly was not run";
  target->checked = "Its recorded outputs for single operators, the MLPerf Tiny models and MobileNetV2";

  rq_rescaling_rules *layers = target->linear.ops;
  layers[RQ_LINEAR_CONV].narrow_without_bias = layers[RQ_LINEAR_CONV].ignores_bias_option = true;
  layers[RQ_LINEAR_FULLY_CONNECTED].wide_without_bias = true;

  rq_amend_diagnostics(target, diagnostics);
}
