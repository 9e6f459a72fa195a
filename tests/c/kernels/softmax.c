/* Checks softmax of 8-bit codes, int16 codes and floats. */
#include "kernels/softmax.h"

#include <math.h>

#include "checker.h"

static size_t draw_length(void) { return check_size(check_one_in(16) ? 9000 : 100); }

static void *weights_for(size_t length) {
  return check_aligned_buffer(rq_round_up(length, 16) * sizeof(int32_t));
}

CHECK(softmax8) {
  const rq_dtype from = check_one_in(2) ? RQ_INT8 : RQ_UINT8, to = check_one_in(3) ? RQ_INT16 : from;
  const size_t length = draw_length();
  const double step = exp2(check_real(-12, 6));
  check_describe("%zu of %s to %s, step %g", length, rq_dtype_name(from), rq_dtype_name(to), step);
  rq_softmax8 softmax;
  rq_derive_softmax8(step, &softmax);
  const void *in = check_values(from, length);
  void *expected = check_buffer(length * rq_dtype_size(to)),
       *actual = check_buffer(length * rq_dtype_size(to));
  void *weights = weights_for(length);
  TIME_REFERENCE(rq_softmax8_ref(&softmax, length, from, in, to, expected, weights));
  TIME_KERNEL(rq_choose_softmax(cpu)->of_bytes(&softmax, length, from, in, to, actual, weights));
  return check_equal(to, expected, actual, length);
}

CHECK(softmax16) {
  const size_t length = draw_length();
  const double exponent = check_real(-20, 6); /* a whole one puts the rescaling on ties */
  const double step = 10.0 / UINT16_MAX * exp2(13 + (check_one_in(2) ? round(exponent) : exponent));
  check_describe("%zu values, step %g", length, step);
  rq_softmax16 softmax;
  rq_derive_softmax16(step, check_one_in(2), check_one_in(2), &softmax);
  const int16_t *in = check_values(RQ_INT16, length);
  int16_t *expected = check_buffer(length * sizeof *in), *actual = check_buffer(length * sizeof *in);
  void *weights = weights_for(length);
  TIME_REFERENCE(rq_softmax16_ref(&softmax, length, in, expected, weights));
  TIME_KERNEL(rq_choose_softmax(cpu)->of_int16(&softmax, length, in, actual, weights));
  return check_equal(RQ_INT16, expected, actual, length);
}

CHECK(softmax_f32) {
  const size_t length = check_size(300);
  const float beta = (float)exp2(check_real(-2, 7));
  check_describe("%zu values, beta %g", length, beta);
  float *in = check_values(RQ_FLOAT32, length);
  if (length > 1 && check_one_in(2)) in[check_int(0, (int64_t)length - 1)] = -INFINITY;
  float *expected = check_buffer(length * sizeof *in), *actual = check_buffer(length * sizeof *in);
  void *weights = weights_for(length);
  TIME_REFERENCE(rq_softmax_f32_ref(rq_math_ref, beta, length, in, expected, weights));
  TIME_KERNEL(rq_choose_softmax(cpu)->of_floats(rq_choose_math(cpu), beta, length, in, actual, weights));
  return check_close(expected, actual, length, 1e-5);
}
