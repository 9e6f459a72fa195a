/* Checks the pooling and reduction kernels. */
#include "kernels/pooling.h"

#include <math.h>

#include "base/dtype.h"
#include "base/numbers.h"
#include "checker.h"

static rq_dtype draw_dtype(void) {
  return (rq_dtype[]){RQ_FLOAT32, RQ_INT8, RQ_UINT8, RQ_INT16}[check_int(0, 3)];
}

static void draw_limits(rq_dtype dtype, float *min, float *max) {
  const bool is_float = dtype == RQ_FLOAT32;
  *min = is_float ? -INFINITY : (float)rq_dtype_min(dtype);
  *max = is_float ? INFINITY : (float)rq_dtype_max(dtype);
  if (check_one_in(2)) return;
  *min = is_float ? (float)check_real(-1, 0.5) : (float)check_int((int64_t)*min, (int64_t)*max);
  *max = is_float ? (float)check_real(*min, 1) : (float)check_int((int64_t)*min, (int64_t)*max);
}

static const void *draw_patches(rq_patches *patches) {
  *patches = (rq_patches){draw_dtype(), check_size(check_one_in(4) ? 300 : 40), .rows = check_size(4),
                          .count = check_size(5)};
  patches->cols = check_one_in(2) ? patches->rows : check_size(9);
  patches->col_stride = patches->channels + (size_t)check_int(0, 2);
  patches->row_stride = patches->col_stride * check_size(12);
  patches->window_stride = patches->col_stride * check_size(3);
  check_describe("%s, %zu windows of %zu x %zu x %zu", rq_dtype_name(patches->dtype), patches->count,
                 patches->rows, patches->cols, patches->channels);
  return check_values(patches->dtype, (patches->count - 1) * patches->window_stride +
                                          (patches->rows - 1) * patches->row_stride +
                                          (patches->cols - 1) * patches->col_stride + patches->channels);
}

CHECK(pool_max) {
  rq_patches patches;
  const void *in = draw_patches(&patches);
  if (patches.dtype == RQ_FLOAT32 && check_one_in(2)) *(float *)in = NAN;
  float min, max;
  draw_limits(patches.dtype, &min, &max);
  const size_t count = patches.count * patches.channels, bytes = count * rq_dtype_size(patches.dtype);
  void *expected = check_buffer(bytes), *actual = check_buffer(bytes);
  TIME_REFERENCE(rq_pool_max_ref(&patches, in, min, max, expected));
  TIME_KERNEL(rq_choose_pooling(cpu)->max(&patches, in, min, max, actual));
  return check_equal(patches.dtype, expected, actual, count);
}

CHECK(pool_sum) {
  rq_patches patches;
  const void *in = draw_patches(&patches);
  const size_t count = patches.count * patches.channels;
  void *expected = check_buffer(count * sizeof(int32_t)), *actual = check_buffer(count * sizeof(int32_t));
  TIME_REFERENCE(rq_pool_sum_ref(&patches, in, expected));
  TIME_KERNEL(rq_choose_pooling(cpu)->sum(&patches, in, actual));
  return check_equal(RQ_INT32, expected, actual, count);
}

CHECK(pool_divide) {
  const rq_dtype dtype = draw_dtype();
  const size_t count = check_size(70);
  const int32_t divisor = (int32_t)check_int(1, check_one_in(4) ? INT32_MAX : 300);
  check_describe("%s, %zu sums over %d", rq_dtype_name(dtype), count, divisor);
  void *sums = check_values(dtype == RQ_FLOAT32 ? dtype : RQ_INT32, count);
  for (size_t i = 1; dtype != RQ_FLOAT32 && i < count; i++) {
    const int64_t tie = check_int(rq_dtype_min(dtype), rq_dtype_max(dtype)) * divisor + divisor / 2;
    ((int32_t *)sums)[i] = rq_clamp(tie + check_int(-1, 1), INT32_MIN, INT32_MAX);
  }
  float min, max;
  draw_limits(dtype, &min, &max);
  void *expected = check_buffer(count * rq_dtype_size(dtype)),
       *actual = check_buffer(count * rq_dtype_size(dtype));
  TIME_REFERENCE(rq_pool_divide_ref(dtype, count, sums, divisor, min, max, expected));
  TIME_KERNEL(rq_choose_pooling(cpu)->divide(dtype, count, sums, divisor, min, max, actual));
  return check_equal(dtype, expected, actual, count);
}

CHECK(sum_rows) {
  const rq_dtype dtype = draw_dtype();
  const size_t rows = check_size(40), length = check_size(check_one_in(3) ? 4 : 150);
  const size_t stride = length + (check_one_in(2) ? 0 : check_size(3));
  check_describe("%s, %zu rows of %zu", rq_dtype_name(dtype), rows, length);
  const void *in = check_values(dtype, (rows - 1) * stride + length);
  void *expected = check_buffer(rows * sizeof(int32_t)), *actual = check_buffer(rows * sizeof(int32_t));
  TIME_REFERENCE(rq_sum_rows_ref(dtype, rows, length, stride, in, expected));
  TIME_KERNEL(rq_choose_pooling(cpu)->sum_rows(dtype, rows, length, stride, in, actual));
  return dtype == RQ_FLOAT32 ? check_close(expected, actual, rows, 1e-4)
                             : check_equal(RQ_INT32, expected, actual, rows);
}
