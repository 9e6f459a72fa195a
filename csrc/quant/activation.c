/* The clamp that a fused activation becomes, for floats and for quantized codes. */
#include "quant/activation.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "base/status.h"
#include "quant/rescale.h"

bool rq_find_activation(const char *name, rq_bounds *bounds) {
  static const struct {
    const char *name;
    rq_bounds bounds;
  } activations[] = {
      {"NONE", {-INFINITY, INFINITY}}, {"RELU", {0, INFINITY}}, {"RELU6", {0, 6}},
      {"RELU_N1_TO_1", {-1, 1}},       {"RELU_0_TO_1", {0, 1}},
  };
  for (size_t i = 0; i < RQ_COUNT_OF(activations); i++) {
    if (strcmp(name, activations[i].name) != 0) continue;
    *bounds = activations[i].bounds;
    return true;
  }
  return false;
}

rq_bounds rq_float_range(rq_bounds bounds, const rq_activation_rules *rules) {
  if (rules->keeps_infinity) return bounds;
  return (rq_bounds){fmaxf(bounds.min, -FLT_MAX), fminf(bounds.max, FLT_MAX)};
}

static int64_t code_of(float limit, float scale, int32_t zero_point, const rq_activation_rules *rules) {
  if (rules->ties_to_even) return rq_saturate32(rintf(limit / scale + (float)zero_point));
  return (int64_t)rq_saturate32(roundf(limit / scale)) + zero_point;
}

rq_code_range rq_activation_range(rq_bounds bounds, rq_dtype dtype, float scale, int32_t zero_point,
                                  const rq_activation_rules *rules) {
  const int32_t max = rq_dtype_max(dtype);
  const int32_t min = rules->symmetric && rq_dtype_in(dtype, RQ_I8 | RQ_I16) ? -max : rq_dtype_min(dtype);
  return (rq_code_range){
      .min = isinf(bounds.min) ? min : rq_clamp(code_of(bounds.min, scale, zero_point, rules), min, max),
      .max = isinf(bounds.max) ? max : rq_clamp(code_of(bounds.max, scale, zero_point, rules), min, max),
  };
}
