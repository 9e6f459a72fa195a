/* The registry of the convolution and matrix-product operators. See rq_op in ops/op.h for the columns. */
#include "ops/table.h"

#include "ops/linear/linear.h"

enum { ACTIVATIONS = RQ_F32 | RQ_CODES };

/* clang-format off */
const rq_op rq_linear_ops[] = {
  /* name                       inputs outputs types */
  {"BATCH_MATMUL",               2, 2, 1, ACTIVATIONS, rq_batch_matmul_prepare,        rq_batch_matmul_run},
  {"CONV_2D",                    2, 3, 1, ACTIVATIONS, rq_conv_prepare,                rq_linear_run, RQ_LINEAR_CONV},
  {"CONV_3D",                    2, 3, 1, RQ_F32,      rq_conv_3d_prepare,             rq_conv_3d_run},
  {"CONV_3D_TRANSPOSE",          3, 4, 1, RQ_F32,      rq_conv_3d_transpose_prepare,   rq_conv_3d_run, .typed_input = 2},
  {"Convolution2DTransposeBias", 2, 3, 1, RQ_F32,      rq_transpose_conv_bias_prepare, rq_linear_run, .flags = RQ_OP_CUSTOM},
  {"DEPTHWISE_CONV_2D",          2, 3, 1, ACTIVATIONS, rq_conv_prepare,                rq_linear_run, RQ_LINEAR_DEPTHWISE},
  {"FULLY_CONNECTED",            2, 3, 1, ACTIVATIONS, rq_fully_connected_prepare,     rq_linear_run},
  {"TRANSPOSE_CONV",             3, 4, 1, ACTIVATIONS, rq_transpose_conv_prepare,      rq_linear_run, .typed_input = 2},
  {0},
};
/* clang-format on */
