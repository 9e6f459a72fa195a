/* Chooses the kernel for an element-wise operator of two operands. Floats, plain integers and quotients take
 * a vectorized loop, and most 8-bit sums the one linear form of linear_sum.h. Other codes go in two stages,
 * 1024 at a time: a loop combines the operands into int32, and the convolutions' epilogue requantizes that.
 * A comparison of codes takes the sign of their difference instead. The rest is left to the reference. */
#include "kernels/binary.h"

#include <math.h>

#include "kernels/loops.h"
#include "kernels/values.h"

enum { STAGE = 64 * RQ_CHANNEL_GROUP, ROOT_OF_INT32_MAX = 46340 };

static bool is_comparison(const rq_binary *binary) { return binary->kind >= RQ_BINARY_EQUAL; }

static void apply_sum(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary_plan *plan = params;
  plan->add(&plan->sum, count, in[0], in[1], out);
}

/* Both stages, for at most STAGE values. */
static void run_stages(const rq_binary_plan *plan, rq_binary_kind kind, const rq_epilogue *epilogue,
                       size_t count, const void *a, const void *b, char *out) {
  const rq_binary *binary = &plan->binary;
  const size_t size = rq_dtype_size(binary->output_type), rest = count % RQ_CHANNEL_GROUP,
               whole = count - rest;
  alignas(RQ_ALIGNMENT) int32_t results[STAGE];
  plan->combine(kind, binary->a.dtype, binary->b.dtype, plan->rescalings, count, a, b, results);
  if (whole)
    plan->finish(epilogue, results, whole / RQ_CHANNEL_GROUP, RQ_CHANNEL_GROUP, out, RQ_CHANNEL_GROUP * size);
  if (rest) plan->finish(epilogue, results + whole, 1, rest, out + whole * size, 0);
}

/* PRELU computes both of its branches for every value, and then chooses. */
static void run_prelu(const rq_binary_plan *plan, size_t count, const void *x, const void *slopes,
                      char *out) {
  alignas(RQ_ALIGNMENT) char products[STAGE * sizeof(int16_t)];
  run_stages(plan, RQ_BINARY_FIRST, &plan->epilogue, count, x, x, out);
  run_stages(plan, RQ_BINARY_MUL, &plan->negative_epilogue, count, x, slopes, products);
  plan->replace_negatives(&plan->binary.a, count, x, products, out);
}

static void apply_stages(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary_plan *plan = params;
  const rq_binary *binary = &plan->binary;
  for (size_t at = 0; at < count; at += STAGE) {
    const size_t n = rq_min_size(count - at, STAGE);
    const void *a = rq_value_at(binary->a.dtype, in[0], at);
    const void *b = binary->kind == RQ_BINARY_FIRST ? a : rq_value_at(binary->b.dtype, in[1], at);
    char *to = rq_place_at(binary->output_type, out, at);
    if (binary->kind == RQ_BINARY_PRELU)
      run_prelu(plan, n, a, b, to);
    else
      run_stages(plan, binary->kind, &plan->epilogue, n, a, b, to);
  }
}

static void apply_comparison(const void *params, size_t count, const void *const *in, void *out) {
  static const int32_t zeros[STAGE];
  const rq_binary_plan *plan = params;
  const rq_dtype dtype = plan->binary.a.dtype;
  const rq_binary with_zero = {plan->binary.kind, .a.dtype = RQ_INT32, .b.dtype = RQ_INT32,
                               .output_type = RQ_BOOL};
  alignas(RQ_ALIGNMENT) int32_t differences[STAGE];
  for (size_t at = 0; at < count; at += STAGE) {
    const size_t n = rq_min_size(count - at, STAGE);
    plan->combine(RQ_BINARY_SUB, dtype, dtype, plan->rescalings, n, rq_value_at(dtype, in[0], at),
                  rq_value_at(dtype, in[1], at), differences);
    plan->compare(&with_zero, n, (const void *[]){differences, zeros}, rq_place_at(RQ_BOOL, out, at));
  }
}

/* The greatest magnitude of code - zero_point. */
static int64_t reach_of(const rq_operand *operand) {
  return rq_max((int64_t)rq_dtype_max(operand->dtype) - operand->zero_point,
                (int64_t)operand->zero_point - rq_dtype_min(operand->dtype));
}

/* The high multiply is (x * mantissa + 2^(drop - 1)) >> drop. Splitting the mantissa keeps both products in
 * 32 bits, and what is left of that shift merges with the rounding shift after it. */
static bool derive_rescaling(const rq_operand *operand, rq_operand_rescaling *rescaling) {
  const int32_t mantissa = operand->multiplier.mantissa;
  const int drop = 31 - operand->headroom, right = -operand->multiplier.exponent;
  const int low_shift = (int)rq_min(drop, 16), rest = drop - low_shift;
  if (operand->rounding == RQ_OPERAND_SIGN) return false;
  if (right < 0 || rest + right > 29 || reach_of(operand) * (mantissa >> low_shift) > 1 << 30) return false;
  const bool rounds_shift = right && operand->rounding != RQ_OPERAND_FLOORED;
  const bool rounds_product = !right || operand->rounding != RQ_OPERAND_ONCE;
  *rescaling = (rq_operand_rescaling){
      .zero_point = operand->zero_point,
      .high = mantissa >> low_shift,
      .low = mantissa & ((1 << low_shift) - 1),
      .low_offset = rounds_product && !rest ? 1 << (drop - 1) : 0,
      .low_shift = low_shift,
      .offset = (rounds_product ? (1 << rest) >> 1 : 0) + (rounds_shift ? 1 << (rest + right - 1) : 0),
      .away = rounds_product && rounds_shift ? 1 << rest : 0,
      .shift = rest + right,
  };
  if (!rescaling->low && rescaling->high % (1 << rescaling->shift) == 0) /* nothing is rounded */
    *rescaling = (rq_operand_rescaling){.zero_point = operand->zero_point,
                                        .high = rescaling->high >> rescaling->shift};
  return true;
}

static int64_t scaled_reach_of(const rq_operand *operand) {
  return rq_rescale_twice((int32_t)(reach_of(operand) << operand->headroom), operand->multiplier) + 1;
}

/* Fills the plan's rescalings and bounds the combined results; false if they are beyond the 32-bit loops. */
static bool plan_combination(rq_binary_plan *plan, int64_t *bound) {
  const rq_binary *binary = &plan->binary;
  const rq_operand *a = &binary->a, *b = binary->kind == RQ_BINARY_FIRST ? a : &binary->b;
  const bool has_byte_slopes = binary->kind == RQ_BINARY_PRELU && a->dtype == RQ_INT16 && b->dtype == RQ_INT8;
  if (!rq_dtype_in(a->dtype, RQ_CODES) || (b->dtype != a->dtype && !has_byte_slopes)) return false;
  const bool has_zero_points = a->zero_point || (b->zero_point && !has_byte_slopes);
  if (a->dtype == RQ_INT16 && has_zero_points && binary->kind != RQ_BINARY_FIRST) return false;
  if (a->headroom < 0 || b->headroom < 0) return false;
  plan->rescalings[0].zero_point = a->zero_point;
  plan->rescalings[1].zero_point = b->zero_point;
  switch (is_comparison(binary) ? RQ_BINARY_SUB : binary->kind) {
    case RQ_BINARY_PRELU:
    case RQ_BINARY_FIRST: *bound = reach_of(a); return true;
    case RQ_BINARY_MUL: *bound = reach_of(a) * reach_of(b); return true;
    case RQ_BINARY_ADD:
    case RQ_BINARY_SUB:
      *bound = scaled_reach_of(a) + scaled_reach_of(b);
      if (*bound > INT32_MAX) return false;
      break;
    case RQ_BINARY_SQUARED_DIFFERENCE:
      *bound = scaled_reach_of(a) + scaled_reach_of(b);
      if (*bound > (a->dtype == RQ_INT16 ? ROOT_OF_INT32_MAX : INT16_MAX)) return false;
      *bound *= *bound;
      break;
    default: return false;
  }
  return derive_rescaling(a, &plan->rescalings[0]) && derive_rescaling(b, &plan->rescalings[1]);
}

static void pack_epilogue(const rq_binary *binary, rq_multiplier multiplier, int64_t bound, rq_cpu cpu,
                          rq_epilogue *epilogue) {
  rq_multiplier multipliers[RQ_CHANNEL_GROUP];
  for (size_t i = 0; i < RQ_CHANNEL_GROUP; i++) multipliers[i] = multiplier;
  const rq_requant requant = {binary->rounding, multipliers, binary->zero_point, binary->min, binary->max};
  rq_pack_epilogue(epilogue, &requant, binary->output_type, 0, RQ_CHANNEL_GROUP, (uint64_t)bound, cpu);
}

static bool plan_stages(rq_binary_plan *plan, rq_cpu cpu) {
  const rq_binary *binary = &plan->binary;
  int64_t bound;
  if (!plan_combination(plan, &bound)) return false;
  if (is_comparison(binary)) return true;
  pack_epilogue(binary, binary->multiplier, bound, cpu, &plan->epilogue);
  if (binary->kind == RQ_BINARY_PRELU)
    pack_epilogue(binary, binary->negative_multiplier, bound * reach_of(&binary->b), cpu,
                  &plan->negative_epilogue);
  plan->finish = rq_choose_epilogue(cpu);
  return true;
}

/* The loop for operands that are not rescaled; NULL if there is none. */
static rq_span_fn *plain_loop_for(const rq_binary *binary, const rq_loops *loops) {
  const rq_dtype dtype = binary->a.dtype;
  if (is_comparison(binary))
    return rq_dtype_in(dtype, RQ_F32 | RQ_I16 | RQ_INDICES | RQ_B8) ? loops->compare : NULL;
  if (dtype == RQ_FLOAT32) return binary->kind <= RQ_BINARY_FLOOR_MOD ? loops->combine_floats : NULL;
  static const rq_dtypes takes[RQ_BINARY_EQUAL] = {
      [RQ_BINARY_ADD] = RQ_INDICES,
      [RQ_BINARY_SUB] = RQ_INDICES,
      [RQ_BINARY_MUL] = RQ_INDICES | RQ_U32,
      [RQ_BINARY_DIV] = RQ_INDICES,
      [RQ_BINARY_SQUARED_DIFFERENCE] = RQ_INDICES,
      [RQ_BINARY_MAXIMUM] = RQ_CODES | RQ_INDICES,
      [RQ_BINARY_MINIMUM] = RQ_CODES | RQ_INDICES,
      [RQ_BINARY_FLOOR_DIV] = RQ_INDICES,
      [RQ_BINARY_FLOOR_MOD] = RQ_INDICES,
      [RQ_BINARY_AND] = RQ_B8,
      [RQ_BINARY_OR] = RQ_B8,
      [RQ_BINARY_XOR] = RQ_CODES | RQ_INDICES | RQ_U16 | RQ_U32,
      [RQ_BINARY_RIGHT_SHIFT] = RQ_INDICES | RQ_U32,
  };
  return rq_dtype_in(dtype, takes[binary->kind]) && isinf(binary->float_min) ? loops->combine_integers : NULL;
}

void rq_plan_binary(const rq_binary *binary, rq_cpu cpu, rq_binary_plan *plan) {
  *plan = (rq_binary_plan){
      .binary = *binary, .apply = rq_binary_ref, .kernel = "loop ref", .used_bytes = sizeof *plan};
  if (!cpu) return;
  const rq_loops *loops = rq_choose_loops(cpu);
  rq_span_fn *loop = !binary->quantized              ? plain_loop_for(binary, loops)
                     : binary->kind == RQ_BINARY_DIV ? loops->divide_codes
                                                     : NULL;
  if (loop) {
    plan->apply = loop;
    plan->used_bytes = sizeof plan->binary;
    plan->kernel = loops->name;
  } else if (rq_fit_linear_sum(binary, &plan->sum)) {
    const rq_linear_sum_kernel *kernel = rq_choose_linear_sum(cpu);
    plan->add = kernel->run;
    plan->apply = apply_sum;
    plan->kernel = kernel->name;
  } else if (binary->quantized && plan_stages(plan, cpu)) {
    plan->combine = loops->combine_codes;
    plan->replace_negatives = loops->replace_negatives;
    plan->compare = loops->compare;
    plan->apply = is_comparison(binary) ? apply_comparison : apply_stages;
    plan->kernel = loops->name;
  }
}
