/* LiteRT's default kernels on a Cortex-A53, or a Cortex-A55 with no faster core beside it. */
#include "targets/define.h"

void rq_define_xnnpack_a53(rq_target *target) {
  rq_derive_target(target, "xnnpack-a53", "xnnpack-arm64");
  target->runtime = "ai-edge-litert 2.4.1, default kernels, for Linux on a Cortex-A53";
  target->checked =
      "That runtime under QEMU: every operator and type, the MLPerf Tiny models and MobileNetV2";

  target->linear.delegated_uint8 = RQ_ROUND_NARROW;
}
