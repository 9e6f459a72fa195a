/* The registry of the unary element-wise operators. See rq_op in ops/op.h for the columns. */
#include "ops/table.h"

#include "ops/unary/unary.h"

enum {
  FLOATS = RQ_F32 | RQ_F16,
  SIGNED_CODES = RQ_I8 | RQ_I16,
  ACTIVATIONS = FLOATS | RQ_CODES,
};

/* clang-format off */
const rq_op rq_unary_ops[] = {
  /* name          in, out  types                                   prepare                    run, variant */
  {"ABS",          1, 1, 1, FLOATS | SIGNED_CODES | RQ_INDICES,     rq_abs_prepare,            rq_elementwise_run, RQ_MATH_ABS},
  {"CAST",         1, 1, 1, RQ_ANY_DATA,                            rq_cast_prepare,           rq_elementwise_run},
  {"CEIL",         1, 1, 1, FLOATS,                                 rq_float_function_prepare, rq_elementwise_run, RQ_MATH_CEIL},
  {"COS",          1, 1, 1, FLOATS,                                 rq_float_function_prepare, rq_elementwise_run, RQ_MATH_COS},
  {"DEQUANTIZE",   1, 1, 1, RQ_F16 | RQ_CODES | RQ_I2 | RQ_I4 | RQ_INDICES, rq_dequantize_prepare,     rq_elementwise_run},
  {"ELU",          1, 1, 1, FLOATS | RQ_I8,                         rq_curve_prepare,          rq_elementwise_run, RQ_MATH_ELU},
  {"EXP",          1, 1, 1, FLOATS | SIGNED_CODES,                  rq_curve_prepare,          rq_elementwise_run, RQ_MATH_EXP},
  {"FAKE_QUANT",   1, 1, 1, RQ_F32,                                 rq_fake_quant_prepare,     rq_elementwise_run},
  {"FLOOR",        1, 1, 1, FLOATS,                                 rq_float_function_prepare, rq_elementwise_run, RQ_MATH_FLOOR},
  {"GELU",         1, 1, 1, ACTIVATIONS,                            rq_gelu_prepare,           rq_elementwise_run},
  {"HARD_SWISH",   1, 1, 1, FLOATS | RQ_I8 | RQ_U8,                 rq_hard_swish_prepare,     rq_elementwise_run, RQ_MATH_HARD_SWISH},
  {"LEAKY_RELU",   1, 1, 1, ACTIVATIONS,                            rq_leaky_relu_prepare,     rq_elementwise_run},
  {"LOG",          1, 1, 1, FLOATS | SIGNED_CODES,                  rq_curve_prepare,          rq_elementwise_run, RQ_MATH_LOG},
  {"LOGICAL_NOT",  1, 1, 1, RQ_B8,                                  rq_logical_not_prepare,    rq_elementwise_run},
  {"LOGISTIC",     1, 1, 1, ACTIVATIONS,                            rq_sigmoid_prepare,        rq_elementwise_run, RQ_MATH_LOGISTIC},
  {"NEG",          1, 1, 1, FLOATS | SIGNED_CODES | RQ_INDICES,     rq_neg_prepare,            rq_elementwise_run, RQ_MATH_NEG},
  {"QUANTIZE",     1, 1, 1, RQ_F32 | RQ_CODES | RQ_I32,             rq_quantize_prepare,       rq_elementwise_run},
  {"RELU",         1, 1, 1, ACTIVATIONS,                            rq_relu_prepare,           rq_elementwise_run},
  {"RELU6",        1, 1, 1, ACTIVATIONS,                            rq_relu_prepare,           rq_elementwise_run},
  {"RELU_0_TO_1",  1, 1, 1, ACTIVATIONS,                            rq_relu_prepare,           rq_elementwise_run},
  {"RELU_N1_TO_1", 1, 1, 1, ACTIVATIONS,                            rq_relu_prepare,           rq_elementwise_run},
  {"ROUND",        1, 1, 1, FLOATS,                                 rq_float_function_prepare, rq_elementwise_run, RQ_MATH_ROUND},
  {"RSQRT",        1, 1, 1, FLOATS | SIGNED_CODES,                  rq_rsqrt_prepare,          rq_elementwise_run, RQ_MATH_RSQRT},
  {"SIGN",         1, 1, 1, FLOATS | RQ_F64 | RQ_INDICES,           rq_sign_prepare,           rq_elementwise_run},
  {"SIN",          1, 1, 1, FLOATS,                                 rq_float_function_prepare, rq_elementwise_run, RQ_MATH_SIN},
  {"SQRT",         1, 1, 1, FLOATS | SIGNED_CODES,                  rq_sqrt_prepare,           rq_elementwise_run, RQ_MATH_SQRT},
  {"SQUARE",       1, 1, 1, FLOATS,                                 rq_float_function_prepare, rq_elementwise_run, RQ_MATH_SQUARE},
  {"TANH",         1, 1, 1, ACTIVATIONS,                            rq_sigmoid_prepare,        rq_elementwise_run, RQ_MATH_TANH},
  {0},
};
/* clang-format on */
