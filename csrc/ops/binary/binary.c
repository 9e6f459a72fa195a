/* Validation and planning common to the binary element-wise operators, and the operators that need no
 * more. */
#include "ops/binary/binary.h"
#include "ops/diagnostics/diagnose.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/reals.h"
#include "kernels/convert.h"
#include "ops/expect.h"

rq_status rq_start_binary(rq_node *node, rq_binary *binary) {
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1);
  *binary = (rq_binary){
      .kind = (rq_binary_kind)node->op->variant,
      .a.dtype = a->dtype,
      .b.dtype = b->dtype,
      .output_type = rq_output(node, 0)->dtype,
      .float_min = -INFINITY,
      .float_max = INFINITY,
  };
  rq_shape shape;
  RQ_TRY(rq_broadcast_shapes(node, &a->shape, &b->shape, &shape));
  return rq_start_elementwise(node, &shape);
}

rq_status rq_quantize_operand(const rq_node *node, const rq_tensor *tensor, rq_operand *operand) {
  operand->zero_point = tensor->zero_point;
  return rq_expect_quantized(node, tensor);
}

rq_status rq_quantize_result(const rq_node *node, rq_binary *binary) {
  const rq_tensor *output = rq_output(node, 0);
  binary->quantized = true;
  binary->rounding = node->target->rounding;
  binary->zero_point = output->zero_point;
  binary->min = rq_dtype_min(output->dtype);
  binary->max = rq_dtype_max(output->dtype);
  return rq_expect_quantized(node, output);
}

/* The targets shift a quotient right by the dividend's headroom and the divisor's logarithm, less the
 * multiplier's exponent. From 32 bits on, what they get is undefined. */
static rq_status note_small_quotients(const rq_node *node, rq_extremes divisors) {
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1);
  const rq_extremes dividends = rq_find_extremes(a->dtype, a->count, a->data, a->zero_point);
  const int64_t largest = rq_max(rq_max(divisors.most, -(int64_t)divisors.least), 1);
  /* x and ~x have the same headroom. A negative divisor passes its sign to the dividend. */
  const int64_t above = rq_max((int64_t)dividends.gap_above - (divisors.least < 0), 0);
  const int64_t smallest = rq_min(rq_min(above, dividends.gap_below), INT32_MAX);
  const int headroom = __builtin_clrsb((int32_t)smallest), logarithm = ilogbf((float)largest);
  const int exponent = rq_make_multiplier(a->scale / ((double)b->scale * rq_output(node, 0)->scale)).exponent;
  return headroom + logarithm - exponent < 32 ? RQ_OK : rq_warn_of(node, "small-quotients");
}

static rq_status check_divisors(const rq_node *node) {
  const rq_tensor *divisor = rq_input(node, 1);
  const bool is_code = node->op->variant == RQ_BINARY_DIV && rq_dtype_in(divisor->dtype, RQ_CODES);
  const int32_t zero = is_code ? divisor->zero_point : 0;
  const rq_extremes extremes = divisor->dtype == RQ_INT64
                                   ? (rq_extremes){0}
                                   : rq_find_extremes(divisor->dtype, divisor->count, divisor->data, zero);
  for (size_t i = 0; !extremes.gap_above && i < divisor->count; i++)
    if (rq_load_int(divisor->dtype, divisor->data, i) == zero)
      return rq_bad_data(node, divisor, "division by zero, at element %zu", i);
  return is_code ? note_small_quotients(node, extremes) : RQ_OK;
}

static rq_status check_exponents(const rq_node *node) {
  const rq_tensor *exponents = rq_input(node, 1);
  for (size_t i = 0; i < exponents->count; i++) {
    const int64_t exponent = rq_load_int(exponents->dtype, exponents->data, i);
    if (exponent < 0)
      return rq_bad_data(node, exponents, "element %zu is %" PRId64 ", but an integer has no negative powers",
                         i, exponent);
  }
  return RQ_OK;
}

static rq_data_check_fn *data_check_of(const rq_binary *binary) {
  if (rq_dtype_in(binary->a.dtype, RQ_REALS)) return NULL;
  switch (binary->kind) {
    case RQ_BINARY_DIV:
    case RQ_BINARY_FLOOR_DIV:
    case RQ_BINARY_FLOOR_MOD: return check_divisors;
    case RQ_BINARY_POW: return check_exponents;
    default: return NULL;
  }
}

/* With one operand a single known code, the operator is a function of the other. */
typedef struct {
  rq_binary binary;
  size_t known;
  const void *code;
} partial_binary;

static int32_t partial_at(const void *params, int32_t code) {
  const partial_binary *partial = params;
  const rq_binary *binary = &partial->binary;
  const uint8_t byte = (uint8_t)code;
  const void *in[] = {&byte, &byte};
  in[partial->known] = partial->code;
  uint8_t result;
  rq_binary_ref(binary, 1, in, &result);
  return result;
}

enum {
  BYTE_VALUES = 256,
  PAIR_TABLE_MIN_COUNT = 8192, /* below this, filling the table takes too many runs to repay */
};

static bool maps_bytes(const rq_binary *binary) {
  return rq_dtype_in(binary->a.dtype, RQ_I8 | RQ_U8) && rq_dtype_size(binary->output_type) == 1;
}

static void look_up_pairs(const void *params, size_t count, const void *const *in, void *out) {
  const uint8_t *table = *(const void *const *)params, *a = in[0], *b = in[1];
  for (size_t i = 0; i < count; i++) ((uint8_t *)out)[i] = table[a[i] * BYTE_VALUES + b[i]];
}

/* For DIV, and what has no vector form: tabulates the plan on every pair of bytes. */
static rq_status plan_pair_table(rq_node *node, const rq_binary_plan *plan) {
  uint8_t *table = rq_plan_memory(node, BYTE_VALUES, BYTE_VALUES), a[BYTE_VALUES], b[BYTE_VALUES];
  if (!table) return RQ_NO_MEMORY;
  for (size_t i = 0; i < BYTE_VALUES; i++) b[i] = (uint8_t)i;
  for (size_t i = 0; i < BYTE_VALUES; i++) {
    memset(a, (int)i, sizeof a);
    plan->apply(plan, BYTE_VALUES, (const void *[]){a, b}, table + i * BYTE_VALUES);
  }
  node->kernel = "pair lookup scalar";
  return rq_set_span_function(node, look_up_pairs, &table, sizeof table);
}

static rq_status plan_spans(rq_node *node, const rq_binary *binary) {
  for (size_t i = 0; i < 2; i++) rq_add_tensor_operand(node, rq_input(node, i), &rq_input(node, i)->shape);
  rq_binary_plan plan;
  rq_plan_binary(binary, node->host->cpu, &plan);
  const bool is_slow = plan.apply == rq_binary_ref || binary->kind == RQ_BINARY_DIV;
  if (is_slow && node->host->cpu && maps_bytes(binary) && rq_output(node, 0)->count >= PAIR_TABLE_MIN_COUNT)
    return plan_pair_table(node, &plan);
  node->kernel = plan.kernel;
  return rq_set_span_function(node, plan.apply, &plan, plan.used_bytes);
}

rq_status rq_finish_binary(rq_node *node, const rq_binary *binary) {
  rq_set_data_check(node, data_check_of(binary));
  for (size_t i = 0; i < 2 && maps_bytes(binary) && node->host->cpu; i++) {
    const rq_tensor *known = rq_input(node, i);
    if (known->count != 1 || !rq_is_known(known)) continue;
    const partial_binary partial = {*binary, i, known->data};
    return rq_plan_code_map(node, rq_input(node, 1 - i), partial_at, &partial, sizeof partial);
  }
  return plan_spans(node, binary);
}

rq_status rq_finish_binary_in_vectors(rq_node *node, rq_vectors vectors, const rq_binary *body,
                                      const rq_binary *tail) {
  if (vectors.row < vectors.lanes) return rq_finish_binary(node, tail);
  if (vectors.row % vectors.lanes == 0) return rq_finish_binary(node, body);
  RQ_TRY(plan_spans(node, body));
  return rq_set_tail_function(node, vectors.row, vectors.lanes, rq_binary_ref, tail, sizeof *tail);
}

rq_status rq_plain_binary_prepare(rq_node *node) {
  RQ_TRY(rq_expect_same_dtype(node, rq_input(node, 1), rq_input(node, 0)));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), rq_input(node, 0)));
  rq_binary binary;
  RQ_TRY(rq_start_binary(node, &binary));
  return rq_finish_binary(node, &binary);
}
