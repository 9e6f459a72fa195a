/* TensorFlow Lite's reference kernels, before they became LiteRT. More multipliers are formed in float32. */
#include "targets/define.h"

/* clang-format off */
/* Where it differs from the base. The tests hold it to the runtime. */
static const rq_coverage coverage[] = {
  {"BATCH_MATMUL",                  F|I8,       1, I8, RQ_ONE_SCALE},
  {"FULLY_CONNECTED",               0,          1, I2},
  {"FULLY_CONNECTED",               0,          1, I16},
  {"PRELU",                         I8,         1, I8, RQ_ONE_SCALE},
  {"QUANTIZE",                      F|I16|I32,  RQ_RESULT, I16},
  {"ADD",                           F|Q|N},
  {"ATAN2",                         F|D},
  {"BATCH_TO_SPACE_ND",             F|Q|N},
  {"CEIL",                          0},
  {"CONCATENATION",                 F|Q|N|U32|B},
  {"COS",                           F},
  {"CUMSUM",                        0},
  {"DEQUANTIZE",                    H|I4|Q},
  {"DIV",                           F|U8|I32},
  {"DYNAMIC_UPDATE_SLICE",          F|H|I8|N|B},
  {"ELU",                           0},
  {"EMBEDDING_LOOKUP",              F|I4|I8|U8},
  {"EQUAL",                         F|Q|N|B},
  {"FILL",                          F|H|I8|I16|N|B},
  {"FLOOR",                         F},
  {"GATHER",                        F|Q|N|B},
  {"GATHER_ND",                     F|Q|N|B},
  {"GELU",                          F|I8|U8},
  {"GREATER",                       F|I8|U8|N},
  {"GREATER_EQUAL",                 F|Q|N},
  {"LESS",                          F|Q|N},
  {"LESS_EQUAL",                    F|I8|U8|N},
  {"LOGISTIC",                      F|Q},
  {"MAXIMUM",                       F|Q|N},
  {"MINIMUM",                       F|Q|N},
  {"MIRROR_PAD",                    F|Q|N},
  {"MUL",                           F|Q|N|U32},
  {"NEG",                           F|N},
  {"NOT_EQUAL",                     F|I8|U8|N|B},
  {"PAD",                           F|Q|N},
  {"PADV2",                         F|Q|N},
  {"RESIZE_NEAREST_NEIGHBOR",       F|Q},
  {"REVERSE_V2",                    F|Q|N|B},
  {"RFFT2D",                        0},
  {"ROUND",                         0},
  {"SEGMENT_SUM",                   0},
  {"SELECT",                        F|Q|N|U32|B},
  {"SELECT_V2",                     F|Q|N|U32|B},
  {"SIN",                           F},
  {"SLICE",                         F|Q|N|U32|B},
  {"SOFTMAX",                       F|Q},
  {"SPACE_TO_BATCH_ND",             F|Q|N},
  {"SQRT",                          F},
  {"STRIDED_SLICE",                 F|Q|N|U32|B},
  {"SUM",                           F|U8|N},
  {"TANH",                          F|Q},
  {"TILE",                          F|I8|U8|N|B},
  {"TRANSPOSE",                     F|Q|N|B},
  {"UNPACK",                        F|Q|I32|B},
  {0},
};

static const rq_known_diagnostic diagnostics[] = {
  {"bidirectional-rnn",             RQ_ABSENT},
  {"huge-dense-result",             RQ_ABSENT},
  {"lstm-variants",                 RQ_ABSENT},
  {"adjoint-broadcast",             RQ_RUN},
  {"blockwise-weights",             RQ_RUN},
  {"depth-multiplier",              RQ_RUN},
  {"hybrid-uint8-transposed",       RQ_RUN},
  {"int4-transposed",               RQ_RUN},
  {"signed-sum",                    RQ_RUN},
  {"undeclared-bias",               RQ_RUN},
  {0},
};
/* clang-format on */

void rq_define_tflite(rq_target *target) {
  rq_derive_target(target, "tflite", "litert");
  target->runtime = "TensorFlow 2.19.1, reference kernels, on x86-64";
  target->checked = "That runtime: every operator and type, and the MLPerf Tiny models";

  const rq_rescaling usual = {RQ_ROUND_TWICE, RQ_RECIPE_FLOAT64};
  const rq_rescaling product = {RQ_ROUND_TWICE, RQ_RECIPE_FLOAT32_PRODUCT};
  rq_rescaling_rules *layers = target->linear.ops;
  layers[RQ_LINEAR_CONV].uint8 = product;
  layers[RQ_LINEAR_DEPTHWISE].uint8 = product;
  layers[RQ_LINEAR_TRANSPOSED].uint8 = product;
  layers[RQ_LINEAR_FULLY_CONNECTED] = (rq_rescaling_rules){product, product, usual};
  layers[RQ_LINEAR_MATMUL].per_tensor = product;
  target->linear.checks_transposed_size = false;

  target->binary.mul_recipe = target->binary.div_recipe = target->binary.prelu_recipe = RQ_RECIPE_FLOAT32;
  target->binary.equates_int16_codes = true;
  target->unary.recipe = RQ_RECIPE_FLOAT32;
  target->reduce.softmax16_recipe = RQ_RECIPE_FLOAT32;
  target->sequence.svdf_recipe = RQ_RECIPE_FLOAT32;

  rq_amend_coverage(target, coverage);
  rq_amend_diagnostics(target, diagnostics);
}
