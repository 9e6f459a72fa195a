/* Chooses the scale and zero point of dynamic-range quantization from a range of values. */
#include "quant/dynamic.h"

#include <math.h>

#include "quant/rescale.h"

static int32_t as_int8(double whole) { return rq_clamp(rq_saturate32(whole), INT8_MIN, INT8_MAX); }

/* Either end of the range gives the zero point. They differ only by rounding,
 * so the choice matters at ties. */
static rq_dynamic_parameters asymmetric(rq_bounds range) {
  const double step = (double)(range.max - range.min) / 255;
  const double below = -range.min / step, above = range.max / step;
  const double zero = 128 + below < 127 + above ? below - 128 : 127 - above;
  return (rq_dynamic_parameters){(float)step, 1 / (float)step, as_int8(round(zero))};
}

static rq_dynamic_parameters asymmetric_even(rq_bounds range) {
  const float inverse = 255 / (range.max - range.min);
  const float below = -range.min * inverse, above = range.max * inverse;
  const float zero = 128 + below < 127 + above ? below - 128 : 127 - above;
  return (rq_dynamic_parameters){1 / inverse, inverse, as_int8(rintf(zero)), .ties_to_even = true};
}

rq_dynamic_parameters rq_choose_dynamic(rq_bounds range, rq_dynamic_mode mode) {
  if (range.min == range.max) return (rq_dynamic_parameters){1, 1};
  if (mode == RQ_DYNAMIC_ASYMMETRIC) return asymmetric(range);
  if (mode == RQ_DYNAMIC_ASYMMETRIC_EVEN) return asymmetric_even(range);
  const float magnitude = fmaxf(-range.min, range.max);
  return (rq_dynamic_parameters){magnitude / 127, 127 / magnitude};
}
