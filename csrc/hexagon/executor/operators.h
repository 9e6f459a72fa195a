/* The executor's operators, by the file that holds them. Some serve several ids. */
#ifndef RQ_HEXAGON_EXECUTOR_OPERATORS_H
#define RQ_HEXAGON_EXECUTOR_OPERATORS_H

#include "hexagon/executor/node.h"

/* The inputs of the operators that fuse.c merges. A product is a MatMul or a Mul to int32. */
enum {
  PRODUCT_A,
  PRODUCT_B,
  PRODUCT_A_RANGE,
  PRODUCT_B_RANGE = PRODUCT_A_RANGE + 2,
  PRODUCT_INPUTS = PRODUCT_B_RANGE + 2
};
enum {
  BIAS_ADD_SUMS,
  BIAS_ADD_BIAS,
  BIAS_ADD_SUMS_RANGE,
  BIAS_ADD_BIAS_RANGE = BIAS_ADD_SUMS_RANGE + 2,
  BIAS_ADD_INPUTS = BIAS_ADD_BIAS_RANGE + 2
};
enum {
  REQUANTIZE_SUMS,
  REQUANTIZE_SUMS_RANGE,
  REQUANTIZE_OUT_RANGE = REQUANTIZE_SUMS_RANGE + 2,
  REQUANTIZE_INPUTS = REQUANTIZE_OUT_RANGE + 2
};

/* A merged node has the inputs of its product, and then these. */
enum {
  FUSED_OUT_RANGE = PRODUCT_INPUTS,
  FUSED_BIAS = FUSED_OUT_RANGE + 2,
  FUSED_BIAS_RANGE,
  FUSED_INPUTS = FUSED_BIAS_RANGE + 2
};

/* execute.c */
extern const rq_nn_operator rq_nn_graph_input, rq_nn_graph_output, rq_nn_batching;

/* conv.c */
extern const rq_nn_operator rq_nn_supernode, rq_nn_transpose_conv, rq_nn_matmul, rq_nn_fully_connected;

/* wide.c */
extern const rq_nn_operator rq_nn_bias_add, rq_nn_requantize_32;

/* arithmetic.c */
extern const rq_nn_operator rq_nn_add, rq_nn_mul;

/* binary.c */
extern const rq_nn_operator rq_nn_mul_32, rq_nn_div, rq_nn_extremum;

/* unary.c */
extern const rq_nn_operator rq_nn_cast, rq_nn_requantize, rq_nn_relu, rq_nn_relu_x, rq_nn_neg, rq_nn_sqrt,
    rq_nn_sigmoid, rq_nn_hard_swish;

/* pool.c */
extern const rq_nn_operator rq_nn_max_pool, rq_nn_avg_pool;

/* reduce.c */
extern const rq_nn_operator rq_nn_mean, rq_nn_arg_extremum, rq_nn_softmax, rq_nn_l2_normalize;

/* join.c */
extern const rq_nn_operator rq_nn_concat, rq_nn_pack, rq_nn_split;

/* move.c */
extern const rq_nn_operator rq_nn_reshape, rq_nn_transpose, rq_nn_slice, rq_nn_strided_slice, rq_nn_pad,
    rq_nn_mirror_pad, rq_nn_space_and_batch, rq_nn_space_and_depth;

/* resize.c */
extern const rq_nn_operator rq_nn_resize_nearest, rq_nn_resize_bilinear;

#endif
