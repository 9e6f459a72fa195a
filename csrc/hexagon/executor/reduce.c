/* Reductions and normalizations along whole axes: Mean, ArgMax, ArgMin, Softmax and L2Normalize. */
#include <string.h>

#include "hexagon/executor/operators.h"

enum { X, X_RANGE };
enum { MEAN_AXES = X_RANGE + 2, MEAN_OUT_RANGE };
enum { SOFTMAX_BETA = X_RANGE + 2 };
enum { ARG_AXIS = X + 1, ARG_RANGE };

typedef struct {
  size_t strides[RQ_NN_RANK]; /* among the sums; 0 along a reduced axis */
  rq_hvx_gain gain;
} mean_plan;

/* The output keeps its declared shape, which must have as many values as the reduction leaves. */
static rq_status prepare_mean(rq_nn_node *node) {
  const rq_nn_tensor *x = node->inputs[X], *axes = node->inputs[MEAN_AXES];
  rq_nn_shape reduced = x->shape;
  for (size_t i = 0; i < rq_nn_count(axes->shape); i++) {
    int32_t axis = ((const int32_t *)axes->data)[i];
    RQ_TRY(rq_nn_resolve_axis(node, &axis));
    reduced.dims[axis] = 1;
  }
  const size_t count = rq_nn_count(reduced), declared = rq_nn_count(node->outputs[0].shape);
  if (count != declared)
    return rq_nn_fail(node, "the axes leave %zu values, but %zu are declared", count, declared);
  const size_t terms = x->bytes / count;
  if (terms > INT32_MAX / 255) return rq_nn_fail(node, "%zu terms are too many for 32-bit sums", terms);

  rq_nn_range in;
  RQ_TRY(rq_nn_read_range(node, X_RANGE, &in));
  rq_nn_range out = in = rq_nn_widen_for_zero(in);
  if (node->input_count > MEAN_OUT_RANGE) RQ_TRY(rq_nn_read_range(node, MEAN_OUT_RANGE, &out));
  mean_plan *plan = rq_nn_new_plan(node, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  for (int axis = 0; axis < RQ_NN_RANK; axis++)
    plan->strides[axis] = reduced.dims[axis] == 1 ? 0 : rq_nn_span(reduced, axis + 1, RQ_NN_RANK);
  /* set_output_scaling_for_mean in nnlib's ops/src/op_reducing_mean.c cannot amplify, and caps the gain. */
  const float gain = rq_nn_least(rq_nn_step(in) / (rq_nn_step(out) * (float)terms), 0.99999f);
  const int shift = rq_clamp(-rq_nn_exponent(gain), 0, 31);
  plan->gain = (rq_hvx_gain){.before = -rq_nn_zero(in) * (int32_t)terms,
                             .mantissa = rq_nn_round(gain * rq_nn_power_of_two(31 + shift)),
                             .shift = shift,
                             .after = rq_nn_zero(out)};
  RQ_TRY(rq_nn_reserve_scratch(node, rq_size_product(count, sizeof(int32_t))));
  return rq_nn_define_codes(node, node->outputs[0].shape, out);
}

static void accumulate(const uint8_t *restrict in, size_t depth, bool to_one, int32_t *restrict sums) {
  if (to_one)
    for (size_t c = 0; c < depth; c++) *sums += in[c];
  else
    for (size_t c = 0; c < depth; c++) sums[c] += in[c];
}

static rq_status run_mean(const rq_nn_node *node) {
  const mean_plan *plan = node->plan;
  const size_t *strides = plan->strides, count = node->outputs[0].bytes;
  const int32_t *dims = node->inputs[X]->shape.dims;
  const uint8_t *in = node->inputs[X]->data;
  int32_t *sums = memset(node->context->scratch.data, 0, count * sizeof *sums);
  for (int32_t b = 0; b < dims[BATCH]; b++)
    for (int32_t y = 0; y < dims[HEIGHT]; y++)
      for (int32_t x = 0; x < dims[WIDTH]; x++, in += dims[DEPTH])
        accumulate(in, dims[DEPTH], !strides[DEPTH],
                   sums + b * strides[BATCH] + y * strides[HEIGHT] + x * strides[WIDTH]);
  node->context->kernels.requantize(count, sums, &plan->gain, node->outputs[0].data);
  return RQ_OK;
}

static rq_status prepare_arg_extremum(rq_nn_node *node) {
  int32_t *axis = rq_nn_new_plan(node, sizeof *axis);
  if (!axis) return RQ_NO_MEMORY;
  RQ_TRY(rq_nn_read_axis(node, ARG_AXIS, axis));
  rq_nn_shape shape = node->inputs[X]->shape;
  shape.dims[*axis] = 1;
  return rq_nn_define(node, 0, shape, sizeof(int32_t));
}

/* Of equal values the first wins. */
static rq_status run_arg_extremum(const rq_nn_node *node) {
  const int32_t axis = *(const int32_t *)node->plan;
  const rq_nn_shape shape = node->inputs[X]->shape;
  const size_t outer = rq_nn_span(shape, 0, axis), inner = rq_nn_span(shape, axis + 1, RQ_NN_RANK);
  const uint8_t flip = node->op == RQ_NN_ARG_MIN ? 0xFF : 0;
  int32_t *out = node->outputs[0].data;
  for (size_t o = 0; o < outer; o++)
    for (size_t i = 0; i < inner; i++) {
      const uint8_t *in = (const uint8_t *)node->inputs[X]->data + o * shape.dims[axis] * inner + i;
      int32_t best = 0;
      for (int32_t at = 1; at < shape.dims[axis]; at++)
        if ((in[at * inner] ^ flip) > (in[best * inner] ^ flip)) best = at;
      *out++ = best;
    }
  return RQ_OK;
}

/* The plan is e^x for each distance below the greatest code of a row, in units of 2^-30. The result is the
 * real one, rounded, where nnlib's ops/src/op_softmax_d32.c approximates it. */
static rq_status prepare_softmax(rq_nn_node *node) {
  rq_nn_range in;
  RQ_TRY(rq_nn_read_range(node, X_RANGE, &in));
  const float beta = node->input_count > SOFTMAX_BETA ? rq_nn_scalar(node, SOFTMAX_BETA) : 1;
  if (beta < 0) return rq_nn_fail(node, "beta is negative");
  int32_t *powers = rq_nn_new_plan(node, 256 * sizeof *powers);
  if (!powers) return RQ_NO_MEMORY;
  for (int below = 0; below < 256; below++)
    powers[below] = rq_nn_round(0x1p30f * rq_nn_exp(-(float)below * rq_nn_step(in) * beta));
  return rq_nn_define_codes(node, node->inputs[X]->shape, (rq_nn_range){0, 1});
}

static rq_status run_softmax(const rq_nn_node *node) {
  const int32_t *powers = node->plan;
  const size_t depth = node->inputs[X]->shape.dims[DEPTH];
  for (size_t first = 0; first < node->outputs[0].bytes; first += depth) {
    const uint8_t *in = (const uint8_t *)node->inputs[X]->data + first;
    uint8_t *out = (uint8_t *)node->outputs[0].data + first, greatest = 0;
    for (size_t c = 0; c < depth; c++) greatest = in[c] > greatest ? in[c] : greatest;
    int64_t total = 0;
    for (size_t c = 0; c < depth; c++) total += powers[greatest - in[c]];
    const float codes_per_power = 255.0f / (float)total;
    for (size_t c = 0; c < depth; c++)
      out[c] = (uint8_t)((float)powers[greatest - in[c]] * codes_per_power + 0.5f);
  }
  return RQ_OK;
}

static rq_status prepare_l2_normalize(rq_nn_node *node) {
  RQ_TRY(rq_nn_check_range(node, rq_nn_range_at(node, X_RANGE)));
  return rq_nn_define_codes(node, node->inputs[X]->shape, (rq_nn_range){-1, 127.0f / 128});
}

/* The reciprocal of the norm is cut to 15 fraction bits, and each quotient is rounded down. Follows
 * l2normalize_execute_8_fast in nnlib's ops/src/op_l2normalize_8.c. */
static rq_status run_l2_normalize(const rq_nn_node *node) {
  const size_t depth = node->inputs[X]->shape.dims[DEPTH];
  const int32_t zero = rq_nn_quantize(0, rq_nn_range_at(node, X_RANGE));
  for (size_t first = 0; first < node->outputs[0].bytes; first += depth) {
    const uint8_t *in = (const uint8_t *)node->inputs[X]->data + first;
    uint8_t *out = (uint8_t *)node->outputs[0].data + first;
    int64_t squares = 0;
    for (size_t c = 0; c < depth; c++) squares += (in[c] - zero) * (in[c] - zero);
    if (!squares) {
      memset(out, 127, depth);
      continue;
    }
    const int32_t reciprocal = rq_nn_truncate(0x1p15f / __builtin_sqrtf((float)squares));
    for (size_t c = 0; c < depth; c++) out[c] = rq_nn_saturate(((in[c] - zero) * reciprocal >> 8) + 128);
  }
  return RQ_OK;
}

const rq_nn_operator rq_nn_mean = {
    prepare_mean, run_mean,
    .inputs = {[X] = CODES, [X_RANGE] = RANGE, [MEAN_AXES] = CONST_VALUES, [MEAN_OUT_RANGE] = RANGE},
    .first_optional = MEAN_OUT_RANGE};
const rq_nn_operator rq_nn_arg_extremum = {
    prepare_arg_extremum, run_arg_extremum,
    .inputs = {[X] = CODES, [ARG_AXIS] = CONST_VALUES, [ARG_RANGE] = RANGE}, .outputs = DATA_ONLY};
const rq_nn_operator rq_nn_softmax = {prepare_softmax, run_softmax,
                                      .inputs = {[X] = CODES, [X_RANGE] = RANGE, [SOFTMAX_BETA] = SCALAR},
                                      .first_optional = SOFTMAX_BETA};
const rq_nn_operator rq_nn_l2_normalize = {prepare_l2_normalize, run_l2_normalize,
                                           .inputs = {[X] = CODES, [X_RANGE] = RANGE}};
