/* Hazards: nodes that the delegate takes and computes wrongly. Interval arithmetic, or trying all 256
 * codes, shows whether any input changes a code, and only then is the node flagged.
 *
 * The delegate's builders of ADD, SUB, MUL, FULLY_CONNECTED and TRANSPOSE_CONV never read the fused
 * activation, and those of RELU, RELU6 and NEG never read the output's range. */
#include <math.h>

#include "hexagon/lower/rules.h"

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

const char *rq_add_hazard(const rq_node *node) {
  return dropped_activation(node, sum(values_of(rq_input(node, 0)), values_of(rq_input(node, 1))));
}

const char *rq_sub_hazard(const rq_node *node) {
  return dropped_activation(node,
                            sum(values_of(rq_input(node, 0)), scaled(values_of(rq_input(node, 1)), -1)));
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

const char *rq_transpose_conv_hazard(const rq_node *node) { return dropped_activation(node, ANYTHING); }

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
