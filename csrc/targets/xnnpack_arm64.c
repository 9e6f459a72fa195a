/* LiteRT's default kernels on Arm64, wherever the fastest core runs out of order. */
#include "targets/define.h"

/* clang-format off */
/* Where it differs from the base. */
static const rq_known_diagnostic diagnostics[] = {
  {"int4-vnni-overflow",            RQ_ABSENT},
  {"int4-neon-overflow",            RQ_RUN},
  {0},
};
/* clang-format on */

void rq_define_xnnpack_arm64(rq_target *target) {
  rq_derive_target(target, "xnnpack-arm64", "xnnpack");
  target->runtime = "ai-edge-litert 2.4.1, default kernels, for Linux on a Cortex-A76";
  target->checked =
      "That runtime under QEMU: every operator and type, the MLPerf Tiny models and MobileNetV2";

  target->linear.delegated_uint8 = target->linear.delegated_uint8_depthwise = RQ_ROUND_ONCE_SATURATED;
  target->binary.delegated_mul = RQ_ROUND_ONCE;

  const rq_target *builtin = target->undelegated = rq_earlier_target("builtin-arm64");
  target->reduce.softmax = builtin->reduce.softmax;
  target->fuses_multiply_adds = builtin->fuses_multiply_adds;
  target->unary.hard_swish_in_vectors = builtin->unary.hard_swish_in_vectors;

  rq_amend_diagnostics(target, diagnostics);
}
