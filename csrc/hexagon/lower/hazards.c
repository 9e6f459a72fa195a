/* Hazards: nodes that the delegate takes and computes wrongly. Interval arithmetic, or trying all 256
 * codes, shows whether any input changes a code, and only then is the node flagged.
 *
 * The delegate's builders of ADD, SUB, MUL, FULLY_CONNECTED and TRANSPOSE_CONV never read the fused
 * activation, and those of RELU, RELU6 and NEG never read the output's range. */
#include <math.h>

#include "hexagon/lower/rules.h"
#include "hexagon/lower/weights.h"

typedef struct {
  double min, max;
} interval;

static double real_value(const rq_tensor *tensor, int64_t code) {
  return (double)(code - tensor->zero_point) * tensor->scale;
}

static int32_t nearest_code(const rq_tensor *tensor, double real) {
  const double code = round(real / tensor->scale) + tensor->zero_point;
  return (int32_t)fmin(fmax(code, rq_dtype_min(tensor->dtype)), rq_dtype_max(tensor->dtype));
}

/* The real values that a tensor can hold. */
static interval values_of(const rq_tensor *tensor) {
  int64_t least = rq_dtype_min(tensor->dtype), greatest = rq_dtype_max(tensor->dtype);
  if (rq_is_known(tensor)) {
    least = greatest = rq_load_int(tensor->dtype, tensor->data, 0);
    for (size_t i = 1; i < tensor->count; i++) {
      least = rq_min(least, rq_load_int(tensor->dtype, tensor->data, i));
      greatest = rq_max(greatest, rq_load_int(tensor->dtype, tensor->data, i));
    }
  }
  return (interval){real_value(tensor, least), real_value(tensor, greatest)};
}

static interval sum(interval a, interval b) { return (interval){a.min + b.min, a.max + b.max}; }
static interval hull(interval a, interval b) { return (interval){fmin(a.min, b.min), fmax(a.max, b.max)}; }

static interval scaled(interval a, double factor) {
  return factor < 0 ? (interval){a.max * factor, a.min * factor} : (interval){a.min * factor, a.max * factor};
}

static interval product(interval a, interval b) { return hull(scaled(a, b.min), scaled(a, b.max)); }

static const interval ANYTHING = {-INFINITY, INFINITY};

/* `results` holds all that the node can give before its activation. */
static const char *dropped_activation(const rq_node *node, interval results) {
  const rq_tensor *output = rq_output(node, 0);
  rq_code_range clamp;
  if (rq_fused_range(node, output, &clamp) != RQ_OK) return NULL;
  if (nearest_code(output, results.min) >= clamp.min && nearest_code(output, results.max) <= clamp.max)
    return NULL;
  return "the fused activation is never applied, and the output's range does not clamp in its place";
}

/* Rounding an intermediate result to 8 bits is the DSP's way, and a hazard only beyond this many output
 * codes. */
enum { MOST_INTERMEDIATE_CODES = 4 };

static const char *intermediate_error(const rq_node *node, double error) {
  if (error <= MOST_INTERMEDIATE_CODES * (double)rq_output(node, 0)->scale) return NULL;
  return "an intermediate result is rounded to 8 bits over a wide range, which can put the output more than "
         "4 "
         "codes off";
}

const char *rq_coarse_range_hazard(const rq_node *node, double span) {
  return intermediate_error(node, span / 255 / 2);
}

static interval type_range(const rq_tensor *tensor) {
  const rq_bounds range = rq_real_range(tensor);
  return (interval){range.min, range.max};
}

/* All the values of a + sign * b, and the widest range that Add or Sub may choose for them when the graph
 * gives none: it starts from an eighth of what the types allow, and each end may pass the data by 15% of
 * their span. */
static interval signed_sum(const rq_node *node, double sign, double *widest) {
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1);
  const interval values = sum(values_of(a), scaled(values_of(b), sign));
  const interval guess = scaled(sum(type_range(a), scaled(type_range(b), sign)), 0.125);
  const double margin = 0.15 * (values.max - values.min);
  const interval range = hull(guess, sum(values, (interval){-margin, margin}));
  *widest = range.max - range.min;
  return values;
}

static const char *sum_hazard(const rq_node *node, double sign, bool chooses_range) {
  double widest;
  const char *hazard = dropped_activation(node, signed_sum(node, sign, &widest));
  return hazard || !chooses_range ? hazard : rq_coarse_range_hazard(node, widest);
}

const char *rq_add_hazard(const rq_node *node) {
  return sum_hazard(node, 1, rq_real_range(rq_output(node, 0)).max == 0);
}

const char *rq_sub_hazard(const rq_node *node) { return sum_hazard(node, -1, true); }

/* A difference d that is off by e has a square that is off by 2 * d * e + e * e. Beyond the output's range,
 * both saturate. */
const char *rq_squared_difference_hazard(const rq_node *node) {
  double widest;
  const interval differences = signed_sum(node, -1, &widest);
  const double saturating = sqrt(type_range(rq_output(node, 0)).max), e = widest / 255 / 2;
  const double d = fmin(fmax(-differences.min, differences.max), saturating);
  return intermediate_error(node, 2 * d * e + e * e);
}

const char *rq_mul_hazard(const rq_node *node) {
  return dropped_activation(node, product(values_of(rq_input(node, 0)), values_of(rq_input(node, 1))));
}

const char *rq_fully_connected_hazard(const rq_node *node) {
  const rq_tensor *weights = rq_input(node, 1), *bias = rq_input(node, 2);
  const char *hazard = dropped_activation(node, ANYTHING);
  if (!hazard || !rq_is_known(weights)) return hazard;
  const interval x = values_of(rq_input(node, 0));
  const size_t units = (size_t)weights->shape.dims[0], depth = weights->count / units;
  for (size_t unit = 0; unit < units; unit++) {
    const double offset = bias ? real_value(bias, ((const int32_t *)bias->data)[unit]) : 0;
    interval results = {offset, offset};
    for (size_t i = unit * depth; i < (unit + 1) * depth; i++)
      results = sum(results, scaled(x, real_value(weights, rq_load_int(weights->dtype, weights->data, i))));
    if (dropped_activation(node, results)) return hazard;
  }
  return NULL;
}

const char *rq_dropped_activation_hazard(const rq_node *node) { return dropped_activation(node, ANYTHING); }

/* All that one output channel's weights can make of the inputs `x`, in units of the channel's scale. Padding
 * is among the inputs, and a tap that it covers adds nothing. */
static interval channel_sums(const rq_tensor *weights, size_t channel, bool channel_first, interval x) {
  const size_t channels = weights->spec->quantization.count, taps = weights->count / channels;
  const int8_t *codes = weights->data;
  interval sums = {0, 0};
  for (size_t tap = 0; tap < taps; tap++)
    sums = sum(sums, scaled(x, codes[channel_first ? channel * taps + tap : tap * channels + channel]));
  return sums;
}

static double clamped(double x, interval to) { return fmin(fmax(x, to.min), to.max); }

/* The most by which bias + sum * raised and bias + sum * scale differ, once both are clamped. It is at an end
 * of `sums`, or where the first meets a clamp. */
static double raised_scale_error(interval sums, double bias, double scale, double raised, interval clamp) {
  const double candidates[] = {sums.min, sums.max, (clamp.min - bias) / raised, (clamp.max - bias) / raised};
  double error = 0;
  for (size_t i = 0; i < RQ_COUNT_OF(candidates); i++) {
    const double s = clamped(candidates[i], sums);
    error = fmax(error, fabs(clamped(bias + s * raised, clamp) - clamped(bias + s * scale, clamp)));
  }
  return error;
}

/* ProcessPerChannelQuantizedWeights raises a small scale and leaves the weights as they are. The bias keeps
 * its real value. */
const char *rq_channel_scale_hazard(const rq_node *node, const rq_tensor *input, const rq_tensor *weights,
                                    const rq_tensor *bias, bool channel_first) {
  const rq_tensor *output = rq_output(node, 0);
  rq_code_range codes;
  if (!rq_is_per_channel(weights) || rq_fused_range(node, output, &codes) != RQ_OK) return NULL;
  const interval clamp = {real_value(output, codes.min), real_value(output, codes.max)};
  const interval x = hull(values_of(input), (interval){0, 0});
  const double least = RQ_LEAST_CHANNEL_SCALE * rq_find_layer_scales(input, weights, bias).largest_scale;
  for (size_t c = 0; c < weights->spec->quantization.count; c++) {
    const double scale = weights->spec->quantization.scales[c];
    if (scale >= least) continue;
    const double offset = bias ? ((const int32_t *)bias->data)[c] * scale * input->scale : 0;
    const interval sums = channel_sums(weights, c, channel_first, x);
    if (raised_scale_error(sums, offset, scale, least, clamp) >= 1.5 * output->scale)
      return "a channel's scale is below 1/1024 of the largest and is raised to that, so the channel's "
             "weights "
             "count for too much";
  }
  return NULL;
}

static const char NOT_REQUANTIZED[] =
    "the result is not requantized, so it is read with the wrong scale or zero point";

/* Whether the uint8 code that Hexagon NN gives is the output's code for `real`. */
static bool is_right(const rq_node *node, int32_t given, double real) {
  const rq_tensor *output = rq_output(node, 0);
  return given + rq_dtype_min(output->dtype) == nearest_code(output, real);
}

static const char *clamp_hazard(const rq_node *node, double limit) {
  const rq_tensor *input = rq_input(node, 0);
  const int32_t least = rq_dtype_min(input->dtype), top = nearest_code(input, limit);
  for (int32_t code = input->zero_point; code <= rq_dtype_max(input->dtype); code++)
    if (!is_right(node, (int32_t)rq_min(code, top) - least, fmin(real_value(input, code), limit)))
      return NOT_REQUANTIZED;
  return NULL;
}

const char *rq_relu_hazard(const rq_node *node) { return clamp_hazard(node, INFINITY); }
const char *rq_relu6_hazard(const rq_node *node) { return clamp_hazard(node, 6); }

/* Neg mirrors the codes and the range. */
const char *rq_neg_hazard(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  const int32_t greatest = rq_dtype_max(input->dtype);
  for (int32_t code = rq_dtype_min(input->dtype); code <= greatest; code++)
    if (!is_right(node, greatest - code, -real_value(input, code))) return NOT_REQUANTIZED;
  return NULL;
}

/* Mean caps at 1 the gain from a sum of codes to an output code. */
const char *rq_mean_hazard(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  const double gain = (double)input->scale / output->scale * (double)output->count / (double)input->count;
  if (gain < 1 + 1.0 / 128) return NULL;
  return "the output's scale is finer than a mean of so few values can be, and the result comes out too "
         "small";
}
