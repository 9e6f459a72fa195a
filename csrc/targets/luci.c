/* luci-interpreter, the reference interpreter of Samsung's ONE compiler. */
#include "targets/define.h"

/* clang-format off */
/* All that it has, as read from its source and held to its recorded outputs. */
static const rq_coverage coverage[] = {
  {"BATCH_MATMUL",                  F,          1, F},
  {"CONV_2D",                       F,          1, F},
  {"CONV_2D",                       I8,         1, I8},
  {"CONV_2D",                       U8,         1, U8, RQ_ONE_SCALE},
  {"CONV_2D",                       U8,         1, U8, RQ_SEVERAL_SCALES},
  {"CONV_2D",                       I16,        1, I16},
  {"DEPTHWISE_CONV_2D",             F,          1, F},
  {"DEPTHWISE_CONV_2D",             I8,         1, I8, RQ_ONE_SCALE},
  {"DEPTHWISE_CONV_2D",             I8,         1, I8, RQ_SEVERAL_SCALES},
  {"DEPTHWISE_CONV_2D",             U8,         1, U8, RQ_ONE_SCALE},
  {"DEPTHWISE_CONV_2D",             U8,         1, U8, RQ_SEVERAL_SCALES},
  {"DEPTHWISE_CONV_2D",             I16,        1, I16},
  {"FULLY_CONNECTED",               F,          1, F},
  {"FULLY_CONNECTED",               F,          1, I4, RQ_ONE_SCALE},
  {"FULLY_CONNECTED",               F,          1, I4, RQ_SEVERAL_SCALES},
  {"FULLY_CONNECTED",               I8,         1, I8},
  {"FULLY_CONNECTED",               U8,         1, U8, RQ_ONE_SCALE},
  {"FULLY_CONNECTED",               U8,         1, U8, RQ_SEVERAL_SCALES},
  {"PRELU",                         F,          1, F},
  {"PRELU",                         U8,         1, U8, RQ_ONE_SCALE},
  {"PRELU",                         I16,        1, I16},
  {"TRANSPOSE_CONV",                F,          1, F},
  {"TRANSPOSE_CONV",                U8,         1, U8, RQ_ONE_SCALE},
  {"TRANSPOSE_CONV",                U8,         1, U8, RQ_SEVERAL_SCALES},
  {"TRANSPOSE_CONV",                I16,        1, I16},
  {"GRU",                           F,          1, F},
  {"SVDF",                          F,          1, F},
  {"SVDF",                          I8,         1, I8|U8},
  {"UNIDIRECTIONAL_SEQUENCE_LSTM",  F,          2, F},
  {"QUANTIZE",                      F|Q,        RQ_RESULT, I8},
  {"QUANTIZE",                      F|Q,        RQ_RESULT, U8},
  {"QUANTIZE",                      F|Q,        RQ_RESULT, I16},
  {"ABS",                           F},
  {"ADD",                           F|U8|I16|N},
  {"ARG_MAX",                       F|U8},
  {"AVERAGE_POOL_2D",               F|Q},
  {"BATCH_TO_SPACE_ND",             F|U8},
  {"BROADCAST_TO",                  F|B},
  {"CAST",                          F|Q|N|B},
  {"CONCATENATION",                 F|I8|U8|N},
  {"COS",                           F},
  {"CUMSUM",                        F|N},
  {"DEPTH_TO_SPACE",                F|U8},
  {"DEQUANTIZE",                    Q},
  {"DIV",                           F|U8|N},
  {"ELU",                           F},
  {"EQUAL",                         F|U8|N},
  {"EXP",                           F},
  {"EXPAND_DIMS",                   ANY},
  {"FILL",                          F|I8|I16|N},
  {"FLOOR",                         F},
  {"FLOOR_DIV",                     F},
  {"FLOOR_MOD",                     F|I8|I16|N},
  {"GATHER",                        F|I32},
  {"GELU",                          F},
  {"GREATER",                       F|U8|N},
  {"GREATER_EQUAL",                 F|U8|N},
  {"HARD_SWISH",                    F},
  {"IF",                            ANY},
  {"INSTANCE_NORM",                 F},
  {"L2_NORMALIZATION",              F|U8},
  {"L2_POOL_2D",                    F},
  {"LEAKY_RELU",                    F|U8},
  {"LESS",                          F|U8|N},
  {"LESS_EQUAL",                    F|U8|N},
  {"LOCAL_RESPONSE_NORMALIZATION",  F},
  {"LOG",                           F},
  {"LOGICAL_AND",                   B},
  {"LOGICAL_NOT",                   B},
  {"LOGICAL_OR",                    B},
  {"LOGISTIC",                      F|U8},
  {"LOG_SOFTMAX",                   F|U8},
  {"MAXIMUM",                       F|U8},
  {"MAX_POOL_2D",                   F|U8|I16},
  {"MEAN",                          F|U8|I16},
  {"MINIMUM",                       F|U8},
  {"MIRROR_PAD",                    F|U8},
  {"MUL",                           F|I16|N},
  {"NEG",                           F},
  {"NOT_EQUAL",                     F|U8|N|B},
  {"ONE_HOT",                       F|U8|I16},
  {"PACK",                          F|Q|N},
  {"PAD",                           F|I8|U8},
  {"PADV2",                         F|U8},
  {"POW",                           F|I32},
  {"REDUCE_MAX",                    F|B},
  {"REDUCE_PROD",                   F},
  {"RELU",                          F|U8|I16},
  {"RELU6",                         F|U8},
  {"RELU_0_TO_1",                   F|U8},
  {"RESHAPE",                       ANY},
  {"RESIZE_BILINEAR",               F|U8},
  {"RESIZE_NEAREST_NEIGHBOR",       F|U8},
  {"REVERSE_V2",                    F|U8},
  {"RMS_NORM",                      F},
  {"ROPE",                          F},
  {"ROUND",                         F},
  {"RSQRT",                         F},
  {"SELECT",                        F},
  {"SELECT_V2",                     F|N},
  {"SHAPE",                         ANY},
  {"SIGN",                          F|I32},
  {"SIN",                           F},
  {"SLICE",                         F|I8|U8},
  {"SOFTMAX",                       F|I8|U8},
  {"SPACE_TO_BATCH_ND",             F|U8},
  {"SPACE_TO_DEPTH",                F|U8},
  {"SPLIT",                         F|U8},
  {"SPLIT_V",                       F|U8|I16},
  {"SQRT",                          F},
  {"SQUARE",                        F},
  {"SQUARED_DIFFERENCE",            F},
  {"SQUEEZE",                       ANY},
  {"STRIDED_SLICE",                 F|U8|N|B},
  {"SUB",                           F|U8|N},
  {"SUM",                           F},
  {"TANH",                          F|U8},
  {"TILE",                          F},
  {"TRANSPOSE",                     F|U8|I64},
  {"UNPACK",                        F|U8},
  {"WHILE",                         ANY},
  {0},
};

static const rq_known_diagnostic diagnostics[] = {
  {"cast-options",                  RQ_RUN},
  {"channel-scales",                RQ_RUN},
  {"conv-scale-count",              RQ_RUN},
  {"free-input-size",               RQ_RUN},
  {"gru-sequences",                 RQ_RUN},
  {"ignored-half-pixels",           RQ_RUN},
  {"int16-mean-axes",               RQ_RUN},
  {"mean-buffer",                   RQ_RUN},
  {"needed-bias",                   RQ_RUN},
  {"no-transposed-activation",      RQ_RUN},
  {"prelu-scale-count",             RQ_RUN},
  {"wide-types",                    RQ_RUN},
  {"abridged-slice",                RQ_READ},
  {"activated-join",                RQ_READ},
  {"cast-to-float",                 RQ_READ},
  {"changed-type",                  RQ_READ},
  {"coarse-comparison",             RQ_READ},
  {"converted-channels",            RQ_READ},
  {"fine-add",                      RQ_READ},
  {"fine-sub",                      RQ_READ},
  {"gather-axis",                   RQ_READ},
  {"gather-scalar",                 RQ_READ},
  {"gru-batch",                     RQ_READ},
  {"huge-floats",                   RQ_READ},
  {"hybrid-zero-points",            RQ_READ},
  {"int16-bias",                    RQ_READ},
  {"int16-zero-point",              RQ_READ},
  {"integer-svdf",                  RQ_READ},
  {"kept-quantization",             RQ_READ},
  {"logistic-output",               RQ_READ},
  {"luci-int64-indices",            RQ_READ},
  {"luci-rank",                     RQ_READ},
  {"negative-permutation",          RQ_READ},
  {"no-groups",                     RQ_READ},
  {"norm-operands",                 RQ_READ},
  {"rescaling-join",                RQ_READ},
  {"reversed-axes",                 RQ_READ},
  {"rope-positions",                RQ_READ},
  {"rope-rank",                     RQ_READ},
  {"scalar-operands",               RQ_READ},
  {"scale-axis",                    RQ_READ},
  {"small-quotients",               RQ_READ},
  {"softmax-zero-point",            RQ_READ},
  {"split-free-size",               RQ_READ},
  {"stated-multiplier",             RQ_READ},
  {"weight-zero-points",            RQ_READ},
  {"wrapping-reduction",            RQ_READ},
  {0},
};
/* clang-format on */

void rq_define_luci(rq_target *target) {
  rq_derive_target(target, "luci", "litert");
  rq_forget_kernels(target);
  target->runtime =
      "luci-interpreter of Samsung ONE de7f4736dc4c (21 April 2026), with TensorFlow 2.19.0's kernels, on "
      "x86-64";
  target->checked = "Its recorded outputs for single operators and two ResNets; ROPE was only read";
  target->format = "circle";

  /* [luci Utils.cpp calculateActivationRangeQuantized] */
  target->activation.symmetric = true;

  const rq_rescaling product = {RQ_ROUND_TWICE, RQ_RECIPE_FLOAT32_PRODUCT};
  rq_rescaling_rules *layers = target->linear.ops;
  layers[RQ_LINEAR_CONV].per_tensor = layers[RQ_LINEAR_CONV].per_channel = product;
  layers[RQ_LINEAR_DEPTHWISE].per_tensor = layers[RQ_LINEAR_DEPTHWISE].per_channel = product;
  layers[RQ_LINEAR_TRANSPOSED] = (rq_rescaling_rules){product, product, product};
  layers[RQ_LINEAR_FULLY_CONNECTED] = (rq_rescaling_rules){product, product, product};
  target->linear.checks_transposed_size = false;
  target->linear.weight_only = I4;

  target->binary.prelu_recipe = RQ_RECIPE_FLOAT32;
  target->binary.int16_add_headroom = 12; /* [luci Add.cpp evalQuantizedS16] */
  target->binary.shifts_powers_of_two = false;
  target->unary.recipe = RQ_RECIPE_FLOAT32;
  target->unary.requantize_recipe = RQ_RECIPE_FLOAT32; /* [luci Quantize.cpp call_requantize] */
  target->unary.quantizes_in_float64 = true;

  target->reduce.sums[0] = (rq_sum_rule){U8, RQ_IF_MEAN, RQ_SUM_FLOAT};
  /* [luci Mean.cpp evalQuantizedS16] */
  target->reduce.sums[1] = (rq_sum_rule){I16, RQ_IF_MEAN | RQ_IF_SPATIAL, RQ_SUM_THEN_DIVIDED};
  target->reduce.softmax = RQ_SOFTMAX_FLOAT_TABLE;
  target->reduce.float_log_softmax = U8;

  target->image.bilinear_by_corner = true;
  target->image.nearest_in_q16 = U8;
  target->sequence.svdf_recipe = RQ_RECIPE_FLOAT32;
  target->sequence.forgets_state = true;

  rq_amend_coverage(target, coverage);
  rq_amend_diagnostics(target, diagnostics);
}
