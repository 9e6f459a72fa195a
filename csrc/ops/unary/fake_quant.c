/* FAKE_QUANT: rounds floats to an even grid over [min, max], moved slightly so that 0 lies on it.
 *
 * [LiteRT internal/quantization_util.cc NudgeQuantizationRange]
 * [LiteRT internal/quantization_util.cc FakeQuantizeArray] */
#include <math.h>

#include "ops/options.h"
#include "ops/unary/unary.h"

typedef struct {
  float min, max, step;
} grid;

static void round_to_grid(const void *params, size_t count, const void *const *in, void *out) {
  const grid g = *(const grid *)params;
  const float *x = in[0];
  float *y = out;
  for (size_t i = 0; i < count; i++)
    y[i] = roundf((fminf(fmaxf(x[i], g.min), g.max) - g.min) * (1 / g.step)) * g.step + g.min;
}

rq_status rq_fake_quant_prepare(rq_node *node) {
  const float min = rq_option_float(node, "min", 0), max = rq_option_float(node, "max", 0);
  const int32_t bits = rq_option_int(node, "num_bits", 0);
  if (bits < 2 || bits > 16) return rq_invalid(node, NULL, "num_bits is %d; it must be 2 to 16", bits);
  const float first = rq_option_flag(node, "narrow_range"), last = (float)((1 << bits) - 1);
  const float step = (max - min) / (last - first);
  if (!(step > 0) || isinf(step))
    return rq_invalid(node, NULL, "the range from %g to %g must be finite and not empty", min, max);
  const float zero = roundf(rq_clamp_float(first - min / step, first, last));
  return rq_plan_unary(node, round_to_grid, &(grid){(first - zero) * step, (last - zero) * step, step},
                       sizeof(grid));
}
