/* Checks softmax of 8-bit codes, int16 codes and floats. */
#include "kernels/softmax.h"

#include <math.h>

#include "checker.h"

static size_t draw_length(void) { return check_size(check_one_in(16) ? 9000 : 100); }

static void *weights_for(size_t length) {
  return check_aligned_buffer(rq_round_up(length, 16) * sizeof(int32_t));
}

static bool totals_match(rq_code_totals expected, rq_code_totals actual) {
  return expected.top == actual.top && expected.sum == actual.sum;
}

static bool normalizes(rq_cpu cpu, rq_fraction fraction, size_t length, const int32_t *expected_weights,
                       const int32_t *weights, int32_t zero_point, rq_dtype dtype) {
  void *expected = check_buffer(length * rq_dtype_size(dtype)),
       *actual = check_buffer(length * rq_dtype_size(dtype));
  TIME_REFERENCE(rq_normalize_ref(fraction, length, expected_weights, zero_point, dtype, expected));
  TIME_KERNEL(rq_choose_softmax(cpu)->normalize(fraction, length, weights, zero_point, dtype, actual));
  return check_equal(dtype, expected, actual, length);
}

CHECK(softmax8) {
  const rq_dtype from = check_one_in(2) ? RQ_INT8 : RQ_UINT8, to = check_one_in(3) ? RQ_INT16 : from;
  const size_t length = draw_length();
  const double step = exp2(check_real(-12, 6));
  check_describe("%zu of %s to %s, step %g", length, rq_dtype_name(from), rq_dtype_name(to), step);
  rq_softmax8 softmax;
  rq_derive_softmax8(step, &softmax);
  const void *in = check_values(from, length);
  int32_t *expected_weights = weights_for(length), *weights = weights_for(length);
  rq_code_totals expected = {0}, actual = {0};
  TIME_REFERENCE(expected = rq_weigh8_ref(&softmax, length, from, in, expected_weights));
  TIME_KERNEL(actual = rq_choose_softmax(cpu)->weigh8(&softmax, length, from, in, weights));
  return totals_match(expected, actual) && normalizes(cpu, rq_softmax8_normalizer(actual.sum, to), length,
                                                      expected_weights, weights, rq_dtype_min(to), to);
}

CHECK(softmax16) {
  const size_t length = draw_length();
  const double exponent = check_real(-20, 6); /* a whole one puts the rescaling on ties */
  const double step = 10.0 / UINT16_MAX * exp2(13 + (check_one_in(2) ? round(exponent) : exponent));
  check_describe("%zu values, step %g", length, step);
  rq_softmax16 softmax;
  rq_derive_softmax16(step, check_one_in(2), check_one_in(2), &softmax);
  const int16_t *in = check_values(RQ_INT16, length);
  int32_t *expected_weights = weights_for(length), *weights = weights_for(length);
  rq_code_totals expected = {0}, actual = {0};
  TIME_REFERENCE(expected = rq_weigh16_ref(&softmax, length, in, expected_weights));
  TIME_KERNEL(actual = rq_choose_softmax(cpu)->weigh16(&softmax, length, in, weights));
  return totals_match(expected, actual) && normalizes(cpu, rq_softmax16_normalizer(&softmax, actual.sum),
                                                      length, expected_weights, weights, 0, RQ_INT16);
}

CHECK(softmax_f32) {
  const size_t length = check_size(300);
  const float beta = (float)exp2(check_real(-2, 7));
  check_describe("%zu values, beta %g", length, beta);
  float *in = check_values(RQ_FLOAT32, length);
  if (length > 1 && check_one_in(2)) in[check_int(0, (int64_t)length - 1)] = -INFINITY;
  float *expected = check_buffer(length * sizeof *in), *actual = check_buffer(length * sizeof *in);
  float *weights = weights_for(length);
  const rq_softmax_kernel *kernel = rq_choose_softmax(cpu);
  rq_float_totals expected_totals = {0};
  TIME_REFERENCE(expected_totals = rq_softmax_f32_ref(rq_math_ref, beta, length, in, expected, weights));
  weights = weights_for(length);
  TIME_KERNEL(kernel->of_floats(rq_choose_math(cpu), beta, length, in, actual, weights));
  const rq_float_totals totals = kernel->of_floats(rq_choose_math(cpu), beta, length, in, NULL, weights);
  return totals.top == expected_totals.top &&
         check_close(&expected_totals.sum, &totals.sum, 1, 1e-5 * expected_totals.sum) &&
         check_close(expected, actual, length, 1e-5);
}
