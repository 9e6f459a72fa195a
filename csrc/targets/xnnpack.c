/* LiteRT's default kernels: the XNNPACK delegate, and the optimized kernels for the nodes that it leaves.
 */
#include <string.h>

#include "targets/define.h"

/* clang-format off */
/* Where it differs from the base. The tests hold it to the runtime. */
static const rq_coverage coverage[] = {
  {"ABS",                           F|H|I8|I16|I32},
  {"AVERAGE_POOL_2D",               F|H|Q},
  {"CEIL",                          F|H},
  {"Convolution2DTransposeBias",    F},
  {"DEPTH_TO_SPACE",                F|H|I8|U8|N},
  {"DIV",                           F|H|Q|I32},
  {"ELU",                           F|H|I8},
  {"EXP",                           F|H|I8|I16},
  {"HARD_SWISH",                    F|H|I8|U8},
  {"LEAKY_RELU",                    F|H|Q},
  {"LOG",                           F|H|I8|I16},
  {"MEAN",                          F|H|Q|N},
  {"REDUCE_MAX",                    F|H|Q|N},
  {"REDUCE_MIN",                    F|H|Q|N},
  {"RELU",                          F|H|Q},
  {"RELU6",                         F|H|Q},
  {"RELU_N1_TO_1",                  F|H|I8|U8},
  {"RSQRT",                         F|H|I8|I16},
  {"SPLIT",                         F|H|Q|N},
  {"SQRT",                          F|H|I8|I16},
  {"SQUARE",                        F|H},
  {"SQUARED_DIFFERENCE",            F|H|I8|I32},
  {"SUB",                           F|H|Q|N},
  {"SUM",                           F|H|Q|N},
  {0},
};

static const rq_known_diagnostic diagnostics[] = {
  {"bidirectional-rnn",             RQ_ABSENT},
  {"broadcast-scales",              RQ_ABSENT},
  {"least-weight",                  RQ_ABSENT},
  {"logistic-output",               RQ_ABSENT},
  {"lstm-variants",                 RQ_ABSENT},
  {"resize-overshoot",              RQ_ABSENT},
  {"delegated-moved-codes",         RQ_RUN},
  {"hybrid-variable-weights",       RQ_RUN},
  {"int4-vnni-overflow",            RQ_RUN},
  {"steep-layer",                   RQ_RUN},
  {"undelegated-ratio",             RQ_RUN},
  {0},
};
/* clang-format on */

void rq_define_xnnpack(rq_target *target) {
  rq_derive_target(target, "xnnpack", "builtin");
  target->runtime = "ai-edge-litert 2.4.1, default kernels, on x86-64 with AVX2 or AVX-512";
  target->checked = "That runtime: every operator and type, the MLPerf Tiny models and MobileNetV2";
  target->undelegated = target->base;
  target->activation = (rq_activation_rules){.ties_to_even = true, .keeps_infinity = true};

  target->linear.delegated_uint8 = target->linear.delegated_uint8_depthwise = RQ_ROUND_FLOAT32;
  target->binary.delegated_mul = RQ_ROUND_FLOAT32;

  rq_unary_rules *unary = &target->unary;
  unary->int8_logistic = unary->int8_tanh = unary->uint8_sigmoids = unary->elu = RQ_CURVE_OFFSET;
  unary->float_hard_swish = RQ_SWISH_FUSED;
  unary->multiplies_in_256ths = true;

  rq_sum_rule *sums = target->reduce.sums;
  memmove(sums + 1, sums, (RQ_MAX_SUM_RULES - 1) * sizeof *sums);
  sums[0] = (rq_sum_rule){I8 | U8, RQ_IF_STATIC, RQ_SUM_AFFINE};

  target->image.bilinear_q11 = true;

  rq_amend_coverage(target, coverage);
  rq_amend_diagnostics(target, diagnostics);
}
