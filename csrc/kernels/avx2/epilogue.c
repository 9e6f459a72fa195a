/* Requantizes rows of sums and stores the codes, on AVX2. The arithmetic is in requant.h. */
#include <string.h>

#include "base/dtype.h"
#include "kernels/avx2/requant.h"
#include "kernels/contract.h"

typedef struct {
  const int32_t *sums;
  size_t rows, cols;
  char *out;
  size_t out_stride;
} job;

/* Stores the first `count` bytes, 1 to 16. */
RQ_INLINE void store_bytes(char *to, __m128i bytes, size_t count) {
  if (count == 16) {
    _mm_storeu_si128((__m128i *)to, bytes);
    return;
  }
  if (count & 8) {
    _mm_storel_epi64((__m128i *)to, bytes);
    bytes = _mm_unpackhi_epi64(bytes, bytes);
    to += 8;
  }
  uint64_t rest = (uint64_t)_mm_cvtsi128_si64(bytes);
  for (size_t size = 4; size; size /= 2) {
    if (!(count & size)) continue;
    memcpy(to, &rest, size);
    rest >>= 8 * size;
    to += size;
  }
}

RQ_INLINE __m256i scaled(const rq_epilogue *epilogue, const job *j, size_t row, size_t lane,
                         rq_scaling scaling) {
  return rq_avx2_scale(epilogue, lane, rq_avx2_load(j->sums + row * RQ_CHANNEL_GROUP + lane), scaling);
}

RQ_INLINE void store_row(const job *j, size_t r, __m256i low, __m256i high, rq_avx2_byte_range range) {
  const __m256i bytes = rq_avx2_to_bytes(low, high, low, high, range);
  store_bytes(j->out + r * j->out_stride,
              _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)), j->cols);
}

RQ_INLINE void finish_row(const rq_epilogue *epilogue, const job *j, size_t r, rq_avx2_byte_range range,
                          rq_scaling scaling) {
  store_row(j, r, scaled(epilogue, j, r, 0, scaling), scaled(epilogue, j, r, 8, scaling), range);
}

RQ_INLINE void finish_two_rows(const rq_epilogue *epilogue, const job *j, size_t r, size_t cols,
                               rq_avx2_byte_range range, rq_scaling scaling) {
  const __m256i bytes =
      rq_avx2_to_bytes(scaled(epilogue, j, r, 0, scaling), scaled(epilogue, j, r, 8, scaling),
                       scaled(epilogue, j, r + 1, 0, scaling), scaled(epilogue, j, r + 1, 8, scaling), range);
  const __m128i low = _mm256_castsi256_si128(bytes), high = _mm256_extracti128_si256(bytes, 1);
  store_bytes(j->out + r * j->out_stride, _mm_unpacklo_epi32(low, high), cols);
  store_bytes(j->out + (r + 1) * j->out_stride, _mm_unpackhi_epi32(low, high), cols);
}

/* For at most 8 columns. */
RQ_INLINE void finish_four_rows(const rq_epilogue *epilogue, const job *j, size_t r, size_t cols,
                                rq_avx2_byte_range range, rq_scaling scaling) {
  const __m256i bytes = rq_avx2_order_bytes(rq_avx2_to_bytes(
      scaled(epilogue, j, r, 0, scaling), scaled(epilogue, j, r + 1, 0, scaling),
      scaled(epilogue, j, r + 2, 0, scaling), scaled(epilogue, j, r + 3, 0, scaling), range));
  const __m128i halves[2] = {_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)};
  for (size_t i = 0; i < 4; i++)
    store_bytes(j->out + (r + i) * j->out_stride, i % 2 ? _mm_srli_si128(halves[i / 2], 8) : halves[i / 2],
                cols);
}

RQ_INLINE void finish_bytes(const rq_epilogue *epilogue, const job *j, rq_scaling scaling) {
  const rq_avx2_byte_range range = rq_avx2_byte_range_of(epilogue);
  size_t r = 0;
  if (j->cols == 16)
    for (; r + 2 <= j->rows; r += 2) finish_two_rows(epilogue, j, r, 16, range, scaling);
  else if (j->cols == 8)
    for (; r + 4 <= j->rows; r += 4) finish_four_rows(epilogue, j, r, 8, range, scaling);
  else if (j->cols < 8)
    for (; r + 4 <= j->rows; r += 4) finish_four_rows(epilogue, j, r, j->cols, range, scaling);
  for (; r < j->rows; r++) finish_row(epilogue, j, r, range, scaling);
}

/* `cols` columns from `lane` on, at most 8, as codes of 2 or 4 bytes. */
RQ_INLINE void finish_columns(const rq_epilogue *epilogue, const job *j, size_t lane, size_t cols,
                              size_t size, rq_scaling scaling) {
  for (size_t r = 0; r < j->rows; r++) {
    char *to = j->out + r * j->out_stride + lane * size;
    const __m256i codes = rq_avx2_to_codes(epilogue, scaled(epilogue, j, r, lane, scaling));
    const __m128i low = _mm256_castsi256_si128(codes), high = _mm256_extracti128_si256(codes, 1);
    store_bytes(to, size == 2 ? _mm_packs_epi32(low, high) : low, rq_min_size(cols * size, 16));
    if (cols * size > 16) store_bytes(to + 16, high, cols * size - 16);
  }
}

RQ_INLINE void finish_words(const rq_epilogue *epilogue, const job *j, rq_scaling scaling) {
  const size_t size = rq_dtype_size(epilogue->output_type);
  for (size_t lane = 0; lane < j->cols; lane += 8) {
    if (size == 2 && j->cols - lane >= 8)
      finish_columns(epilogue, j, lane, 8, 2, scaling);
    else
      finish_columns(epilogue, j, lane, rq_min_size(j->cols - lane, 8), size, scaling);
  }
}

RQ_INLINE void finish(const rq_epilogue *epilogue, const job *j, rq_scaling scaling) {
  const unsigned saved = rq_avx2_begin_scaling(scaling);
  if (scaling == RQ_SCALE_SPLIT || scaling == RQ_SCALE_SPLIT_AWAY ||
      rq_dtype_size(epilogue->output_type) == 1)
    finish_bytes(epilogue, j, scaling);
  else
    finish_words(epilogue, j, scaling);
  rq_avx2_end_scaling(scaling, saved);
}

__attribute__((noinline)) static void finish_rows(const rq_epilogue *restrict epilogue, const int32_t *sums,
                                                  size_t rows, size_t cols, void *restrict out,
                                                  size_t out_stride) {
  const job j = {sums, rows, cols, out, out_stride};
  switch (epilogue->scaling) {
    case RQ_SCALE_NONE: finish_words(epilogue, &j, RQ_SCALE_NONE); break;
    case RQ_SCALE_SPLIT: finish(epilogue, &j, RQ_SCALE_SPLIT); break;
    case RQ_SCALE_SPLIT_AWAY: finish(epilogue, &j, RQ_SCALE_SPLIT_AWAY); break;
    case RQ_SCALE_ONCE:
    case RQ_SCALE_TWICE_UP: finish(epilogue, &j, RQ_SCALE_ONCE); break;
    case RQ_SCALE_TWICE: finish(epilogue, &j, RQ_SCALE_TWICE); break;
    case RQ_SCALE_NARROW: finish(epilogue, &j, RQ_SCALE_NARROW); break;
    case RQ_SCALE_FLOAT32: finish(epilogue, &j, RQ_SCALE_FLOAT32); break;
    case RQ_SCALE_FLOAT64: finish(epilogue, &j, RQ_SCALE_FLOAT64); break;
    case RQ_SCALE_ANY: rq_finish_any(epilogue, sums, rows, cols, out, out_stride); break;
  }
}

/* The split methods on 4 lanes, without a change of the rounding mode, which costs more than a row does.
 * x * r + c is a multiple of 2^-45, so a double holds it exactly up to 256, beyond which it is clamped. */
RQ_INLINE __m128i split_in_doubles(const rq_epilogue *epilogue, const int32_t *sums, size_t lane) {
  const __m128i x = _mm_load_si128((const __m128i *)(sums + lane));
  const __m128 c = _mm_blendv_ps(_mm_loadu_ps(epilogue->split.offset + lane),
                                 _mm_loadu_ps(epilogue->split.negative_offset + lane), _mm_castsi128_ps(x));
  const __m256d r = _mm256_add_pd(_mm256_cvtps_pd(_mm_loadu_ps(epilogue->split.high + lane)),
                                  _mm256_cvtps_pd(_mm_loadu_ps(epilogue->split.low + lane)));
  return _mm256_cvttpd_epi32(_mm256_floor_pd(_mm256_fmadd_pd(_mm256_cvtepi32_pd(x), r, _mm256_cvtps_pd(c))));
}

/* A fully connected layer has one row, which takes less time than setting up the loops. */
void rq_finish_avx2(const rq_epilogue *epilogue, const int32_t *sums, size_t rows, size_t cols, void *out,
                    size_t out_stride) {
  assert(cols >= 1 && cols <= RQ_CHANNEL_GROUP && rq_is_aligned(epilogue) && rq_is_aligned(sums));
  const rq_scaling scaling = epilogue->scaling;
  if (scaling == RQ_SCALE_NONE && epilogue->output_type == RQ_INT32 && cols == RQ_CHANNEL_GROUP) {
    for (size_t r = 0; r < rows; r++)
      memcpy((char *)out + r * out_stride, sums + r * cols, cols * sizeof *sums);
    return;
  }
  if (rows != 1 || scaling == RQ_SCALE_ANY || rq_dtype_size(epilogue->output_type) > 1) {
    finish_rows(epilogue, sums, rows, cols, out, out_stride);
    return;
  }
  const job j = {sums, 1, cols, out, 0};
  const rq_avx2_byte_range range = rq_avx2_byte_range_of(epilogue);
  if (scaling == RQ_SCALE_SPLIT || scaling == RQ_SCALE_SPLIT_AWAY)
    store_row(
        &j, 0, _mm256_setr_m128i(split_in_doubles(epilogue, sums, 0), split_in_doubles(epilogue, sums, 4)),
        _mm256_setr_m128i(split_in_doubles(epilogue, sums, 8), split_in_doubles(epilogue, sums, 12)), range);
  else
    finish_row(epilogue, &j, 0, range, scaling);
}
