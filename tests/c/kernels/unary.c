/* The look-up, L2 normalization, the float functions, and the conversions between floats and codes. */
#include <math.h>
#include <string.h>

#include "base/reals.h"
#include "checker.h"
#include "kernels/convert.h"
#include "kernels/lookup.h"
#include "kernels/loops.h"

CHECK(lookup) {
  const size_t count = check_size(600);
  const uint8_t *table = check_buffer(RQ_LOOKUP_ENTRIES), *in = check_values(RQ_UINT8, count);
  for (size_t i = 0; i < RQ_LOOKUP_ENTRIES; i++) ((uint8_t *)table)[i] = (uint8_t)check_int(0, 255);
  uint8_t *expected = check_buffer(count), *actual = check_buffer(count);
  TIME_REFERENCE(for (size_t i = 0; i < count; i++) expected[i] = table[in[i]]);
  if (check_one_in(2)) in = memcpy(actual, in, count);
  check_describe("%zu bytes", count);
  TIME_KERNEL(rq_choose_lookup(cpu)->run(table, count, in, actual));
  return check_equal(RQ_UINT8, expected, actual, count);
}

CHECK(l2_normalization) {
  const rq_dtype dtype = check_one_in(2) ? RQ_INT8 : RQ_UINT8;
  const int32_t least = rq_dtype_min(dtype), zero_point = least + (int32_t)check_int(0, 255);
  const size_t count = check_size(check_one_in(30) ? 70000 : 300);
  const int32_t factor = 1 << check_int(0, 16);
  const double exponent = check_real(-31, -1); /* a whole one puts results on ties */
  const rq_multiplier multiplier = rq_make_multiplier(exp2(check_one_in(2) ? ceil(exponent) : exponent));
  check_describe("%zu %s, times %d and %.17g", count, rq_dtype_name(dtype), factor, multiplier.real);
  const void *in = check_values(dtype, count);
  void *expected = check_buffer(count), *actual = check_buffer(count);
  int64_t expected_sum = 0, sum = 0;
  for (size_t i = 0; i < count; i++) {
    const int32_t value = (int32_t)rq_load_int(dtype, in, i) - zero_point;
    expected_sum += (int64_t)value * value;
    rq_store_int(dtype, expected, i,
                 least + rq_clamp(128 + rq_rescale_twice(value * factor, multiplier), 0, 255));
  }
  TIME_KERNEL(sum = rq_choose_loops(cpu)->sum_squares(dtype, zero_point, count, in));
  TIME_KERNEL(rq_choose_loops(cpu)->rescale_bytes(dtype, zero_point, factor, multiplier, count, in, actual));
  return sum == expected_sum && check_equal(dtype, expected, actual, count);
}

static float random_float(void) {
  static const float special[] = {0,   -0.0F, INFINITY, -INFINITY, NAN,    88.7F, 88.8F,
                                  -87, -104,  3e38F,    -3e38F,    1e-40F, 1};
  if (check_one_in(20)) return special[check_int(0, RQ_COUNT_OF(special) - 1)];
  if (check_one_in(20)) return (float)(acos(0) * (double)(check_int(1, 1 << 21) >> check_int(0, 20)));
  return (float)ldexp(check_real(-1, 1), (int)check_int(check_one_in(4) ? -30 : 0, 7));
}

static bool keeps_contract(rq_math_kind kind, float x, float expected, float actual) {
  if (isnan(x)) return isnan(actual);
  const bool is_gated = kind == RQ_MATH_GELU || kind == RQ_MATH_GELU_TANH ||
                        (kind >= RQ_MATH_HARD_SWISH && kind <= RQ_MATH_HARD_SWISH_FUSED);
  if (is_gated && !(fabsf(x) < 1e37F)) return true; /* the reference itself overflows */
  if (!isfinite(expected)) return isnan(expected) ? isnan(actual) : actual == expected;
  return fabs((double)actual - expected) <= 2e-6 * fabsf(is_gated ? x : expected) + 1e-30;
}

CHECK(float_math) {
  const rq_math math = {(rq_math_kind)check_int(0, RQ_MATH_COUNT - 1), -1, 6, (float)check_real(-1, 1)};
  const size_t count = check_size(200);
  float *in = check_buffer(count * sizeof *in), *actual = check_buffer(count * sizeof *actual);
  for (size_t i = 0; i < count; i++) actual[i] = in[i] = random_float();
  float *reference = check_buffer(count * sizeof *reference);
  const bool in_place = check_one_in(2) && !check_is_timing();
  TIME_REFERENCE(rq_math_ref(&math, count, in, reference));
  TIME_KERNEL(rq_choose_math(cpu)(&math, count, in_place ? actual : in, actual));
  for (size_t i = 0; i < count; i++) {
    const float expected = reference[i];
    float alone;
    rq_choose_math(cpu)(&math, 1, &in[i], &alone);
    if (keeps_contract(math.kind, in[i], expected, actual[i]) && (alone == actual[i] || isnan(alone)))
      continue;
    check_describe("function %d of %.9g is %.9g, or %.9g alone, not %.9g", math.kind, in[i], actual[i], alone,
                   expected);
    return false;
  }
  return true;
}

static rq_conversion random_conversion(void) {
  static const rq_dtype dtypes[] = {RQ_INT4, RQ_INT8, RQ_UINT8, RQ_INT16};
  const rq_dtype dtype = dtypes[check_int(0, RQ_COUNT_OF(dtypes) - 1)];
  const rq_conversion conversion = {dtype, check_one_in(2) ? 0.25F : (float)check_real(1e-4, 2),
                                    (int32_t)check_int(rq_dtype_min(dtype), rq_dtype_max(dtype)),
                                    check_one_in(2)};
  check_describe("%s, scale %.9g, zero point %d", rq_dtype_name(dtype), conversion.scale,
                 conversion.zero_point);
  return conversion;
}

CHECK(quantize) {
  const rq_conversion conversion = random_conversion();
  const size_t count = check_size(300), bytes = count * rq_dtype_size(conversion.dtype);
  float *values = check_buffer(count * sizeof *values);
  for (size_t i = 0; i < count; i++) {
    const float tie = ((float)(check_int(-300, 300) >> check_int(0, 9)) + 0.5F) * conversion.scale;
    values[i] = check_one_in(2) ? random_float() : nextafterf(tie, tie * (float)check_int(0, 2));
  }
  void *expected = check_buffer(bytes), *actual = check_buffer(bytes);
  const void *in = values;
  TIME_REFERENCE(rq_quantize_ref(&conversion, count, &in, expected));
  TIME_KERNEL(rq_choose_loops(cpu)->quantize(&conversion, count, &in, actual));
  return check_equal(conversion.dtype, expected, actual, count);
}

CHECK(dequantize) {
  rq_conversion conversion = random_conversion();
  const size_t count = check_size(300);
  const void *in = check_values(conversion.dtype, count);
  if (conversion.dtype == RQ_INT16 && check_one_in(2)) conversion.dtype = RQ_FLOAT16;
  float *expected = check_buffer(count * sizeof *expected), *actual = check_buffer(count * sizeof *actual);
  TIME_REFERENCE(rq_dequantize_ref(&conversion, count, &in, expected));
  TIME_KERNEL(rq_choose_loops(cpu)->dequantize(&conversion, count, &in, actual));
  for (size_t i = 0; i < count; i++)
    if (isnan(expected[i]) && isnan(actual[i])) expected[i] = actual[i] = 0;
  return check_equal(RQ_UINT32, expected, actual, count);
}
