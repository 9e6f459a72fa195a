/* Element-wise functions of one tensor, as lookup tables of 256 codes.
 *
 * They follow these in nnlib's ops/src: relu_execute and reluX_execute in op_relu.c, sqrt_execute in
 * op_sqrt.c, and quantized_cast_execute in op_quantized_cast.c. Sigmoid, Tanh and HardSwish are the real
 * function, rounded, in the output ranges of op_tanh_d32.c and op_hard_swish.c. */
#include "hexagon/executor/unary.h"

#include "hexagon/executor/operators.h"

/* An operator has at most one of the last two. */
enum { X, X_RANGE, OUT_RANGE = X_RANGE + 2, RELU_LIMIT = X_RANGE + 2 };

bool rq_nn_is_identity(const uint8_t table[256]) {
  for (int code = 0; code < 256; code++)
    if (table[code] != code) return false;
  return true;
}

static rq_status start_table(rq_nn_node *node, rq_nn_range *in, uint8_t **table) {
  *table = rq_nn_new_plan(node, 256);
  return *table ? rq_nn_read_range(node, X_RANGE, in) : RQ_NO_MEMORY;
}

static rq_status finish_table(rq_nn_node *node, rq_nn_range out) {
  RQ_TRY(rq_nn_define_codes(node, node->inputs[X]->shape, out));
  if (!node->late && rq_nn_is_identity(node->plan)) rq_nn_pass_through(node);
  return RQ_OK;
}

static void look_up(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const rq_nn_node *node = context;
  node->context->kernels.lookup(node->plan, end - begin, (const uint8_t *)node->inputs[X]->data + begin,
                                (uint8_t *)node->outputs[0].data + begin);
}

static rq_status run_table(const rq_nn_node *node) {
  rq_parallel_for(node->context->pool, node->outputs[0].bytes, 1 << 15, look_up, node);
  return RQ_OK;
}

static rq_status prepare_cast(rq_nn_node *node) {
  return rq_nn_define_codes(node, node->inputs[X]->shape, rq_nn_range_at(node, X_RANGE));
}

static rq_status run_cast(const rq_nn_node *node) {
  const uint8_t *in = node->inputs[X]->data;
  uint8_t *out = node->outputs[0].data;
  for (size_t i = 0, count = node->outputs[0].bytes; i < count; i++) out[i] = in[i] ^ 0x80;
  return RQ_OK;
}

rq_status rq_nn_requantize_table(const rq_nn_node *node, rq_nn_range from, rq_nn_range to,
                                 uint8_t table[256]) {
  if (!rq_nn_same_range(to, rq_nn_widen_for_zero(to)))
    return rq_nn_fail(node, "the output range has no code for zero");
  if (!rq_nn_recode(from, to, table))
    return rq_nn_fail(node, "the output range is too narrow beside the input's");
  return RQ_OK;
}

static rq_status prepare_requantize(rq_nn_node *node) {
  rq_nn_range in, out;
  uint8_t *table;
  RQ_TRY(start_table(node, &in, &table));
  RQ_TRY(rq_nn_read_range(node, OUT_RANGE, &out));
  RQ_TRY(rq_nn_requantize_table(node, in, out, table));
  return finish_table(node, out);
}

static rq_status prepare_relu(rq_nn_node *node) {
  rq_nn_range in;
  uint8_t *table;
  RQ_TRY(start_table(node, &in, &table));
  const uint8_t least = rq_nn_quantize(0, in);
  const uint8_t greatest =
      node->op == RQ_NN_RELU_X ? rq_nn_quantize(rq_nn_scalar(node, RELU_LIMIT), in) : 255;
  for (int code = 0; code < 256; code++) table[code] = rq_clamp(code, least, greatest);
  return finish_table(node, in);
}

static rq_status prepare_neg(rq_nn_node *node) {
  rq_nn_range in;
  uint8_t *table;
  RQ_TRY(start_table(node, &in, &table));
  for (int code = 0; code < 256; code++) table[code] = 255 - code;
  return finish_table(node, (rq_nn_range){-in.max, -in.min});
}

/* The table takes the minimum to be 0, whatever it is. */
static rq_status prepare_sqrt(rq_nn_node *node) {
  rq_nn_range in;
  uint8_t *table;
  RQ_TRY(start_table(node, &in, &table));
  if (in.min < 0) return rq_nn_fail(node, "the input range has negative values");
  for (int code = 0; code < 256; code++) table[code] = rq_nn_round(__builtin_sqrtf((float)(255 * code)));
  return finish_table(node, (rq_nn_range){__builtin_sqrtf(in.min), __builtin_sqrtf(in.max)});
}

/* Tanh too, since tanh(x) = 2 * sigmoid(2 * x) - 1. It uses codes 0 to 254. */
static rq_status prepare_sigmoid(rq_nn_node *node) {
  rq_nn_range in;
  uint8_t *table;
  RQ_TRY(start_table(node, &in, &table));
  const bool is_tanh = node->op == RQ_NN_TANH;
  const float step = rq_nn_step(in) * (is_tanh ? 2.0f : 1.0f), top = is_tanh ? 254.0f : 255.0f;
  const int zero = rq_nn_zero(in);
  for (int code = 0; code < 256; code++) {
    const float upper = top / (1 + rq_nn_exp(-step * (float)(code < zero ? zero - code : code - zero)));
    table[code] = rq_nn_saturate(rq_nn_round(code < zero ? top - upper : upper));
  }
  return finish_table(node, is_tanh ? (rq_nn_range){-1, 128.0f / 127} : (rq_nn_range){0, 1});
}

static rq_status prepare_hard_swish(rq_nn_node *node) {
  rq_nn_range in, out;
  uint8_t *table;
  RQ_TRY(start_table(node, &in, &table));
  RQ_TRY(rq_nn_read_range(node, OUT_RANGE, &out));
  const int zero = rq_nn_zero(in);
  for (int code = 0; code < 256; code++) {
    const float x = (float)(code - zero) * rq_nn_step(in);
    table[code] = rq_nn_quantize(x * rq_clamp_float(x + 3, 0, 6) / 6, out);
  }
  return finish_table(node, out);
}

const rq_nn_operator rq_nn_cast = {prepare_cast, run_cast, .inputs = {[X] = CODES, [X_RANGE] = RANGE}};
const rq_nn_operator rq_nn_requantize = {prepare_requantize, run_table,
                                         .inputs = {[X] = CODES, [X_RANGE] = RANGE, [OUT_RANGE] = RANGE}};
const rq_nn_operator rq_nn_relu = {prepare_relu, run_table, .inputs = {[X] = CODES, [X_RANGE] = RANGE}};
const rq_nn_operator rq_nn_relu_x = {prepare_relu, run_table,
                                     .inputs = {[X] = CODES, [X_RANGE] = RANGE, [RELU_LIMIT] = SCALAR}};
const rq_nn_operator rq_nn_neg = {prepare_neg, run_table, .inputs = {[X] = CODES, [X_RANGE] = RANGE}};
const rq_nn_operator rq_nn_sqrt = {prepare_sqrt, run_table, .inputs = {[X] = CODES, [X_RANGE] = RANGE}};
const rq_nn_operator rq_nn_sigmoid = {prepare_sigmoid, run_table, .inputs = {[X] = CODES, [X_RANGE] = RANGE}};
const rq_nn_operator rq_nn_hard_swish = {prepare_hard_swish, run_table,
                                         .inputs = {[X] = CODES, [X_RANGE] = RANGE, [OUT_RANGE] = RANGE}};
