/* The broadcast walker and the kernels of two operands. */
#include "kernels/binary.h"

#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "base/shape.h"
#include "checker.h"

static void copy_span(const void *params, size_t count, const void *const *in, void *out) {
  const rq_dtype dtype = *(const rq_dtype *)params;
  for (size_t i = 0; i < count; i++) rq_store_int(dtype, out, i, rq_load_int(dtype, in[1], i));
}

static rq_shape random_operand_shape(const rq_shape *shape) {
  rq_shape operand = {.rank = check_one_in(2) ? shape->rank : (int)check_int(0, shape->rank)};
  for (int back = 0; back < operand.rank; back++)
    operand.dims[operand.rank - 1 - back] = check_one_in(2) ? 1 : rq_extent_from_end(shape, back);
  return operand;
}

static size_t source_of(size_t position, const rq_shape *shape, const rq_shape *operand) {
  size_t source = 0, stride = 1;
  for (int back = 0; back < operand->rank; back++) {
    const size_t extent = (size_t)rq_extent_from_end(operand, back);
    source += position % extent * stride;
    stride *= extent;
    position /= (size_t)rq_extent_from_end(shape, back);
  }
  return source;
}

CHECK(broadcast) {
  (void)cpu;
  static const rq_dtype dtypes[] = {RQ_UINT8, RQ_INT16, RQ_INT32, RQ_INT64};
  const rq_dtype dtype = dtypes[check_int(0, 3)];
  const size_t size = rq_dtype_size(dtype);
  rq_shape shape = {(int)check_int(0, RQ_MAX_RANK), {1, 1, 1, 1, 1, 1, 1, 1}};
  for (int i = 0; i < 2 * shape.rank; i++) {
    int32_t *extent = &shape.dims[check_int(0, shape.rank - 1)];
    *extent *=
        (int32_t)check_int(1, rq_min(check_one_in(4) ? 3000 : 5, 20000 / (int64_t)rq_shape_count(&shape)));
  }
  const rq_shape shapes[] = {random_operand_shape(&shape), random_operand_shape(&shape)};
  check_describe("%s %s to %s", rq_dtype_name(dtype), rq_shape_text(&shapes[1]).text,
                 rq_shape_text(&shape).text);

  rq_broadcast walk;
  rq_start_broadcast(&walk, &shape, size);
  const void *in[2];
  for (int i = 0; i < 2; i++) {
    rq_add_operand(&walk, &shapes[i], size);
    in[i] = check_values(dtype, rq_shape_count(&shapes[i]));
  }
  const size_t count = rq_shape_count(&shape);
  void *expected = check_buffer(count * size), *actual = check_buffer(count * size);
  for (size_t i = 0; i < count; i++)
    rq_store_int(dtype, expected, i, rq_load_int(dtype, in[1], source_of(i, &shape, &shapes[1])));
  TIME_KERNEL(rq_walk_broadcast(&walk, NULL, copy_span, &dtype, in, actual));
  return check_equal(dtype, expected, actual, count);
}

static bool plan_matches(const rq_binary *binary, rq_cpu cpu, size_t count, const void *a, const void *b) {
  const size_t bytes = count * rq_dtype_size(binary->output_type);
  const void *in[] = {a, b};
  void *expected = check_buffer(bytes), *actual = check_buffer(bytes);
  rq_binary_plan plan;
  rq_plan_binary(binary, cpu, &plan);
  check_describe("%s, kind %d of %zu %s, multipliers %.17g, %.17g and %.17g, rounding %d", plan.kernel,
                 binary->kind, count, rq_dtype_name(binary->a.dtype), binary->a.multiplier.real,
                 binary->b.multiplier.real, binary->multiplier.real, binary->rounding);
  TIME_REFERENCE(rq_binary_ref(binary, count, in, expected));
  TIME_KERNEL(plan.apply(&plan, count, in, actual));
  return check_equal(binary->output_type == RQ_FLOAT32 ? RQ_UINT32 : binary->output_type, expected, actual,
                     count);
}

CHECK(binary_floats) {
  const bool clamps = check_one_in(2);
  const rq_binary binary = {
      .kind = (rq_binary_kind)check_int(0, RQ_BINARY_FLOOR_MOD),
      .a.dtype = RQ_FLOAT32,
      .b.dtype = RQ_FLOAT32,
      .output_type = RQ_FLOAT32,
      .float_min = clamps ? -0.25F : -INFINITY,
      .float_max = clamps ? 0.5F : INFINITY,
  };
  const size_t count = check_size(200);
  float *a = check_values(RQ_FLOAT32, count), *b = check_values(RQ_FLOAT32, count);
  /* Quotients of every size, on whole numbers and next to them. */
  for (size_t i = 0; binary.kind >= RQ_BINARY_FLOOR_DIV && i < count; i += 2) {
    static const float special[] = {0, -0.0F, INFINITY, -INFINITY, 1e-44F, -3e38F, 3, -0.5F};
    if (check_one_in(4)) b[i] = special[check_int(0, RQ_COUNT_OF(special) - 1)];
    a[i] = b[i] * (float)(check_int(INT32_MIN, INT32_MAX) >> check_int(0, 31));
    if (check_one_in(2)) a[i] = nextafterf(a[i], check_one_in(2) ? INFINITY : -INFINITY);
    if (check_one_in(8)) a[i] = special[check_int(0, RQ_COUNT_OF(special) - 1)];
  }
  return plan_matches(&binary, cpu, count, a, b);
}

/* Comparisons, and arithmetic on integers that stand for themselves. */
CHECK(binary_plain) {
  static const rq_dtype dtypes[] = {RQ_INT8,   RQ_UINT8, RQ_INT16, RQ_INT32,  RQ_UINT16,
                                    RQ_UINT32, RQ_INT64, RQ_BOOL,  RQ_FLOAT32};
  static const rq_binary_kind kinds[] = {RQ_BINARY_ADD,
                                         RQ_BINARY_SUB,
                                         RQ_BINARY_MUL,
                                         RQ_BINARY_DIV,
                                         RQ_BINARY_SQUARED_DIFFERENCE,
                                         RQ_BINARY_MAXIMUM,
                                         RQ_BINARY_MINIMUM,
                                         RQ_BINARY_FLOOR_DIV,
                                         RQ_BINARY_FLOOR_MOD,
                                         RQ_BINARY_XOR,
                                         RQ_BINARY_RIGHT_SHIFT};
  const rq_dtype dtype = dtypes[check_int(0, RQ_COUNT_OF(dtypes) - 1)];
  const bool compares = dtype == RQ_FLOAT32 || check_one_in(3);
  const rq_binary binary = {
      .kind = compares           ? (rq_binary_kind)check_int(RQ_BINARY_EQUAL, RQ_BINARY_GREATER_EQUAL)
              : dtype == RQ_BOOL ? (rq_binary_kind)check_int(RQ_BINARY_AND, RQ_BINARY_OR)
                                 : kinds[check_int(0, RQ_COUNT_OF(kinds) - 1)],
      .a.dtype = dtype,
      .b.dtype = dtype,
      .output_type = compares ? RQ_BOOL : dtype,
      .float_min = !compares && check_one_in(8) ? 0 : -INFINITY,
      .float_max = INFINITY,
  };
  const size_t count = check_size(200), size = rq_dtype_size(dtype);
  char *a = check_values(dtype, count), *b = check_values(dtype, count);
  for (size_t i = 0; i < count; i += 3) memcpy(a + i * size, b + i * size, size);
  for (size_t i = 1; rq_dtype_in(dtype, RQ_INDICES) && i < count; i += 3) { /* quotients of every size */
    const int64_t most = dtype == RQ_INT32 ? INT32_MAX : INT64_MAX;
    rq_store_int(dtype, a, i, check_one_in(4) ? -most - 1 : check_int(-most, most));
    rq_store_int(dtype, b, i, check_int(-most, most) >> check_int(0, 8 * (int64_t)size - 1));
  }
  for (size_t i = 0; binary.kind == RQ_BINARY_RIGHT_SHIFT && i < count; i += 2)
    rq_store_int(dtype, b, i, check_int(-2, 65));
  if (dtype == RQ_FLOAT32) ((float *)a)[check_int(0, (int64_t)count - 1)] = NAN;
  return plan_matches(&binary, cpu, count, a, b);
}

/* In (0, 1]. Simple fractions put many results on ties. */
static double random_ratio(void) {
  return check_one_in(3) ? (double)check_int(1, 8) / 8 : exp2(check_real(check_one_in(4) ? -24 : -3, 0));
}

static rq_operand random_operand(rq_dtype dtype, int headroom, double ratio) {
  const int64_t zero_point = dtype == RQ_INT16 ? 0 : check_int(rq_dtype_min(dtype), rq_dtype_max(dtype));
  rq_operand operand = {dtype, (int32_t)zero_point, headroom, rq_make_multiplier(ratio / 2),
                        check_one_in(2) ? RQ_OPERAND_TWICE : check_int(0, RQ_OPERAND_FLOORED)};
  if (headroom > 7 && check_one_in(4)) { /* both shifts before the multiply */
    operand.headroom += operand.multiplier.exponent;
    operand.multiplier.exponent = 0;
  }
  return operand;
}

/* `unit` is the multiplier at which the results about fill the output's range. */
static rq_binary random_codes(rq_binary_kind kind, rq_dtype dtype, int headroom, double unit) {
  const int larger = (int)check_int(0, 2);
  rq_binary binary = {
      .kind = kind,
      .a = random_operand(dtype, headroom, larger == 0 ? 1 : random_ratio()),
      .b = random_operand(dtype, headroom, larger == 1 ? 1 : random_ratio()),
      .output_type = dtype,
      .quantized = true,
      .multiplier = rq_make_multiplier(ldexp(unit * random_ratio(), (int)check_int(0, 3))),
      .rounding = check_one_in(3) ? (rq_rounding)check_int(0, RQ_ROUND_FLOAT64) : RQ_ROUND_TWICE,
      .zero_point = random_operand(dtype, 0, 1).zero_point,
      .min = rq_dtype_min(dtype),
      .max = rq_dtype_max(dtype),
  };
  if (check_one_in(3)) binary.min = binary.zero_point;
  if (check_one_in(3)) binary.max = (int32_t)check_int(binary.min, binary.max);
  return binary;
}

CHECK(binary_codes) {
  static const rq_dtype dtypes[] = {RQ_INT8, RQ_UINT8, RQ_INT16};
  const rq_dtype dtype = dtypes[check_int(0, 2)];
  const bool is_wide = dtype == RQ_INT16;
  const int headroom = is_wide ? (int)check_int(12, 15) : (int)check_int(20, 22);
  rq_binary binary;
  switch (check_int(0, 4)) {
    case 0: binary = random_codes(RQ_BINARY_ADD, dtype, headroom, ldexp(1, -headroom)); break;
    case 1: binary = random_codes(RQ_BINARY_SUB, dtype, headroom, ldexp(1, -headroom)); break;
    case 2: binary = random_codes(RQ_BINARY_MUL, dtype, 0, is_wide ? 0x1p-15 : 0x1p-7); break;
    case 3:
      binary =
          random_codes(RQ_BINARY_SQUARED_DIFFERENCE, dtype, is_wide ? 0 : 7, is_wide ? 0x1p-15 : 0x1p-20);
      break;
    default: binary = random_codes(RQ_BINARY_FIRST, dtype, 0, 1); break;
  }
  if (binary.kind == RQ_BINARY_FIRST && check_one_in(2))
    binary.a.zero_point = (int32_t)check_int(rq_dtype_min(dtype), rq_dtype_max(dtype));
  const size_t count = check_size(2500);
  return plan_matches(&binary, cpu, count, check_values(dtype, count), check_values(dtype, count));
}

CHECK(binary_quotients) {
  const rq_dtype dtype = check_one_in(2) ? RQ_INT16 : check_one_in(2) ? RQ_INT8 : RQ_UINT8;
  const int exponent = (int)(check_one_in(4) ? check_int(-40, 40) : check_int(-4, 12));
  const rq_binary binary = random_codes(RQ_BINARY_DIV, dtype, 0, ldexp(1, exponent));
  const size_t count = check_size(2500);
  void *a = check_values(dtype, count), *b = check_values(dtype, count);
  for (size_t i = 0; i < count; i += 2) { /* magnitudes of every length */
    rq_store_int(dtype, a, i, rq_load_int(dtype, a, i) >> check_int(0, 15));
    rq_store_int(dtype, b, i, rq_load_int(dtype, b, i) >> check_int(0, 15));
  }
  return plan_matches(&binary, cpu, count, a, b);
}

/* Half the pairs are neighbours, at scales that are often equal, so that rounding decides them. */
CHECK(binary_compared_codes) {
  const rq_dtype dtype = check_one_in(2) ? RQ_INT16 : check_one_in(2) ? RQ_INT8 : RQ_UINT8;
  rq_binary binary = {
      .kind = (rq_binary_kind)check_int(RQ_BINARY_EQUAL, RQ_BINARY_GREATER_EQUAL),
      .a = random_operand(dtype, 8, ldexp(random_ratio(), (int)check_int(-14, 0))),
      .b = random_operand(dtype, 8, random_ratio()),
      .output_type = RQ_BOOL,
      .quantized = true,
      .max = 1,
  };
  if (check_one_in(2)) binary.b = binary.a;
  const size_t count = check_size(2500);
  void *a = check_values(dtype, count), *b = check_values(dtype, count);
  for (size_t i = 0; i < count; i += 2) rq_store_int(dtype, b, i, rq_load_int(dtype, a, i) ^ check_int(0, 3));
  return plan_matches(&binary, cpu, count, a, b);
}

CHECK(binary_prelu) {
  static const rq_dtype dtypes[] = {RQ_INT8, RQ_UINT8, RQ_INT16};
  const rq_dtype dtype = dtypes[check_int(0, 2)];
  rq_binary binary = random_codes(RQ_BINARY_PRELU, dtype, 0, 1);
  if (dtype == RQ_INT16 && check_one_in(2)) binary.b = random_operand(RQ_INT8, 0, 1);
  binary.negative_multiplier = rq_make_multiplier(4 * random_ratio() / rq_dtype_max(binary.b.dtype));
  const size_t count = check_size(2500);
  return plan_matches(&binary, cpu, count, check_values(dtype, count), check_values(binary.b.dtype, count));
}

/* A linear sum that was fitted wrongly errs at only a pair or two, so every pair is tried. */
CHECK(binary_sum_of_all_pairs) {
  enum { PAIRS = 1 << 16 };
  const rq_binary binary = random_codes(check_one_in(2) ? RQ_BINARY_ADD : RQ_BINARY_SUB,
                                        check_one_in(2) ? RQ_INT8 : RQ_UINT8, 20, 0x1p-20);
  uint8_t *a = check_buffer(PAIRS), *b = check_buffer(PAIRS);
  for (size_t i = 0; i < PAIRS; i++) {
    a[i] = (uint8_t)i;
    b[i] = (uint8_t)(i >> 8);
  }
  return plan_matches(&binary, cpu, PAIRS, a, b);
}
