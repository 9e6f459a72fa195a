/* LiteRT's default engine on Arm64, wherever the fastest core runs out of order. */
#include "targets/define.h"

/* clang-format off */
/* Where it differs from the base. */
static const rq_known_diagnostic diagnostics[] = {
  {"int4-vnni-overflow",            RQ_ABSENT},
  {0},
};
/* clang-format on */

void rq_define_xnnpack_arm64(rq_target *target) {
  rq_derive_target(target, "xnnpack-arm64", "xnnpack");
  target->runtime = "ai-edge-litert 2.4.1, default engine, for Linux on a Cortex-A76";
  target->checked =
      "That runtime under QEMU: every operator and type, the MLPerf Tiny models and MobileNetV2";

  target->linear.delegated_uint8 = target->linear.delegated_uint8_depthwise = RQ_ROUND_ONCE;
  target->binary.delegated_mul = RQ_ROUND_ONCE;

  const rq_target *builtin = target->undelegated = rq_earlier_target("builtin-arm64");
  target->reduce.softmax = builtin->reduce.softmax;
  target->image.fuses_bilinear = builtin->image.fuses_bilinear;

  rq_amend_diagnostics(target, diagnostics);
}
