/* Element-wise operators of one input. A row's `variant` is its rq_math_kind, where it has one. */
#ifndef RQ_OPS_UNARY_UNARY_H
#define RQ_OPS_UNARY_UNARY_H

#include "kernels/binary.h"
#include "kernels/float_math.h"
#include "ops/elementwise.h"
#include "quant/activation.h"

rq_status rq_float_function_prepare(rq_node *node);
rq_status rq_curve_prepare(rq_node *node);
rq_status rq_gelu_prepare(rq_node *node);
rq_status rq_sigmoid_prepare(rq_node *node);
rq_status rq_sqrt_prepare(rq_node *node);
rq_status rq_rsqrt_prepare(rq_node *node);
rq_status rq_hard_swish_prepare(rq_node *node);
rq_status rq_relu_prepare(rq_node *node);
rq_status rq_leaky_relu_prepare(rq_node *node);
rq_status rq_abs_prepare(rq_node *node);
rq_status rq_neg_prepare(rq_node *node);
rq_status rq_sign_prepare(rq_node *node);
rq_status rq_logical_not_prepare(rq_node *node);
rq_status rq_cast_prepare(rq_node *node);
rq_status rq_quantize_prepare(rq_node *node);
rq_status rq_dequantize_prepare(rq_node *node);
rq_status rq_fake_quant_prepare(rq_node *node);

/* What a function of one code needs to know of its two tensors. */
typedef struct {
  rq_dtype dtype; /* the output's */
  float input_scale, output_scale;
  int32_t input_zero_point, output_zero_point;
} rq_unary_codes;

/* The output's code that is `steps` above its zero point, or the nearest that the type has. */
static inline int32_t rq_output_code(const rq_unary_codes *codes, int64_t steps) {
  return rq_clamp(steps + codes->output_zero_point, rq_dtype_min(codes->dtype), rq_dtype_max(codes->dtype));
}

static inline float rq_real_input(const rq_unary_codes *codes, int32_t code) {
  return codes->input_scale * (float)(code - codes->input_zero_point);
}

static inline const rq_unary_rules *rq_unary_rules_for(const rq_node *node) { return &node->target->unary; }

/* From the input's codes, times `slope`, to the output's. */
static inline rq_multiplier rq_slope_multiplier(const rq_node *node, const rq_unary_codes *codes,
                                                float slope) {
  return rq_make_multiplier(
      rq_scale_ratio(codes->input_scale, slope, codes->output_scale, rq_unary_rules_for(node)->recipe));
}

static inline bool rq_takes_codes(const rq_node *node) {
  return rq_dtype_in(rq_input(node, 0)->dtype, RQ_CODES);
}

/* Each of these is a whole prepare, for an output of the input's shape and type. */
rq_status rq_plan_unary(rq_node *node, rq_span_fn *apply, const void *params, size_t size);
rq_status rq_plan_float_function(rq_node *node, const rq_math *math);
rq_status rq_plan_curve(rq_node *node, rq_math_kind kind, rq_curve_method method);

/* Starts the plan, and checks that both tensors are quantized and of one type. rq_plan_code_map follows. */
rq_status rq_start_unary_codes(rq_node *node, rq_unary_codes *codes);

/* The arithmetic that only rescales the input's codes, adds `zero_point` and clamps. */
rq_binary rq_describe_rescaling(const rq_node *node, rq_multiplier multiplier, rq_rounding rounding,
                                int32_t zero_point, rq_code_range range);

/* Completes a started plan with it. */
rq_status rq_plan_rescaling(rq_node *node, rq_multiplier multiplier, rq_rounding rounding, int32_t zero_point,
                            rq_code_range range);

/* Completes a started plan of int16 codes x: they are rescaled by `above` from 0 up, and below 0, sign * x is
 * rescaled by `below`. That is PRELU with a slope of 1 or -1. Neither multiplier is negative. */
rq_status rq_plan_two_slopes(rq_node *node, rq_multiplier above, rq_multiplier below, int sign,
                             rq_rounding rounding);

/* Samples a function of int16 codes as LiteRT does, and completes a started plan with it. */
typedef float rq_real_fn(const void *context, float x);
rq_status rq_plan_interpolation(rq_node *node, const rq_unary_codes *codes, rq_real_fn *function,
                                const void *context);

/* XNNPACK's form of a factor, in 256ths and for RQ_ROUND_ONCE; false if it does not take this one. */
bool rq_coarse_multiplier(float factor, rq_multiplier *multiplier);

/* Whether a QUANTIZE is from float32, and not left to XNNPACK, which saturates. */
bool rq_can_overflow_floats(const rq_node *node);

/* Whether the input of a QUANTIZE from float32 now holds NaN, or a value 2^31 steps or more from zero. */
bool rq_has_huge_floats(const rq_node *node);

#endif
