/* CMSIS-NN built to round once. The operators that it leaves to TFLite Micro still round twice.
 *
 * [CMSIS-NN arm_nnsupportfunctions.h arm_nn_requantize] */
#include "targets/define.h"

void rq_define_cmsis_nn_single(rq_target *target) {
  rq_derive_target(target, "cmsis-nn-single", "cmsis-nn");
  target->runtime = "The runtime of cmsis-nn, built with CMSIS_NN_USE_SINGLE_ROUNDING";
  target->checked = "Its recorded outputs for single operators, the MLPerf Tiny models and MobileNetV2";

  for (size_t op = 0; op < RQ_LINEAR_OP_COUNT; op++)
    target->linear.ops[op].per_tensor.rounding = target->linear.ops[op].per_channel.rounding = RQ_ROUND_ONCE;
  /* [TFLM cmsis_nn/add.cc EvalAddQuantizedInt8]
   * [TFLM cmsis_nn/mul.cc EvalQuantized] */
  target->binary.rounds_equal_shapes_once = true;
  /* [CMSIS-NN arm_softmax_s16.c arm_softmax_s16] */
  target->reduce.softmax16_rounds_once = true;
  /* [CMSIS-NN arm_nn_lstm_step_s8.c arm_nn_lstm_step_s8]
   * [CMSIS-NN arm_svdf_s8.c arm_svdf_s8] */
  target->sequence.rounds_once = true;
}
