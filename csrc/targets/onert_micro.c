/* onert-micro, the microcontroller runtime of Samsung's ONE. The files that are cited are under
 * onert-micro/onert-micro/ in the repository Samsung/ONE, at the revision in `runtime`. */
#include "targets/define.h"

/* clang-format off */
/* All that it has, as read from its source and held to its recorded outputs. */
static const rq_coverage coverage[] = {
  {"BATCH_MATMUL",                  F,          1, F},
  {"CONV_2D",                       F,          1, F},
  {"CONV_2D",                       I8,         1, I8},
  {"DEPTHWISE_CONV_2D",             F,          1, F},
  {"DEPTHWISE_CONV_2D",             I8,         1, I8, RQ_ONE_SCALE},
  {"DEPTHWISE_CONV_2D",             I8,         1, I8, RQ_SEVERAL_SCALES},
  {"FULLY_CONNECTED",               F,          1, F},
  {"FULLY_CONNECTED",               F|I8,       1, I8},
  {"TRANSPOSE_CONV",                F,          1, F},
  {"GRU",                           F,          1, F},
  {"SVDF",                          F,          1, F},
  {"QUANTIZE",                      F,          RQ_RESULT, I8},
  {"ABS",                           F},
  {"ADD",                           F|I8|N},
  {"ADD_N",                         F},
  {"ARG_MAX",                       F},
  {"ARG_MIN",                       F},
  {"AVERAGE_POOL_2D",               F|I8},
  {"BATCH_TO_SPACE_ND",             F},
  {"CAST",                          F},
  {"CEIL",                          F},
  {"CONCATENATION",                 F|I8|N},
  {"COS",                           F},
  {"DEQUANTIZE",                    I8},
  {"DIV",                           F|N},
  {"ELU",                           F},
  {"EQUAL",                         F|N},
  {"EXP",                           F},
  {"EXPAND_DIMS",                   ANY},
  {"FILL",                          F|I32},
  {"FLOOR",                         F},
  {"FLOOR_DIV",                     F},
  {"FLOOR_MOD",                     F},
  {"GATHER",                        F|I8|I32},
  {"GATHER_ND",                     F},
  {"GREATER",                       F|N},
  {"GREATER_EQUAL",                 F|N},
  {"L2_NORMALIZATION",              F},
  {"L2_POOL_2D",                    F},
  {"LEAKY_RELU",                    F|I8},
  {"LESS",                          F|I8|U8|N},
  {"LESS_EQUAL",                    F|N},
  {"LOG",                           F},
  {"LOGICAL_AND",                   B},
  {"LOGICAL_NOT",                   B},
  {"LOGICAL_OR",                    B},
  {"LOGISTIC",                      F|I8},
  {"LOG_SOFTMAX",                   F},
  {"MAXIMUM",                       F},
  {"MAX_POOL_2D",                   F|I8},
  {"MEAN",                          F|I8},
  {"MINIMUM",                       F},
  {"MUL",                           F|I8|N},
  {"NEG",                           F},
  {"NOT_EQUAL",                     F|N},
  {"PACK",                          F|I8|N},
  {"PAD",                           F|I8},
  {"REDUCE_MAX",                    F|I8|N},
  {"REDUCE_PROD",                   F|I8|N},
  {"RELU",                          F|I8},
  {"RELU6",                         F|I8},
  {"RESHAPE",                       ANY},
  {"ROUND",                         F},
  {"RSQRT",                         F|I8},
  {"SELECT_V2",                     F},
  {"SHAPE",                         ANY},
  {"SIN",                           F},
  {"SLICE",                         F|N},
  {"SOFTMAX",                       F|I8},
  {"SPACE_TO_BATCH_ND",             F},
  {"SPACE_TO_DEPTH",                F|I8},
  {"SPLIT",                         F|I8},
  {"SPLIT_V",                       F},
  {"SQRT",                          F},
  {"SQUARE",                        F},
  {"SQUARED_DIFFERENCE",            F|I8},
  {"STRIDED_SLICE",                 F|I8|I32},
  {"SUB",                           F|I8|N},
  {"SUM",                           F|I8},
  {"TANH",                          F|I8},
  {"TRANSPOSE",                     F|I8},
  {"UNPACK",                        F|I8},
  {"WHILE",                         ANY},
  {"ZEROS_LIKE",                    F|I8},
  {0},
};

static const rq_known_diagnostic diagnostics[] = {
  {"abridged-slice",                RQ_RUN},
  {"added-zero-points",             RQ_RUN},
  {"cast-result",                   RQ_RUN},
  {"changed-type",                  RQ_RUN},
  {"coarse-comparison",             RQ_RUN},
  {"computed-shape",                RQ_RUN},
  {"conv-single-scale",             RQ_RUN},
  {"converted-channels",            RQ_RUN},
  {"crosswise-broadcast",           RQ_RUN},
  {"dense-scale-count",             RQ_RUN},
  {"equal-parts",                   RQ_RUN},
  {"fill-zero-point",               RQ_RUN},
  {"fine-add",                      RQ_RUN},
  {"fine-sub",                      RQ_RUN},
  {"first-image",                   RQ_RUN},
  {"gru-batch",                     RQ_RUN},
  {"gru-sequences",                 RQ_RUN},
  {"ignored-adjoint",               RQ_RUN},
  {"in-place-broadcast",            RQ_RUN},
  {"logistic-input-scale",          RQ_RUN},
  {"long-mean",                     RQ_RUN},
  {"matmul-broadcast",              RQ_RUN},
  {"maximum-floor",                 RQ_RUN},
  {"misread-axes",                  RQ_RUN},
  {"negative-permutation",          RQ_RUN},
  {"negative-split-axis",           RQ_RUN},
  {"no-broadcast",                  RQ_RUN},
  {"no-groups",                     RQ_RUN},
  {"onert-int64-indices",           RQ_RUN},
  {"onert-rank",                    RQ_RUN},
  {"raw-rectifier",                 RQ_RUN},
  {"rescaling-gather",              RQ_RUN},
  {"shifted-transposed",            RQ_RUN},
  {"stated-multiplier",             RQ_RUN},
  {"tensor-count",                  RQ_RUN},
  {"three-axes",                    RQ_RUN},
  {"unscaled-mean",                 RQ_RUN},
  {"wide-types",                    RQ_RUN},
  {"width-dilation",                RQ_RUN},
  {"activated-join",                RQ_READ},
  {"huge-floats",                   RQ_READ},
  {"hybrid-zero-points",            RQ_READ},
  {"rescaling-join",                RQ_READ},
  {"seven-axes",                    RQ_READ},
  {"zero-norm",                     RQ_READ},
  {0},
};
/* clang-format on */

void rq_define_onert_micro(rq_target *target) {
  rq_derive_target(target, "onert-micro", "litert");
  rq_forget_kernels(target);
  target->runtime =
      "onert-micro of Samsung ONE de7f4736dc4c (21 April 2026), with its portable kernels, on x86-64";
  target->checked =
      "Its recorded outputs for single operators and two MLPerf Tiny models, and its own test vectors";
  target->format = "circle";

  const rq_rescaling product = {RQ_ROUND_TWICE, RQ_RECIPE_FLOAT32_PRODUCT};
  rq_rescaling_rules *layers = target->linear.ops;
  layers[RQ_LINEAR_CONV].per_tensor = layers[RQ_LINEAR_CONV].per_channel = product;
  layers[RQ_LINEAR_DEPTHWISE].per_tensor = layers[RQ_LINEAR_DEPTHWISE].per_channel = product;
  layers[RQ_LINEAR_FULLY_CONNECTED].per_tensor = layers[RQ_LINEAR_FULLY_CONNECTED].per_channel = product;
  target->linear.checks_transposed_size = false;
  target->linear.weight_only = I8;
  target->linear.skips_weight_checks = true;

  target->binary.shifts_powers_of_two = false;
  target->binary.squares_in_float = true;
  target->unary.int8_tanh = RQ_CURVE_TRUNCATED;
  target->unary.truncates_int8_rsqrt = true;
  /* [onert-micro include/pal/common/PALLogistic.h Logistic] */
  target->unary.int8_logistic = RQ_CURVE_DIVIDED;
  /* [onert-micro include/pal/common/PALReluCommon.h ReLUCommon] */
  target->unary.truncates_leaky_relu = true;
  /* [onert-micro include/pal/common/PALPad.h QuantizedZeroPad] */
  target->unary.pads_through_floats = true;

  /* [onert-micro include/pal/mcu/PALReduceCommon.h SpecialCaseMeanImpl] */
  target->reduce.sums[0] = (rq_sum_rule){I8, RQ_IF_MEAN | RQ_IF_PIXELS | RQ_IF_UNCHANGED, RQ_SUM_TRUNCATED};
  target->reduce.sums[1] = (rq_sum_rule){I8, 0, RQ_SUM_DEQUANTIZED};
  /* [onert-micro include/pal/mcu/PALReduceCommon.h ReduceImpl] */
  target->reduce.multiplies_in_floats = true;
  target->reduce.softmax = RQ_SOFTMAX_DEQUANTIZED;

  target->sequence.forgets_state = true;

  rq_amend_coverage(target, coverage);
  rq_amend_diagnostics(target, diagnostics);
}
