/* TensorFlow Lite for Microcontrollers (TFLite Micro), with its portable reference kernels. */
#include "targets/define.h"

/* clang-format off */
/* All that it has. The tests hold it to the runtime. */
static const rq_coverage coverage[] = {
  {"BATCH_MATMUL",                  F,          1, F},
  {"BATCH_MATMUL",                  I8,         1, I8, RQ_ONE_SCALE},
  {"BATCH_MATMUL",                  I16,        1, I16, RQ_ONE_SCALE},
  {"CONV_2D",                       F,          1, F},
  {"CONV_2D",                       I8,         1, I4},
  {"CONV_2D",                       I8|I16,     1, I8},
  {"DEPTHWISE_CONV_2D",             F,          1, F},
  {"DEPTHWISE_CONV_2D",             I8,         1, I4},
  {"DEPTHWISE_CONV_2D",             I8|I16,     1, I8, RQ_ONE_SCALE},
  {"DEPTHWISE_CONV_2D",             I8|I16,     1, I8, RQ_SEVERAL_SCALES},
  {"FULLY_CONNECTED",               F,          1, F},
  {"FULLY_CONNECTED",               I8,         1, I4, RQ_ONE_SCALE},
  {"FULLY_CONNECTED",               I8|I16,     1, I8},
  {"PRELU",                         F,          1, F},
  {"PRELU",                         I8|I16,     1, I8, RQ_ONE_SCALE},
  {"TRANSPOSE_CONV",                F,          1, F},
  {"TRANSPOSE_CONV",                I8|I16,     1, I8},
  {"SVDF",                          F,          1, F},
  {"SVDF",                          I8,         1, I8|U8},
  {"UNIDIRECTIONAL_SEQUENCE_LSTM",  F,          2, F},
  {"UNIDIRECTIONAL_SEQUENCE_LSTM",  I8|I16,     2, I8|U8},
  {"QUANTIZE",                      F|Q|I32,    RQ_RESULT, I8},
  {"QUANTIZE",                      I8,         RQ_RESULT, U8},
  {"QUANTIZE",                      F|I8|I16|I32, RQ_RESULT, I16},
  {"QUANTIZE",                      I8|I16,     RQ_RESULT, I32},
  {"ABS",                           F|I8|I16},
  {"ADD",                           F|I8|I16|I32},
  {"ADD_N",                         F|I8},
  {"ARG_MAX",                       F|I8},
  {"ARG_MIN",                       F|I8},
  {"ASSIGN_VARIABLE",               ANY},
  {"AVERAGE_POOL_2D",               F|I8|I16},
  {"BATCH_TO_SPACE_ND",             F|I8},
  {"BROADCAST_ARGS",                N},
  {"BROADCAST_TO",                  ANY|C},
  {"CALL_ONCE",                     ANY},
  {"CAST",                          F|I8|I16|I32|U32|B},
  {"CEIL",                          F},
  {"CONCATENATION",                 F|I8|I16|N|B},
  {"COS",                           F},
  {"CUMSUM",                        F|I8},
  {"DEPTH_TO_SPACE",                F|I8},
  {"DEQUANTIZE",                    Q},
  {"DIV",                           F|I8|I32},
  {"DYNAMIC_UPDATE_SLICE",          F|I8|I16|I32},
  {"ELU",                           F|I8},
  {"EMBEDDING_LOOKUP",              F|I8},
  {"EQUAL",                         F|I8|N|B},
  {"EXP",                           F},
  {"EXPAND_DIMS",                   F|I8|I16},
  {"FILL",                          F|I8|I32},
  {"FLOOR",                         F},
  {"FLOOR_DIV",                     F},
  {"FLOOR_MOD",                     F},
  {"GATHER",                        F|I8},
  {"GATHER_ND",                     F|I8},
  {"GREATER",                       F|I8|N},
  {"GREATER_EQUAL",                 F|I8|N},
  {"HARD_SWISH",                    F|I8},
  {"IF",                            ANY},
  {"L2_NORMALIZATION",              F|I8},
  {"L2_POOL_2D",                    F},
  {"LEAKY_RELU",                    F|I8|I16},
  {"LESS",                          F|I8|N},
  {"LESS_EQUAL",                    F|I8|N},
  {"LOG",                           F},
  {"LOGICAL_AND",                   B},
  {"LOGICAL_NOT",                   B},
  {"LOGICAL_OR",                    B},
  {"LOGISTIC",                      F|I8|I16},
  {"LOG_SOFTMAX",                   F|I8},
  {"MAXIMUM",                       F|I8|I16|N},
  {"MAX_POOL_2D",                   F|I8|I16},
  {"MEAN",                          F|I8|I16},
  {"MINIMUM",                       F|I8|I16|N},
  {"MIRROR_PAD",                    F|I8},
  {"MUL",                           F|I8|I16|I32},
  {"NEG",                           F},
  {"NOT_EQUAL",                     F|I8|N|B},
  {"PACK",                          F|I8|I16|N},
  {"PAD",                           F|I8|I16|I32},
  {"PADV2",                         F|I8|I16|I32},
  {"READ_VARIABLE",                 ANY},
  {"REDUCE_ALL",                    B},
  {"REDUCE_MAX",                    F|I8},
  {"REDUCE_MIN",                    F|I8},
  {"RELU",                          F|I8|I16},
  {"RELU6",                         F|I8|I16},
  {"RESHAPE",                       ANY|C},
  {"RESIZE_BILINEAR",               F|I8},
  {"RESIZE_NEAREST_NEIGHBOR",       F|I8|I16},
  {"REVERSE_V2",                    F|Q|N|B},
  {"ROUND",                         F},
  {"RSQRT",                         F|I8|I16},
  {"SELECT_V2",                     F|I8|I16},
  {"SHAPE",                         ANY|C},
  {"SIN",                           F},
  {"SLICE",                         F|I8|I16|I32|B},
  {"SOFTMAX",                       F|I8|I16},
  {"SPACE_TO_BATCH_ND",             F|I8},
  {"SPACE_TO_DEPTH",                F|I8},
  {"SPLIT",                         F|I8|I16|I32},
  {"SPLIT_V",                       F|I8|I16|I32},
  {"SQRT",                          F},
  {"SQUARE",                        F},
  {"SQUARED_DIFFERENCE",            F|I8|I16|I32},
  {"SQUEEZE",                       ANY|C},
  {"STRIDED_SLICE",                 F|I8|I16|I32|B},
  {"SUB",                           F|I8|I16|I32},
  {"SUM",                           F|I8|I16},
  {"TANH",                          F|I8|I16},
  {"TFLite_Detection_PostProcess",  F},
  {"TRANSPOSE",                     F|I8|I16},
  {"UNPACK",                        F|I8|I16|I32},
  {"VAR_HANDLE",                    ANY},
  {"WHILE",                         ANY|C},
  {"ZEROS_LIKE",                    F|I8|N},
  {0},
};

static const rq_known_diagnostic diagnostics[] = {
  {"add-n-zero-point",              RQ_RUN},
  {"bias-scale",                    RQ_RUN},
  {"coarse-comparison",             RQ_RUN},
  {"depth-multiplier",              RQ_RUN},
  {"detection-classes",             RQ_RUN},
  {"embedding-zero-point",          RQ_RUN},
  {"fill-zero-point",               RQ_RUN},
  {"fine-add",                      RQ_RUN},
  {"fine-square-overflow",          RQ_RUN},
  {"fine-sub",                      RQ_RUN},
  {"first-scale",                   RQ_RUN},
  {"flat-softmax",                  RQ_RUN},
  {"huge-floats",                   RQ_RUN},
  {"huge-limit",                    RQ_RUN},
  {"huge-quotient",                 RQ_RUN},
  {"int16-transposed-weights",      RQ_RUN},
  {"matmul-channel-scales",         RQ_RUN},
  {"micro-inexact-output",          RQ_RUN},
  {"micro-shifted-int16",           RQ_RUN},
  {"narrow-bias",                   RQ_RUN},
  {"narrow-output",                 RQ_RUN},
  {"no-activation",                 RQ_RUN},
  {"padding-value",                 RQ_RUN},
  {"pooled-codes",                  RQ_RUN},
  {"relu6-keeps-codes",             RQ_RUN},
  {"resize-overshoot",              RQ_RUN},
  {"small-quotients",               RQ_RUN},
  {"steep-sigmoid",                 RQ_RUN},
  {"steep-softmax",                 RQ_RUN},
  {"tiny-rsqrt",                    RQ_RUN},
  {"wide-softmax",                  RQ_RUN},
  {"wrapping-reduction",            RQ_RUN},
  {"cumsum-zero-point",             RQ_READ},
  {0},
};
/* clang-format on */

void rq_define_tflm(rq_target *target) {
  rq_derive_target(target, "tflm", "litert");
  rq_forget_kernels(target);
  target->runtime = "tflite-micro 0.dev20261023182759, without vendor kernels such as CMSIS-NN, on x86-64";
  target->checked = "That runtime: every operator and type, and the MLPerf Tiny models";

  const rq_rescaling usual = {RQ_ROUND_TWICE, RQ_RECIPE_FLOAT64};
  rq_rescaling_rules *layers = target->linear.ops;
  layers[RQ_LINEAR_TRANSPOSED].wide_without_bias = true;
  layers[RQ_LINEAR_FULLY_CONNECTED].per_tensor = layers[RQ_LINEAR_FULLY_CONNECTED].per_channel = usual;
  layers[RQ_LINEAR_FULLY_CONNECTED].wide_in_float64 = false;
  target->linear.checks_transposed_size = false;
  target->linear.skips_weight_checks = true;

  target->binary.shifts_powers_of_two = false;
  target->unary.int8_logistic = target->unary.int8_tanh = RQ_CURVE_FIXED_POINT;
  target->unary.iterates_int16_rsqrt = true;
  target->unary.relu6_keeps_codes = true;
  target->reduce.softmax16_float_tables = true;
  target->image.scores_in_vectors = false;
  target->sequence.lstm_from_operators = true;

  rq_amend_coverage(target, coverage);
  rq_amend_diagnostics(target, diagnostics);
}
