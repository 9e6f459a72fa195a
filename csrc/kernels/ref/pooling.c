/* The reference kernels of pooling and reduction.
 *
 * [LiteRT internal/reference/integer_ops/pooling.h AveragePool]
 * [LiteRT internal/reference/integer_ops/pooling.h MaxPool] */
#include "kernels/pooling.h"

#include <assert.h>

#include "base/numbers.h"
#include "kernels/values.h"
#include "quant/fixed_point.h"

static size_t position(const rq_patches *patches, size_t result, size_t row, size_t col) {
  const size_t window = result / patches->channels, channel = result % patches->channels;
  return window * patches->window_stride + row * patches->row_stride + col * patches->col_stride + channel;
}

void rq_pool_max_ref(const rq_patches *patches, const void *in, float min, float max, void *out) {
  for (size_t i = 0; i < patches->count * patches->channels; i++) {
    float greatest = min;
    for (size_t row = 0; row < patches->rows; row++) {
      for (size_t col = 0; col < patches->cols; col++) {
        const float value = rq_load_value(patches->dtype, in, position(patches, i, row, col));
        if (value > greatest) greatest = value;
      }
    }
    rq_store_value(patches->dtype, out, i, greatest < max ? greatest : max);
  }
}

void rq_pool_sum_ref(const rq_patches *patches, const void *in, void *sums) {
  for (size_t i = 0; i < patches->count * patches->channels; i++) {
    float real = 0;
    int64_t whole = 0;
    for (size_t row = 0; row < patches->rows; row++) {
      for (size_t col = 0; col < patches->cols; col++) {
        if (patches->dtype == RQ_FLOAT32)
          real += ((const float *)in)[position(patches, i, row, col)];
        else
          whole += rq_load_int(patches->dtype, in, position(patches, i, row, col));
      }
    }
    if (patches->dtype == RQ_FLOAT32)
      ((float *)sums)[i] = real;
    else
      ((int32_t *)sums)[i] = rq_wrap32(whole);
  }
}

void rq_pool_divide_ref(rq_dtype dtype, size_t count, const void *sums, int32_t divisor, float min, float max,
                        void *out) {
  assert(divisor >= 1);
  for (size_t i = 0; i < count; i++) {
    const float mean = dtype == RQ_FLOAT32 ? ((const float *)sums)[i] / (float)divisor
                                           : (float)rq_rounding_divide(((const int32_t *)sums)[i], divisor);
    rq_store_value(dtype, out, i, rq_clamp_float(mean, min, max));
  }
}

void rq_sum_rows_ref(rq_dtype dtype, size_t rows, size_t length, size_t stride, const void *in, void *sums) {
  const rq_patches patches = {
      dtype,         .channels = 1,          .rows = 1, .cols = length, .col_stride = 1,
      .count = rows, .window_stride = stride};
  rq_pool_sum_ref(&patches, in, sums);
}
