/* The table of the operators that the delegate takes. Versions are those of CheckOpVersion in its
 * utils.cc, and Hexagon NN's operators those of GraphBuilder::CreateOpBuilderFromTfLiteOp in
 * builders/op_builder.cc. */
#include "hexagon/lower/rules.h"

#define CODES RQ_ROLE_CODES
#define WEIGHTS RQ_ROLE_WEIGHTS
#define BIAS RQ_ROLE_CONV_BIAS
#define PARAMETER RQ_ROLE_PARAMETER

/* clang-format off */
static const rq_rule rules[] = {
    {"CONV_2D", 1, 3, rq_build_conv, RQ_NN_SUPERNODE, {CODES, WEIGHTS, BIAS},
     .check = rq_check_conv, .failure = rq_conv_failure, .hazard = rq_conv_hazard},
    {"DEPTHWISE_CONV_2D", 1, 3, rq_build_depthwise, RQ_NN_DEPTHWISE_SUPERNODE, {CODES, WEIGHTS, BIAS},
     .check = rq_check_depthwise, .failure = rq_depthwise_failure, .hazard = rq_depthwise_hazard},
    {"TRANSPOSE_CONV", 1, 3, rq_build_transpose_conv, RQ_NN_TRANSPOSE_CONV,
     {RQ_ROLE_INDICES, WEIGHTS, CODES, BIAS},
     .check = rq_check_transpose_conv, .failure = rq_transpose_conv_failure,
     .hazard = rq_transpose_conv_hazard},
    {"FULLY_CONNECTED", 1, 4, rq_build_fully_connected, RQ_NN_MATMUL, {CODES, CODES, RQ_ROLE_BIAS},
     .check = rq_check_fully_connected, .hazard = rq_fully_connected_hazard},

    {"ADD", 1, 2, rq_build_add, RQ_NN_ADD,
     .check = rq_check_activation, .failure = rq_broadcast_failure, .hazard = rq_add_hazard},
    {"SUB", 1, 2, rq_build_add, RQ_NN_SUB,
     .check = rq_check_activation, .failure = rq_broadcast_failure, .hazard = rq_sub_hazard},
    {"MUL", 1, 2, rq_build_mul, RQ_NN_MUL_8TO32, .check = rq_check_activation, .hazard = rq_mul_hazard},
    {"MAXIMUM", 1, 2, rq_build_extremum, RQ_NN_MAXIMUM},
    {"MINIMUM", 1, 2, rq_build_extremum, RQ_NN_MINIMUM},
    {"SQUARED_DIFFERENCE", 2, 2, rq_build_squared_difference, RQ_NN_MUL_8TO8,
     .check = rq_check_int8, .failure = rq_broadcast_failure, .hazard = rq_squared_difference_hazard},

    {"RELU", 2, 2, rq_build_unary, RQ_NN_RELU, .hazard = rq_relu_hazard},
    {"RELU6", 1, 2, rq_build_relu6, RQ_NN_RELU_X, .hazard = rq_relu6_hazard},
    {"NEG", 1, 1, rq_build_unary, RQ_NN_NEG, .hazard = rq_neg_hazard},
    {"LOGISTIC", 1, 2, rq_build_unary, RQ_NN_SIGMOID},
    {"TANH", 1, 2, rq_build_unary, RQ_NN_TANH},
    {"L2_NORMALIZATION", 1, 2, rq_build_unary, RQ_NN_L2_NORMALIZE, .check = rq_check_no_activation},
    {"SOFTMAX", 1, 2, rq_build_softmax, RQ_NN_SOFTMAX},
    {"HARD_SWISH", 1, 1, rq_build_unary_to_range, RQ_NN_HARD_SWISH},
    {"QUANTIZE", 1, 2, rq_build_unary_to_range, RQ_NN_REQUANTIZE_8TO8},
    {"RSQRT", 2, 2, rq_build_rsqrt, RQ_NN_SQRT, .check = rq_check_int8, .failure = rq_rsqrt_failure},

    {"MAX_POOL_2D", 1, 2, rq_build_pool, RQ_NN_MAX_POOL, .check = rq_check_max_pool},
    {"AVERAGE_POOL_2D", 1, 2, rq_build_pool, RQ_NN_AVG_POOL, .check = rq_check_no_activation},
    {"MEAN", 1, 2, rq_build_mean, RQ_NN_MEAN, {CODES, PARAMETER},
     .failure = rq_mean_failure, .hazard = rq_mean_hazard},
    {"ARG_MAX", 1, 2, rq_build_arg, RQ_NN_ARG_MAX, {CODES, RQ_ROLE_CONST_INTS}, RQ_ROLE_INDICES,
     .failure = rq_arg_failure},
    {"ARG_MIN", 1, 2, rq_build_arg, RQ_NN_ARG_MIN, {CODES, RQ_ROLE_CONST_INTS}, RQ_ROLE_INDICES,
     .failure = rq_arg_failure},

    {"CONCATENATION", 1, 2, rq_build_concat, RQ_NN_CONCAT, .hazard = rq_concat_hazard},
    {"PACK", 1, 2, rq_build_pack, RQ_NN_PACK},
    {"SPLIT", 1, 2, rq_build_split, RQ_NN_SPLIT, {PARAMETER, CODES}},

    {"RESHAPE", 1, 1, rq_build_reshape, RQ_NN_RESHAPE, {RQ_ROLE_BYTES, RQ_ROLE_UNUSED}, RQ_ROLE_BYTES},
    {"TRANSPOSE", 1, 2, rq_build_transpose, RQ_NN_TRANSPOSE, {CODES, PARAMETER}},
    {"SPACE_TO_DEPTH", 1, 2, rq_build_blocks, RQ_NN_SPACE_TO_DEPTH},
    {"DEPTH_TO_SPACE", 1, 2, rq_build_blocks, RQ_NN_DEPTH_TO_SPACE},
    {"PAD", 1, 2, rq_build_pad, RQ_NN_PAD, {CODES, PARAMETER}, .check = rq_check_pad},
    {"MIRROR_PAD", 1, 2, rq_build_mirror_pad, RQ_NN_MIRROR_PAD, {CODES, PARAMETER}},
    {"SLICE", 1, 2, rq_build_slice, RQ_NN_SLICE, {CODES, RQ_ROLE_WIDE_PARAMETER, RQ_ROLE_WIDE_PARAMETER}},
    {"STRIDED_SLICE", 1, 2, rq_build_strided_slice, RQ_NN_STRIDED_SLICE,
     {CODES, PARAMETER, PARAMETER, PARAMETER}, .check = rq_check_strided_slice, .failure = rq_strided_slice_failure},
    {"RESIZE_BILINEAR", 1, 3, rq_build_resize, RQ_NN_RESIZE_BILINEAR, {CODES, PARAMETER}},
    {"RESIZE_NEAREST_NEIGHBOR", 1, 3, rq_build_resize, RQ_NN_RESIZE_NEAREST, {CODES, PARAMETER}},
};
/* clang-format on */

const rq_rule *rq_find_rule(const rq_node *node) {
  for (size_t i = 0; i < RQ_COUNT_OF(rules); i++)
    if (strcmp(rules[i].name, node->op->name) == 0) return &rules[i];
  return NULL;
}

rq_status rq_check_activation(const rq_node *node) {
  static const char *const accepted[] = {"NONE", "RELU", "RELU6", "RELU_N1_TO_1"};
  for (size_t i = 0; i < RQ_COUNT_OF(accepted); i++)
    if (strcmp(rq_activation_name(node), accepted[i]) == 0) return RQ_OK;
  return rq_refuse("the fused activation is %s, not RELU, RELU6 or RELU_N1_TO_1", rq_activation_name(node));
}

rq_status rq_check_int8(const rq_node *node) {
  return rq_input(node, 0)->dtype == RQ_INT8 ? RQ_OK : rq_refuse("it is uint8, not int8");
}

rq_status rq_check_no_activation(const rq_node *node) {
  if (strcmp(rq_activation_name(node), "NONE") == 0) return RQ_OK;
  return rq_refuse("it has the fused activation %s, and may have none", rq_activation_name(node));
}
