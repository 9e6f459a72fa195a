/* Pooling and row sums, on AVX2.
 *
 * Takes channels in the widest groups that fit. A pixel's last group overlaps the one before it rather than
 * be partial, and pixels too small for any group go to the portable kernels. */
#include "kernels/pooling.h"

#include <string.h>

#include "base/numbers.h"
#include "kernels/avx2/lanes.h"
#include "kernels/loops/means.h"

RQ_INLINE __m256i broadcast(rq_dtype dtype, float value) {
  if (dtype == RQ_FLOAT32) return _mm256_castps_si256(_mm256_set1_ps(value));
  return dtype == RQ_INT16 ? _mm256_set1_epi16((int16_t)value) : _mm256_set1_epi8((char)(int)value);
}

RQ_INLINE __m256i lesser(rq_dtype dtype, __m256i a, __m256i b) {
  switch (dtype) {
    case RQ_INT8: return _mm256_min_epi8(a, b);
    case RQ_UINT8: return _mm256_min_epu8(a, b);
    case RQ_INT16: return _mm256_min_epi16(a, b);
    default: return _mm256_castps_si256(_mm256_min_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b)));
  }
}

RQ_INLINE __m256i load_bytes(size_t bytes, const void *from) {
  if (bytes == 32) return _mm256_loadu_si256(from);
  return _mm256_zextsi128_si256(bytes == 16 ? _mm_loadu_si128(from) : _mm_loadl_epi64(from));
}

RQ_INLINE void store_bytes(size_t bytes, void *to, __m256i values) {
  if (bytes == 32) _mm256_storeu_si256(to, values);
  if (bytes == 16) _mm_storeu_si128(to, _mm256_castsi256_si128(values));
  if (bytes == 8) _mm_storel_epi64(to, _mm256_castsi256_si128(values));
}

/* A channel group is 8, 16 or 32 bytes in one vector, or 128 in four. */
RQ_INLINE void max_channel_group(rq_dtype dtype, size_t channel_group_bytes, size_t rows, size_t cols,
                                 const rq_patches *patches, size_t window, size_t next, const void *in,
                                 __m256i least, __m256i most, void *out) {
  const size_t channel = rq_min_size(next, patches->channels - channel_group_bytes / rq_dtype_size(dtype));
  const size_t vectors = rq_divide_up(channel_group_bytes, 32), bytes = channel_group_bytes / vectors;
  const void *first = rq_value_at(dtype, in, window * patches->window_stride + channel);
  __m256i best[4] = {least, least, least, least};
  for (size_t row = 0; row < rows; row++) {
    for (size_t col = 0; col < cols; col++) {
      const char *pixel = rq_value_at(dtype, first, row * patches->row_stride + col * patches->col_stride);
      for (size_t i = 0; i < vectors; i++)
        best[i] = rq_avx2_greater(dtype, load_bytes(bytes, pixel + 32 * i), best[i]);
    }
  }
  char *result = rq_place_at(dtype, out, window * patches->channels + channel);
  for (size_t i = 0; i < vectors; i++) store_bytes(bytes, result + 32 * i, lesser(dtype, best[i], most));
}

/* Wide pixels are bound by memory, so they are read in order. Narrow ones gain more from a long inner loop.
 */
RQ_INLINE void max_channel_groups(rq_dtype dtype, size_t bytes, size_t rows, size_t cols,
                                  const rq_patches *patches, const void *in, float min, float max,
                                  void *out) {
  const size_t lanes = bytes / rq_dtype_size(dtype), channels = patches->channels;
  const __m256i least = broadcast(dtype, min), most = broadcast(dtype, max);
  if (bytes >= 32 && channels * rq_dtype_size(dtype) > 64) {
    for (size_t window = 0; window < patches->count; window++)
      for (size_t next = 0; next < channels; next += lanes)
        max_channel_group(dtype, bytes, rows, cols, patches, window, next, in, least, most, out);
  } else {
    for (size_t next = 0; next < channels; next += lanes)
      for (size_t window = 0; window < patches->count; window++)
        max_channel_group(dtype, bytes, rows, cols, patches, window, next, in, least, most, out);
  }
}

/* Unrolls the two usual windows. */
RQ_INLINE void max_sized(rq_dtype dtype, size_t bytes, const rq_patches *patches, const void *in, float min,
                         float max, void *out) {
  if (patches->rows == 2 && patches->cols == 2)
    max_channel_groups(dtype, bytes, 2, 2, patches, in, min, max, out);
  else if (patches->rows == 3 && patches->cols == 3)
    max_channel_groups(dtype, bytes, 3, 3, patches, in, min, max, out);
  else
    max_channel_groups(dtype, bytes, patches->rows, patches->cols, patches, in, min, max, out);
}

RQ_INLINE void max_typed(rq_dtype dtype, const rq_patches *given, const void *in, float min, float max,
                         void *out) {
  const rq_patches patches = *given; /* a copy, which no store to `out` can change */
  const size_t bytes = patches.channels * rq_dtype_size(dtype);
  if (bytes >= 128)
    max_channel_groups(dtype, 128, patches.rows, patches.cols, &patches, in, min, max, out);
  else if (bytes >= 32)
    max_sized(dtype, 32, &patches, in, min, max, out);
  else if (bytes >= 16)
    max_sized(dtype, 16, &patches, in, min, max, out);
  else if (bytes >= 8)
    max_channel_groups(dtype, 8, patches.rows, patches.cols, &patches, in, min, max, out);
  else
    rq_pool_max_scalar(given, in, min, max, out);
}

void rq_pool_max_avx2(const rq_patches *patches, const void *in, float min, float max, void *out) {
  switch (patches->dtype) {
    case RQ_INT8: max_typed(RQ_INT8, patches, in, min, max, out); break;
    case RQ_UINT8: max_typed(RQ_UINT8, patches, in, min, max, out); break;
    case RQ_INT16: max_typed(RQ_INT16, patches, in, min, max, out); break;
    default: max_typed(RQ_FLOAT32, patches, in, min, max, out); break;
  }
}

RQ_INLINE void sum_channel_groups(rq_dtype dtype, size_t vectors, size_t rows, size_t cols,
                                  const rq_patches *patches, const void *in, int32_t *sums) {
  const size_t lanes = 8 * vectors, channels = patches->channels;
  for (size_t window = 0; window < patches->count; window++) {
    for (size_t next = 0; next < channels; next += lanes) {
      const size_t channel = rq_min_size(next, channels - lanes);
      __m256i total[4] = {0};
      for (size_t row = 0; row < rows; row++) {
        const size_t first = window * patches->window_stride + row * patches->row_stride + channel;
        for (size_t col = 0; col < cols; col++) {
          const void *pixel = rq_value_at(dtype, in, first + col * patches->col_stride);
          for (size_t i = 0; i < vectors; i++)
            total[i] = rq_avx2_add(dtype, total[i], rq_avx2_widen(dtype, rq_value_at(dtype, pixel, 8 * i)));
        }
      }
      for (size_t i = 0; i < vectors; i++)
        store_bytes(32, sums + window * channels + channel + 8 * i, total[i]);
    }
  }
}

static void sum_few_floats(const rq_patches *patches, const float *in, float *sums) {
  const __m256i lanes = rq_avx2_first_lanes(patches->channels);
  for (size_t window = 0; window < patches->count; window++, in += patches->window_stride) {
    __m256 total = _mm256_setzero_ps();
    for (size_t row = 0; row < patches->rows; row++)
      for (size_t col = 0; col < patches->cols; col++)
        total = _mm256_add_ps(
            total, _mm256_maskload_ps(in + row * patches->row_stride + col * patches->col_stride, lanes));
    rq_avx2_narrow_some(RQ_FLOAT32, sums + window * patches->channels, _mm256_castps_si256(total),
                        patches->channels);
  }
}

RQ_INLINE void sum_typed(rq_dtype dtype, const rq_patches *given, const void *in, void *sums) {
  const rq_patches patches = *given;
  if (patches.channels >= 8 && patches.rows == 2 && patches.cols == 2)
    sum_channel_groups(dtype, 1, 2, 2, &patches, in, sums);
  else if (patches.channels >= 32)
    sum_channel_groups(dtype, 4, patches.rows, patches.cols, &patches, in, sums);
  else if (patches.channels >= 16)
    sum_channel_groups(dtype, 2, patches.rows, patches.cols, &patches, in, sums);
  else if (patches.channels >= 8)
    sum_channel_groups(dtype, 1, patches.rows, patches.cols, &patches, in, sums);
  else if (dtype == RQ_FLOAT32 && patches.channels > 1)
    sum_few_floats(&patches, in, sums);
  else
    rq_pool_sum_scalar(given, in, sums);
}

void rq_pool_sum_avx2(const rq_patches *patches, const void *in, void *sums) {
  switch (patches->dtype) {
    case RQ_INT8: sum_typed(RQ_INT8, patches, in, sums); break;
    case RQ_UINT8: sum_typed(RQ_UINT8, patches, in, sums); break;
    case RQ_INT16: sum_typed(RQ_INT16, patches, in, sums); break;
    default: sum_typed(RQ_FLOAT32, patches, in, sums); break;
  }
}

void rq_pool_divide_avx2(rq_dtype dtype, size_t count, const void *sums, int32_t divisor, float min,
                         float max, void *out) {
  divide_sums(dtype, count, sums, divisor, min, max, out);
}

/* Adds neighbouring values until each lane holds a 32-bit sum. */
RQ_INLINE __m256i partial_sums(rq_dtype dtype, __m256i values) {
  if (dtype == RQ_FLOAT32) return values;
  if (dtype == RQ_INT8) values = _mm256_maddubs_epi16(_mm256_set1_epi8(1), values);
  if (dtype == RQ_UINT8) values = _mm256_maddubs_epi16(values, _mm256_set1_epi8(1));
  return _mm256_madd_epi16(values, _mm256_set1_epi16(1));
}

/* A row's last vector overlaps the one before it, with the repeated bytes masked off. */
RQ_INLINE void sum_rows(rq_dtype dtype, size_t rows, size_t length, size_t stride, const void *in,
                        int32_t *sums) {
  const size_t bytes = length * rq_dtype_size(dtype), whole = (bytes - 1) / 32 * 32;
  const __m256i countdown = _mm256_setr_epi8(31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16,
                                             15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
  const __m256i fresh = _mm256_cmpgt_epi8(_mm256_set1_epi8((char)(bytes - whole)), countdown);
  for (size_t i = 0; i < rows; i++) {
    const char *row = rq_value_at(dtype, in, i * stride);
    __m256i total = partial_sums(dtype, _mm256_and_si256(load_bytes(32, row + bytes - 32), fresh));
    for (size_t at = 0; at < whole; at += 32)
      total = rq_avx2_add(dtype, total, partial_sums(dtype, load_bytes(32, row + at)));
    const int32_t bits = _mm256_cvtsi256_si32(rq_avx2_add_across(dtype, total));
    memcpy(sums + i, &bits, sizeof bits);
  }
}

void rq_sum_rows_avx2(rq_dtype dtype, size_t rows, size_t length, size_t stride, const void *in, void *sums) {
  if (length * rq_dtype_size(dtype) < 32) {
    rq_sum_rows_scalar(dtype, rows, length, stride, in, sums);
    return;
  }
  switch (dtype) {
    case RQ_INT8: sum_rows(RQ_INT8, rows, length, stride, in, sums); break;
    case RQ_UINT8: sum_rows(RQ_UINT8, rows, length, stride, in, sums); break;
    case RQ_INT16: sum_rows(RQ_INT16, rows, length, stride, in, sums); break;
    default: sum_rows(RQ_FLOAT32, rows, length, stride, in, sums); break;
  }
}
