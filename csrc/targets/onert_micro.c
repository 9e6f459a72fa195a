/* onert-micro, the microcontroller runtime of Samsung's ONE. */
#include "targets/define.h"

/* clang-format off */
/* All that it has, as read from its source and its test vectors. */
static const rq_coverage coverage[] = {
  {"BATCH_MATMUL",                  F,          1, F},
  {"CONV_2D",                       F,          1, F},
  {"CONV_2D",                       I8,         1, I8},
  {"CONV_2D",                       U8,         1, U8, RQ_ONE_SCALE},
  {"DEPTHWISE_CONV_2D",             F,          1, F},
  {"DEPTHWISE_CONV_2D",             I8,         1, I8, RQ_ONE_SCALE},
  {"DEPTHWISE_CONV_2D",             I8,         1, I8, RQ_SEVERAL_SCALES},
  {"FULLY_CONNECTED",               F,          1, F},
  {"FULLY_CONNECTED",               F|I8|I16,   1, I8},
  {"FULLY_CONNECTED",               U8,         1, U8, RQ_ONE_SCALE},
  {"TRANSPOSE_CONV",                F,          1, F},
  {"GRU",                           F,          1, F},
  {"SVDF",                          F,          1, F},
  {"SVDF",                          I8,         1, I8|U8},
  {"UNIDIRECTIONAL_SEQUENCE_LSTM",  F,          2, F},
  {"UNIDIRECTIONAL_SEQUENCE_LSTM",  I8,         2, I8|U8},
  {"QUANTIZE",                      F,          RQ_RESULT, I8},
  {"QUANTIZE",                      F,          RQ_RESULT, U8},
  {"ABS",                           F},
  {"ADD",                           F|I8|N},
  {"ADD_N",                         F},
  {"ARG_MAX",                       F},
  {"ARG_MIN",                       F},
  {"AVERAGE_POOL_2D",               F|I8},
  {"BATCH_TO_SPACE_ND",             F},
  {"BROADCAST_TO",                  ANY},
  {"CAST",                          F|I32|B},
  {"CEIL",                          F},
  {"CONCATENATION",                 F|I8|N},
  {"COS",                           F},
  {"CUMSUM",                        F|N},
  {"DEQUANTIZE",                    I8|U8},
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
  {"REDUCE_PROD",                   F|N},
  {"RELU",                          F|I8},
  {"RELU6",                         F|I8},
  {"RESHAPE",                       ANY},
  {"RESIZE_BILINEAR",               F|U8},
  {"ROUND",                         F},
  {"RSQRT",                         F|I8},
  {"SELECT_V2",                     F},
  {"SHAPE",                         ANY},
  {"SIN",                           F},
  {"SLICE",                         F|I16|N},
  {"SOFTMAX",                       F|I8},
  {"SPACE_TO_BATCH_ND",             F},
  {"SPACE_TO_DEPTH",                F},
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
  {"UNPACK",                        F},
  {"WHILE",                         ANY},
  {0},
};

static const rq_known_diagnostic diagnostics[] = {
  {"channel-scales",                RQ_READ},
  {"coarse-comparison",             RQ_READ},
  {"fine-add",                      RQ_READ},
  {"fine-sub",                      RQ_READ},
  {"hybrid-zero-points",            RQ_READ},
  {"int16-dense-weights",           RQ_READ},
  {"raw-rectifier",                 RQ_READ},
  {"unscaled-mean",                 RQ_READ},
  {"width-dilation",                RQ_READ},
  {0},
};
/* clang-format on */

void rq_define_onert_micro(rq_target *target) {
  rq_derive_target(target, "onert-micro", "litert");
  rq_forget_kernels(target);
  target->runtime = "Samsung ONE's onert-micro";
  target->checked = "40 of its own test vectors, and NumPy models of its source; never run";

  const rq_rescaling product = {RQ_ROUND_TWICE, RQ_RECIPE_FLOAT32_PRODUCT};
  rq_rescaling_rules *layers = target->linear.ops;
  layers[RQ_LINEAR_CONV].per_tensor = layers[RQ_LINEAR_CONV].per_channel = product;
  layers[RQ_LINEAR_DEPTHWISE].per_tensor = layers[RQ_LINEAR_DEPTHWISE].per_channel = product;
  layers[RQ_LINEAR_FULLY_CONNECTED].per_tensor = layers[RQ_LINEAR_FULLY_CONNECTED].per_channel = product;
  layers[RQ_LINEAR_FULLY_CONNECTED].wide_in_float64 = false;
  target->linear.checks_transposed_size = false;
  target->linear.weight_only = I8;
  target->linear.skips_weight_checks = true;

  target->binary.shifts_powers_of_two = false;
  target->binary.squares_in_float = true;
  target->unary.int8_tanh = RQ_CURVE_TRUNCATED;
  target->unary.truncates_int8_rsqrt = true;
  target->reduce.sums[0] = (rq_sum_rule){I8, 0, RQ_SUM_DEQUANTIZED};
  target->reduce.softmax = RQ_SOFTMAX_DEQUANTIZED;

  target->sequence.lstm_from_operators = true;
  target->sequence.composed_lstm.gate_recipe = RQ_RECIPE_FLOAT32_PRODUCT;
  target->sequence.svdf_recipe = RQ_RECIPE_FLOAT32;
  target->sequence.forgets_state = true;

  rq_amend_coverage(target, coverage);
  rq_amend_diagnostics(target, diagnostics);
}
