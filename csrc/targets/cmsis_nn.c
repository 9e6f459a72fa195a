/* TFLite Micro with Arm's CMSIS-NN kernels for Cortex-M. It rounds as the portable kernels do. */
#include "targets/define.h"

/* clang-format off */
/* Where it differs from the base. */
static const rq_known_diagnostic diagnostics[] = {
  {"dense-assertion",               RQ_RUN},
  {"groups-no-bias",                RQ_RUN},
  {"ignored-groups",                RQ_RUN},
  {"int16-channel-scales",          RQ_RUN},
  {"lstm-restarts",                 RQ_RUN},
  {"narrow-dense-bias",             RQ_RUN},
  {"transposed-activation",         RQ_RUN},
  {"transposed-no-bias",            RQ_RUN},
  {"transposed-padding",            RQ_RUN},
  {"transposed-short-kernel",       RQ_RUN},
  {"transposed-uneven-output",      RQ_RUN},
  {"wrapping-svdf-state",           RQ_RUN},
  {"softmax-sum",                   RQ_READ},
  {0},
};
/* clang-format on */

void rq_define_cmsis_nn(rq_target *target) {
  rq_derive_target(target, "cmsis-nn", "tflm-20261012");
  target->runtime = "tflite-micro 90b983c2b3f1 with CMSIS-NN 4ab83cc3cc98: plain C, Cortex-M4 and Cortex-M55";
  target->checked = "Its recorded outputs for single operators, the MLPerf Tiny models and MobileNetV2";

  rq_rescaling_rules *layers = target->linear.ops;
  /* [TFLM cmsis_nn/conv.cc Eval] */
  layers[RQ_LINEAR_CONV].narrow_without_bias = layers[RQ_LINEAR_CONV].ignores_bias_option = true;
  layers[RQ_LINEAR_FULLY_CONNECTED].wide_without_bias = true;
  /* [CMSIS-NN arm_nn_vec_mat_mul_result_acc_s8_s16.c arm_nn_vec_mat_mul_result_acc_s8_s16] */
  target->sequence.adds_gates_unsaturated = true;
  /* [TFLM cmsis_nn/unidirectional_sequence_lstm.cc CMSIS_NN_EvalInteger8x8_16Lstm] */
  target->sequence.restarts_integer_lstm = true;

  rq_amend_diagnostics(target, diagnostics);
}
