/* LiteRT's optimized kernels on x86-64: what runs without a delegate, and what XNNPACK leaves. */
#include "targets/define.h"

/* clang-format off */
/* Where it differs from the base. */
static const rq_coverage coverage[] = {
  {"REDUCE_MAX",                    F|Q|N},
  {"REDUCE_MIN",                    F|Q|N},
  {0},
};

static const rq_known_diagnostic diagnostics[] = {
  {"flat-softmax",                  RQ_ABSENT},
  {"short-window",                  RQ_ABSENT},
  {"wide-softmax",                  RQ_ABSENT},
  {"depth-multiplier",              RQ_RUN},
  {"depthwise-no-bias",             RQ_RUN},
  {"huge-probability",              RQ_RUN},
  {"huge-total",                    RQ_RUN},
  {"narrowed-result",               RQ_RUN},
  {"softmax-output",                RQ_RUN},
  {0},
};
/* clang-format on */

void rq_define_builtin(rq_target *target) {
  rq_derive_target(target, "builtin", "litert");
  target->runtime =
      "ai-edge-litert 2.4.1, optimized kernels (BUILTIN_WITHOUT_DEFAULT_DELEGATES), one thread, on x86-64";
  target->checked = "That runtime: every operator and type, the MLPerf Tiny models and MobileNetV2";

  target->linear.ops[RQ_LINEAR_FULLY_CONNECTED].narrow_without_bias = true;
  target->linear.is_optimized = true;

  target->binary.adds_in_vectors = true;
  target->unary.float_hard_swish = RQ_SWISH_IN_VECTORS;
  target->unary.has_short_sigmoids = true;
  target->unary.keeps_sign_of_int16_slope = true;
  target->unary.quantizes_in_vectors = true;

  target->reduce.sums[0] = (rq_sum_rule){I8 | U8, RQ_IF_MEAN | RQ_IF_SPATIAL, RQ_SUM_BIASED};
  target->reduce.sums[1] = (rq_sum_rule){Q, RQ_IF_SUM, RQ_SUM_FLOAT};
  target->reduce.copies_lone_factors = true;
  target->reduce.softmax = RQ_SOFTMAX_FLOAT_TABLE;
  target->reduce.float_log_softmax = I8 | U8;

  target->image.bilinear_by_corner = true;
  target->image.nearest_in_q16 = I8 | U8;

  rq_amend_coverage(target, coverage);
  rq_amend_diagnostics(target, diagnostics);
}
