/* LiteRT's optimized kernels on Arm64 Linux. All cores give the same bytes. */
#include "targets/define.h"

/* clang-format off */
/* Where it differs from the base. */
static const rq_known_diagnostic diagnostics[] = {
  {"least-weight",                  RQ_ABSENT},
  {0},
};
/* clang-format on */

void rq_define_builtin_arm64(rq_target *target) {
  rq_derive_target(target, "builtin-arm64", "builtin");
  target->runtime = "ai-edge-litert 2.4.1, optimized kernels, one thread, for Linux on Arm64";
  target->checked =
      "That runtime under QEMU: every operator and type, the MLPerf Tiny models and MobileNetV2";

  target->linear.is_arm64 = true;
  target->reduce.softmax = RQ_SOFTMAX_INTEGER_TABLE;
  target->fuses_multiply_adds = true;
  target->unary.hard_swish_in_vectors = true;

  rq_amend_diagnostics(target, diagnostics);
}
