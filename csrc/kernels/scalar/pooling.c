/* Portable pooling and row sums.
 *
 * Loops over a fixed group of channels, which compilers keep in vector registers. A pixel's last group
 * overlaps the one before it rather than be partial. */
#include "kernels/pooling.h"

#include <string.h>

#include "base/numbers.h"
#include "kernels/inline.h"
#include "kernels/loops/means.h"
#include "kernels/values.h"

enum { LANES = 16 };

typedef union {
  float real[LANES];
  uint32_t sum[LANES];
  int16_t code[LANES];
} channel_group;

RQ_INLINE void max_channel_group(rq_dtype dtype, size_t lanes, const rq_patches *patches, const void *in,
                                 float min, float max, void *out) {
  channel_group best = {0};
  for (size_t i = 0; i < lanes; i++) rq_store_value(dtype == RQ_FLOAT32 ? dtype : RQ_INT16, &best, i, min);
  for (size_t row = 0; row < patches->rows; row++) {
    for (size_t col = 0; col < patches->cols; col++) {
      const void *pixel = rq_value_at(dtype, in, row * patches->row_stride + col * patches->col_stride);
#pragma GCC unroll 1
      for (size_t i = 0; i < lanes; i++) {
        if (dtype == RQ_FLOAT32) {
          const float value = ((const float *)pixel)[i];
          best.real[i] = value > best.real[i] ? value : best.real[i];
        } else {
          const int16_t code = (int16_t)rq_load_int(dtype, pixel, i);
          best.code[i] = code > best.code[i] ? code : best.code[i];
        }
      }
    }
  }
  for (size_t i = 0; i < lanes; i++) {
    if (dtype == RQ_FLOAT32)
      ((float *)out)[i] = best.real[i] < max ? best.real[i] : max;
    else
      rq_store_int(dtype, out, i, best.code[i] < (int16_t)max ? best.code[i] : (int16_t)max);
  }
}

RQ_INLINE void sum_channel_group(rq_dtype dtype, size_t lanes, const rq_patches *patches, const void *in,
                                 void *sums) {
  channel_group total = {0};
  for (size_t row = 0; row < patches->rows; row++) {
    for (size_t col = 0; col < patches->cols; col++) {
      const void *pixel = rq_value_at(dtype, in, row * patches->row_stride + col * patches->col_stride);
#pragma GCC unroll 1
      for (size_t i = 0; i < lanes; i++) {
        if (dtype == RQ_FLOAT32)
          total.real[i] += ((const float *)pixel)[i];
        else
          total.sum[i] += (uint32_t)rq_load_int(dtype, pixel, i);
      }
    }
  }
  memcpy(sums, &total, lanes * sizeof(int32_t));
}

/* What to take of each window: its sum, or else its clamped maximum. */
typedef struct {
  bool sum;
  float min, max;
} fold;

RQ_INLINE void fold_channel_groups(rq_dtype dtype, size_t lanes, fold how, const rq_patches *patches,
                                   const void *in, void *out) {
  const size_t channels = patches->channels;
  for (size_t window = 0; window < patches->count; window++) {
    for (size_t next = 0; next < channels; next += lanes) {
      const size_t channel = rq_min_size(next, channels - lanes), result = window * channels + channel;
      const void *first = rq_value_at(dtype, in, window * patches->window_stride + channel);
      if (how.sum)
        sum_channel_group(dtype, lanes, patches, first, (int32_t *)out + result);
      else
        max_channel_group(dtype, lanes, patches, first, how.min, how.max, rq_place_at(dtype, out, result));
    }
  }
}

RQ_INLINE void fold_typed(rq_dtype dtype, fold how, const rq_patches *patches, const void *in, void *out) {
  if (patches->channels >= LANES)
    fold_channel_groups(dtype, LANES, how, patches, in, out);
  else
    fold_channel_groups(dtype, 1, how, patches, in, out);
}

RQ_INLINE void fold_windows(fold how, rq_patches patches, const void *in, void *out) {
  switch (patches.dtype) {
    case RQ_INT8: fold_typed(RQ_INT8, how, &patches, in, out); break;
    case RQ_UINT8: fold_typed(RQ_UINT8, how, &patches, in, out); break;
    case RQ_INT16: fold_typed(RQ_INT16, how, &patches, in, out); break;
    default: fold_typed(RQ_FLOAT32, how, &patches, in, out); break;
  }
}

void rq_pool_max_scalar(const rq_patches *patches, const void *in, float min, float max, void *out) {
  fold_windows((fold){.min = min, .max = max}, *patches, in, out);
}

void rq_pool_sum_scalar(const rq_patches *patches, const void *in, void *sums) {
  fold_windows((fold){.sum = true}, *patches, in, sums);
}

void rq_pool_divide_scalar(rq_dtype dtype, size_t count, const void *sums, int32_t divisor, float min,
                           float max, void *out) {
  divide_sums(dtype, count, sums, divisor, min, max, out);
}

RQ_INLINE int32_t sum_codes(rq_dtype dtype, size_t length, const void *row) {
  uint32_t sum = 0;
  for (size_t i = 0; i < length; i++) sum += (uint32_t)rq_load_int(dtype, row, i);
  return (int32_t)sum;
}

RQ_INLINE float sum_floats(size_t length, const float *row) {
  float lanes[4] = {0}, rest = 0;
  size_t i = 0;
  for (; i + 4 <= length; i += 4)
    for (size_t lane = 0; lane < 4; lane++) lanes[lane] += row[i + lane];
  for (; i < length; i++) rest += row[i];
  return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]) + rest;
}

RQ_INLINE void sum_rows(rq_dtype dtype, size_t rows, size_t length, size_t stride, const void *in,
                        void *restrict sums) {
  for (size_t i = 0; i < rows; i++) {
    const void *row = rq_value_at(dtype, in, i * stride);
    if (dtype == RQ_FLOAT32)
      ((float *)sums)[i] = sum_floats(length, row);
    else
      ((int32_t *)sums)[i] = sum_codes(dtype, length, row);
  }
}

/* Two classes and three colours are common, and too few for a loop of their own to pay. */
RQ_INLINE void sum_typed_rows(rq_dtype dtype, size_t rows, size_t length, size_t stride, const void *in,
                              void *sums) {
  if (length == 2 && stride == 2)
    sum_rows(dtype, rows, 2, 2, in, sums);
  else if (length == 3 && stride == 3)
    sum_rows(dtype, rows, 3, 3, in, sums);
  else
    sum_rows(dtype, rows, length, stride, in, sums);
}

void rq_sum_rows_scalar(rq_dtype dtype, size_t rows, size_t length, size_t stride, const void *in,
                        void *sums) {
  switch (dtype) {
    case RQ_INT8: sum_typed_rows(RQ_INT8, rows, length, stride, in, sums); break;
    case RQ_UINT8: sum_typed_rows(RQ_UINT8, rows, length, stride, in, sums); break;
    case RQ_INT16: sum_typed_rows(RQ_INT16, rows, length, stride, in, sums); break;
    default: sum_typed_rows(RQ_FLOAT32, rows, length, stride, in, sums); break;
  }
}
