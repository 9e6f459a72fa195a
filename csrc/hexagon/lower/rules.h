/* What TFLite's Hexagon delegate does with each operator: when it takes a node, what it builds, and where
 * that is wrong.
 *
 * Every node given to these functions has been prepared for the CPU, so its shapes, axes and options are
 * valid, and its inputs have the types of their roles. A rule's functions are called in the order `check`,
 * `failure`, `hazard`, `build`, each only if those before it passed. `failure` may read the constants, and
 * the last two may rely on all that the roles say. */
#ifndef RQ_HEXAGON_LOWER_RULES_H
#define RQ_HEXAGON_LOWER_RULES_H

#include <string.h>

#include "hexagon/lower/emit.h"
#include "ops/options.h"

/* The verdicts of an rq_judge_fn. The delegate leaves the node to the CPU; or it takes the node and breaks in
 * a way that we do not reproduce, most often because Hexagon NN fails to execute the graph. */
#define rq_refuse(...) rq_fail(RQ_UNSUPPORTED, __VA_ARGS__)
#define rq_would_break(...) rq_fail(RQ_DEVICE_FAILED, __VA_ARGS__)
#define rq_would_fail(...) rq_would_break("execution would fail: " __VA_ARGS__)

/* What an operator needs of one of its tensors. The delegate checks the types of inputs, and a constant only
 * where this says "checked". */
typedef enum {
  RQ_ROLE_CODES,          /* 8 bits, with one scale */
  RQ_ROLE_BYTES,          /* 8 bits */
  RQ_ROLE_WEIGHTS,        /* constant, 8 bits, perhaps with a scale for each channel */
  RQ_ROLE_CONV_BIAS,      /* constant, int32, quantized */
  RQ_ROLE_CONST_INTS,     /* constant, int32 */
  RQ_ROLE_BIAS,           /* checked constant, int32, quantized */
  RQ_ROLE_PARAMETER,      /* checked constant, int32 */
  RQ_ROLE_WIDE_PARAMETER, /* checked constant, int32 or int64 */
  RQ_ROLE_INDICES,        /* int32 */
  RQ_ROLE_UNUSED,
} rq_role;

typedef rq_status rq_check_fn(const rq_node *node);
typedef void rq_build_fn(rq_emitter *e, const rq_node *node, rq_nn_op op);

/* How the result differs from TFLite's by more than rounding; NULL if no input can make it so. */
typedef const char *rq_hazard_fn(const rq_node *node);

typedef struct {
  const char *name;
  int32_t first_version, last_version;
  rq_build_fn *build;
  rq_nn_op op;
  rq_role inputs[4], outputs; /* further inputs are codes */
  /* These three may be NULL. */
  rq_check_fn *check;   /* the delegate's own conditions: RQ_OK or rq_refuse */
  rq_check_fn *failure; /* RQ_OK or rq_would_break */
  rq_hazard_fn *hazard;
} rq_rule;

/* NULL if the delegate never takes the operator. */
const rq_rule *rq_find_rule(const rq_node *node);

/* conv.c */
rq_check_fn rq_check_conv, rq_check_depthwise, rq_check_transpose_conv, rq_conv_failure, rq_depthwise_failure,
    rq_transpose_conv_failure;
rq_build_fn rq_build_conv, rq_build_depthwise, rq_build_transpose_conv;
rq_hazard_fn rq_conv_hazard, rq_depthwise_hazard, rq_transpose_conv_hazard;

/* fully_connected.c */
rq_check_fn rq_check_fully_connected;
rq_build_fn rq_build_fully_connected;

/* binary.c */
rq_check_fn rq_broadcast_failure;
rq_build_fn rq_build_add, rq_build_mul, rq_build_extremum, rq_build_squared_difference;

/* unary.c */
rq_check_fn rq_rsqrt_failure;
rq_build_fn rq_build_unary, rq_build_unary_to_range, rq_build_relu6, rq_build_softmax, rq_build_rsqrt;

/* reduce.c */
rq_check_fn rq_check_max_pool, rq_mean_failure, rq_arg_failure;
rq_build_fn rq_build_pool, rq_build_mean, rq_build_arg;

/* join.c */
rq_build_fn rq_build_concat, rq_build_pack, rq_build_split;
rq_hazard_fn rq_concat_hazard;

/* move.c */
rq_check_fn rq_check_pad, rq_check_strided_slice, rq_strided_slice_failure;
rq_build_fn rq_build_reshape, rq_build_transpose, rq_build_blocks, rq_build_pad, rq_build_mirror_pad,
    rq_build_slice, rq_build_strided_slice, rq_build_resize;

/* hazards.c */
rq_hazard_fn rq_add_hazard, rq_sub_hazard, rq_mul_hazard, rq_squared_difference_hazard,
    rq_fully_connected_hazard, rq_dropped_activation_hazard, rq_relu_hazard, rq_relu6_hazard, rq_neg_hazard,
    rq_mean_hazard;

/* For a result that is first rounded to 8 bits over a range `span` wide, and only then requantized. */
const char *rq_coarse_range_hazard(const rq_node *node, double span);

/* For a convolution of `input` whose weights have the output channel first, or else last. */
const char *rq_channel_scale_hazard(const rq_node *node, const rq_tensor *input, const rq_tensor *weights,
                                    const rq_tensor *bias, bool channel_first);

/* rules.c */
rq_check_fn rq_check_activation, rq_check_no_activation, rq_check_int8;

static inline const char *rq_activation_name(const rq_node *node) {
  return rq_option_text(node, "fused_activation_function", "NONE");
}

static inline rq_nn_padding rq_window_padding(const rq_node *node) {
  return strcmp(rq_option_text(node, "padding", "SAME"), "SAME") == 0 ? RQ_NN_PADDING_SAME
                                                                      : RQ_NN_PADDING_VALID;
}

static inline rq_wire rq_emit_stride(rq_emitter *e, const rq_node *node) {
  return rq_emit_window(e, rq_option_int(node, "stride_h", 1), rq_option_int(node, "stride_w", 1));
}

/* An axis of `tensor`, perhaps negative, among the four that Hexagon NN sees. */
static inline int32_t rq_axis_of_four(const rq_tensor *tensor, int32_t axis) {
  return axis + RQ_NN_RANK - (axis < 0 ? 0 : tensor->shape.rank);
}

#endif
