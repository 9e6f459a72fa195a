/* ABS, NEG, SIGN and LOGICAL_NOT. Plain integers wrap, so the least one is its own negative.
 *
 * [LiteRT elementwise.cc AbsEvalQuantized] */
#include <stdlib.h>

#include "base/reals.h"
#include "ops/unary/unary.h"

static int64_t negative_of(int64_t x) { return (int64_t)(0 - (uint64_t)x); }

/* The `params` of these spans are the dtype. */

static void abs_span(const void *params, size_t count, const void *const *in, void *out) {
  const rq_dtype dtype = *(const rq_dtype *)params;
  for (size_t i = 0; i < count; i++) {
    const int64_t x = rq_load_int(dtype, in[0], i);
    rq_store_int(dtype, out, i, x < 0 ? negative_of(x) : x);
  }
}

static void neg_span(const void *params, size_t count, const void *const *in, void *out) {
  const rq_dtype dtype = *(const rq_dtype *)params;
  for (size_t i = 0; i < count; i++) rq_store_int(dtype, out, i, negative_of(rq_load_int(dtype, in[0], i)));
}

static void sign_span(const void *params, size_t count, const void *const *in, void *out) {
  const rq_dtype dtype = *(const rq_dtype *)params;
  for (size_t i = 0; i < count; i++) {
    if (rq_dtype_in(dtype, RQ_REALS)) {
      const double x = rq_load_real(dtype, in[0], i);
      rq_store_real(dtype, out, i, isnan(x) ? x : (x > 0) - (x < 0));
    } else {
      rq_store_int(dtype, out, i, rq_clamp(rq_load_int(dtype, in[0], i), -1, 1));
    }
  }
}

static void not_span(const void *params, size_t count, const void *const *in, void *out) {
  const rq_dtype dtype = *(const rq_dtype *)params;
  for (size_t i = 0; i < count; i++) rq_store_int(dtype, out, i, !rq_load_int(dtype, in[0], i));
}

static rq_status plan_typed(rq_node *node, rq_span_fn *apply) {
  return rq_plan_unary(node, apply, &rq_input(node, 0)->dtype, sizeof(rq_dtype));
}

typedef struct {
  rq_unary_codes codes;
  rq_multiplier multiplier;
  rq_rounding rounding;
} rescaled_abs;

static int32_t abs_code(const void *params, int32_t code) {
  const rescaled_abs *r = params;
  return rq_output_code(&r->codes,
                        rq_rescale(abs(code - r->codes.input_zero_point), r->multiplier, r->rounding));
}

rq_status rq_abs_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  if (rq_dtype_in(input->dtype, RQ_REALS)) return rq_float_function_prepare(node);
  if (!rq_takes_codes(node) || input->scale == 0) return plan_typed(node, abs_span);
  rescaled_abs r = {.rounding = node->target->rounding};
  RQ_TRY(rq_start_unary_codes(node, &r.codes));
  r.multiplier = rq_slope_multiplier(node, &r.codes, 1);
  if (input->dtype == RQ_INT16 && !input->zero_point)
    return rq_plan_two_slopes(node, r.multiplier, r.multiplier, -1, r.rounding);
  return rq_plan_code_map(node, input, abs_code, &r, sizeof r);
}

/* As in LiteRT, codes are negated as they stand, whatever their quantization. */
rq_status rq_neg_prepare(rq_node *node) {
  if (rq_dtype_in(rq_input(node, 0)->dtype, RQ_REALS)) return rq_float_function_prepare(node);
  return plan_typed(node, neg_span);
}

rq_status rq_sign_prepare(rq_node *node) { return plan_typed(node, sign_span); }
rq_status rq_logical_not_prepare(rq_node *node) { return plan_typed(node, not_span); }
