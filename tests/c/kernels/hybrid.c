/* The float ends of hybrid operators. */
#include "kernels/hybrid.h"

#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "checker.h"

static float *activations(size_t count) {
  static const float unusual[] = {NAN, INFINITY, -INFINITY, 0x1p-140F, 3e38F};
  float *values = check_values(RQ_FLOAT32, count);
  if (check_one_in(3)) { /* with a range that makes the scale 1, these are ties and their neighbours */
    for (size_t i = 0; i < count; i++) {
      values[i] = (float)check_int(-127, 126) + 0.5F;
      if (check_one_in(2)) values[i] = nextafterf(values[i], 0);
    }
    values[0] = check_one_in(2) ? -127 : -128;
    values[count - 1] = 127;
  }
  if (check_one_in(4))
    values[check_int(0, (int64_t)count - 1)] = unusual[check_int(0, RQ_COUNT_OF(unusual) - 1)];
  return values;
}

CHECK(hybrid_quantize) {
  const rq_hybrid_kernels *kernels = rq_choose_hybrid_kernels(cpu);
  const size_t count = check_size(200);
  const rq_dynamic_mode mode = (rq_dynamic_mode)check_int(RQ_DYNAMIC_SYMMETRIC, RQ_DYNAMIC_ASYMMETRIC_EVEN);
  const rq_dtype dtype = (rq_dtype[]){RQ_INT8, RQ_UINT8, RQ_INT16}[check_int(0, 2)];
  check_describe("%zu values in mode %d", count, mode);
  const float *values = activations(count);
  const rq_bounds expected_range = rq_hybrid_range_ref(count, values), range = kernels->range(count, values);
  if (range.min != expected_range.min || range.max != expected_range.max) return false;

  const rq_dynamic_parameters parameters = rq_choose_dynamic(range, mode);
  void *expected = check_buffer(count * rq_dtype_size(dtype)),
       *actual = check_buffer(count * rq_dtype_size(dtype));
  TIME_REFERENCE(rq_hybrid_quantize_ref(count, values, &parameters, dtype, expected));
  TIME_KERNEL(kernels->quantize(count, values, &parameters, dtype, actual));
  return check_equal(dtype, expected, actual, count);
}

CHECK(hybrid_scale) {
  const size_t rows = check_size(5), channels = check_size(70), count = rows * channels;
  check_describe("%zu rows of %zu", rows, channels);
  const rq_hybrid_scaling scaling = {channels,
                                     check_values(RQ_FLOAT32, channels),
                                     check_one_in(3) ? NULL : check_values(RQ_FLOAT32, channels),
                                     (float)check_real(0, 1e-8),
                                     check_one_in(2) ? (rq_bounds){-1, 6} : (rq_bounds){-INFINITY, INFINITY},
                                     (int32_t)check_int(INT8_MIN, INT8_MAX),
                                     check_one_in(2) ? NULL : check_values(RQ_INT32, channels)};
  void *expected = check_values(RQ_INT32, count), *actual = check_buffer(count * sizeof(int32_t));
  memcpy(actual, expected, count * sizeof(int32_t));
  TIME_REFERENCE(rq_hybrid_scale_ref(rows, expected, &scaling));
  TIME_KERNEL(rq_choose_hybrid_kernels(cpu)->scale(rows, actual, &scaling));
  return check_equal(RQ_INT32, expected, actual, count);
}
