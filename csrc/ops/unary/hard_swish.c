/* HARD_SWISH: x times a gate that rises from 0 at -3 to 1 at 3. Codes are worked in 16-bit fixed point.
 *
 * [LiteRT activations.cc HardSwishPrepare]
 * [LiteRT internal/reference/hard_swish.h HardSwish] */
#include "ops/unary/unary.h"
#include "quant/fixed_point.h"

enum { HEADROOM = 7, FLOAT_LANES = 4, BYTE_LANES = 8 };

typedef struct {
  rq_unary_codes codes;
  rq_multiplier to_output, to_gate;
  bool in_vector;
} hard_swish;

static int32_t saturate16(int64_t x) { return rq_clamp(x, INT16_MIN, INT16_MAX); }

/* By the mantissa alone, rounded to 16 bits. */
static int32_t times_mantissa(int32_t x, rq_multiplier m) {
  m.exponent = 0;
  return rq_rescale(x, m, RQ_ROUND_WIDE);
}

/* From 16 bits on, the scalar kernel's mask of the bits that are dropped is -1, so it rounds away from zero.
 * [gemmlowp fixedpoint.h RoundingDivideByPOT] */
static int32_t shift_right16(const hard_swish *h, int32_t x, int shift) {
  return shift < 16 || h->in_vector ? rq_rounding_shift(x, shift) : x < 0 ? -1 : 1;
}

/* From 0 to 32767. The last doubling follows the multiply, so that only results out of range saturate. */
static int32_t gate_of(const hard_swish *h, int32_t x) {
  const rq_multiplier to_gate = h->to_gate;
  const int exponent = (int)rq_min(to_gate.exponent, 16);
  const int32_t centred =
      exponent > 0 ? saturate16(2 * times_mantissa(saturate16(rq_saturating_shift(x, exponent - 1)), to_gate))
                   : shift_right16(h, times_mantissa(x, to_gate), -exponent);
  return (centred + 32768) >> 1;
}

static int32_t hard_swish_code(const void *params, int32_t code) {
  const hard_swish *h = params;
  const int32_t x = (code - h->codes.input_zero_point) * (1 << HEADROOM);
  const int32_t gated = gate_of(h, x) * times_mantissa(x, h->to_output) / 32768;
  return rq_output_code(&h->codes, shift_right16(h, gated, -h->to_output.exponent));
}

static void byte_tail(const void *params, size_t count, const void *const *in, void *out) {
  const rq_dtype dtype = ((const hard_swish *)params)->codes.dtype;
  for (size_t i = 0; i < count; i++)
    rq_store_int(dtype, out, i, hard_swish_code(params, (int32_t)rq_load_int(dtype, in[0], i)));
}

static void float_tail(const void *params, size_t count, const void *const *in, void *out) {
  (void)params;
  const float *x = in[0];
  for (size_t i = 0; i < count; i++) ((float *)out)[i] = x[i] * rq_clamp_float(x[i] + 3, 0, 6) * (1.0F / 6);
}

static rq_status plan_floats(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  const rq_swish_method method = rq_unary_rules_for(node)->float_hard_swish;
  if (input->dtype != RQ_FLOAT32 || method == RQ_SWISH_DIVIDED) return rq_float_function_prepare(node);
  const rq_math math = {method == RQ_SWISH_FUSED ? RQ_MATH_HARD_SWISH_FUSED : RQ_MATH_HARD_SWISH_SIXTHS};
  RQ_TRY(rq_plan_float_function(node, &math));
  if (method == RQ_SWISH_FUSED) return RQ_OK;
  return rq_set_tail_function(node, input->count, FLOAT_LANES, float_tail, &math, sizeof math);
}

rq_status rq_hard_swish_prepare(rq_node *node) {
  if (!rq_takes_codes(node)) return plan_floats(node);
  hard_swish h = {.in_vector = rq_unary_rules_for(node)->hard_swish_in_vectors};
  RQ_TRY(rq_start_unary_codes(node, &h.codes));
  const float scale = h.codes.input_scale / (1 << HEADROOM);
  h.to_output = rq_make_multiplier(scale / h.codes.output_scale);
  h.to_gate = rq_make_multiplier(scale / (3.0F / 32768));
  if (h.to_output.exponent > 0)
    return rq_invalid(node, rq_output(node, 0), "its scale, %g, must be above 1/128 of the input's, %g",
                      h.codes.output_scale, h.codes.input_scale);
  RQ_TRY(rq_plan_code_map(node, rq_input(node, 0), hard_swish_code, &h, sizeof h));
  if (!h.in_vector || rq_min(h.to_output.exponent, h.to_gate.exponent) > -16) return RQ_OK;
  h.in_vector = false;
  return rq_set_tail_function(node, rq_input(node, 0)->count, BYTE_LANES, byte_tail, &h, sizeof h);
}
