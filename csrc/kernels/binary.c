/* Chooses the kernel for an element-wise operator of two operands. Floats take a vectorized loop, and most
 * 8-bit sums the one linear form of linear_sum.h. Other codes go in two stages, 1024 at a time: a loop
 * combines the operands into int32, and the convolutions' epilogue requantizes that. The rest is left to
 * the reference. */
#include "kernels/binary.h"

#include "base/dtype.h"
#include "kernels/loops.h"

enum { STAGE = 64 * RQ_CHANNEL_GROUP };

static void apply_sum(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary_plan *plan = params;
  plan->add(&plan->sum, count, in[0], in[1], out);
}

static void apply_stages(const void *params, size_t count, const void *const *in, void *out) {
  const rq_binary_plan *plan = params;
  const rq_binary *binary = &plan->binary;
  const size_t in_size = rq_dtype_size(binary->a.dtype), out_size = rq_dtype_size(binary->output_type);
  const char *a = in[0], *b = binary->kind == RQ_BINARY_FIRST ? a : in[1];
  alignas(RQ_ALIGNMENT) int32_t results[STAGE];
  for (size_t at = 0; at < count; at += STAGE) {
    const size_t n = rq_min_size(count - at, STAGE), rest = n % RQ_CHANNEL_GROUP, whole = n - rest;
    char *to = (char *)out + at * out_size;
    plan->combine(binary->kind, binary->a.dtype, plan->rescalings, n, a + at * in_size, b + at * in_size,
                  results);
    if (whole)
      plan->finish(&plan->epilogue, results, whole / RQ_CHANNEL_GROUP, RQ_CHANNEL_GROUP, to,
                   RQ_CHANNEL_GROUP * out_size);
    if (rest) plan->finish(&plan->epilogue, results + whole, 1, rest, to + whole * out_size, 0);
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
  if (!rq_dtype_in(a->dtype, RQ_CODES) || b->dtype != a->dtype) return false;
  if (a->dtype == RQ_INT16 && (a->zero_point || b->zero_point)) return false;
  if (a->headroom < 0 || b->headroom < 0) return false;
  plan->rescalings[0].zero_point = a->zero_point;
  plan->rescalings[1].zero_point = b->zero_point;
  switch (binary->kind) {
    case RQ_BINARY_FIRST: *bound = reach_of(a); return true;
    case RQ_BINARY_MUL: *bound = reach_of(a) * reach_of(b); return true;
    case RQ_BINARY_ADD:
    case RQ_BINARY_SUB:
      *bound = scaled_reach_of(a) + scaled_reach_of(b);
      if (*bound > INT32_MAX) return false;
      break;
    case RQ_BINARY_SQUARED_DIFFERENCE:
      *bound = scaled_reach_of(a) + scaled_reach_of(b);
      if (*bound > INT16_MAX) return false;
      *bound *= *bound;
      break;
    default: return false;
  }
  return derive_rescaling(a, &plan->rescalings[0]) && derive_rescaling(b, &plan->rescalings[1]);
}

static bool plan_stages(rq_binary_plan *plan, rq_cpu cpu) {
  const rq_binary *binary = &plan->binary;
  int64_t bound;
  if (!plan_combination(plan, &bound)) return false;
  rq_multiplier multipliers[RQ_CHANNEL_GROUP];
  for (size_t i = 0; i < RQ_CHANNEL_GROUP; i++) multipliers[i] = binary->multiplier;
  const rq_requant requant = {binary->rounding, multipliers, binary->zero_point, binary->min, binary->max};
  rq_pack_epilogue(&plan->epilogue, &requant, binary->output_type, 0, RQ_CHANNEL_GROUP, (uint64_t)bound, cpu);
  plan->finish = rq_choose_epilogue(cpu);
  return true;
}

void rq_plan_binary(const rq_binary *binary, rq_cpu cpu, rq_binary_plan *plan) {
  *plan = (rq_binary_plan){.binary = *binary, .apply = rq_binary_ref, .kernel = "loop ref"};
  if (!cpu) return;
  const rq_loops *loops = rq_choose_loops(cpu);
  if (binary->a.dtype == RQ_FLOAT32 && binary->kind <= RQ_BINARY_MINIMUM) {
    plan->apply = loops->combine_floats;
    plan->kernel = loops->name;
  } else if (rq_fit_linear_sum(binary, &plan->sum)) {
    const rq_linear_sum_kernel *kernel = rq_choose_linear_sum(cpu);
    plan->add = kernel->run;
    plan->apply = apply_sum;
    plan->kernel = kernel->name;
  } else if (binary->quantized && plan_stages(plan, cpu)) {
    plan->combine = loops->combine_codes;
    plan->apply = apply_stages;
    plan->kernel = loops->name;
  }
}
