/* Moving activations in and out of eight 32-bit lanes, and folding the lanes into one value. Pass `dtype` as
 * a constant. Floats travel as their bits. */
#ifndef RQ_KERNELS_AVX2_LANES_H
#define RQ_KERNELS_AVX2_LANES_H

#include <immintrin.h>
#include <string.h>

#include "kernels/inline.h"
#include "kernels/values.h"

RQ_INLINE __m256i rq_avx2_widen(rq_dtype dtype, const void *from) {
  switch (dtype) {
    case RQ_INT8: return _mm256_cvtepi8_epi32(_mm_loadl_epi64(from));
    case RQ_UINT8: return _mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
    case RQ_INT16: return _mm256_cvtepi16_epi32(_mm_loadu_si128(from));
    default: return _mm256_loadu_si256(from);
  }
}

/* Codes saturate. */
RQ_INLINE void rq_avx2_narrow(rq_dtype dtype, void *to, __m256i lanes) {
  const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
  switch (dtype) {
    case RQ_INT8: _mm_storel_epi64(to, _mm_packs_epi16(words, words)); break;
    case RQ_UINT8: _mm_storel_epi64(to, _mm_packus_epi16(words, words)); break;
    case RQ_INT16: _mm_storeu_si128(to, words); break;
    default: _mm256_storeu_si256(to, lanes); break;
  }
}

/* Stores only the first `count` values, fewer than 8. */
RQ_INLINE void rq_avx2_narrow_some(rq_dtype dtype, void *to, __m256i lanes, size_t count) {
  int32_t all[8];
  rq_avx2_narrow(dtype, all, lanes);
  memcpy(to, all, count * rq_dtype_size(dtype));
}

/* All ones in the first `count` lanes, for a count of at most 8. */
static inline __m256i rq_avx2_first_lanes(size_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/* The greater of each pair of values, packed as `dtype`. A NaN in `next` loses. */
RQ_INLINE __m256i rq_avx2_greater(rq_dtype dtype, __m256i next, __m256i best) {
  switch (dtype) {
    case RQ_INT8: return _mm256_max_epi8(next, best);
    case RQ_UINT8: return _mm256_max_epu8(next, best);
    case RQ_INT16: return _mm256_max_epi16(next, best);
    default: return _mm256_castps_si256(_mm256_max_ps(_mm256_castsi256_ps(next), _mm256_castsi256_ps(best)));
  }
}

/* Leaves the greatest of `best` and of a row of at least 32 bytes in the first bytes of every lane. */
RQ_INLINE __m256i rq_avx2_greatest(rq_dtype dtype, size_t length, const void *row, __m256i best) {
  const size_t size = rq_dtype_size(dtype), last = length - 32 / size;
  for (size_t i = 0; i < last; i += 32 / size)
    best = rq_avx2_greater(dtype, _mm256_loadu_si256(rq_value_at(dtype, row, i)), best);
  best = rq_avx2_greater(dtype, _mm256_loadu_si256(rq_value_at(dtype, row, last)), best);
  best = rq_avx2_greater(dtype, best, _mm256_permute2x128_si256(best, best, 1));
  best = rq_avx2_greater(dtype, best, _mm256_shuffle_epi32(best, 0x4e));
  best = rq_avx2_greater(dtype, best, _mm256_shuffle_epi32(best, 0xb1));
  if (size <= 2) best = rq_avx2_greater(dtype, best, _mm256_srli_epi32(best, 16));
  if (size == 1) best = rq_avx2_greater(dtype, best, _mm256_srli_epi32(best, 8));
  return best;
}

/* The greatest code of a row of at least 8 bytes. The two ends of a short row cover it. */
RQ_INLINE int32_t rq_avx2_greatest_code(rq_dtype dtype, size_t length, const void *row) {
  const size_t bytes = length * rq_dtype_size(dtype), end_bytes = bytes < 16 ? 8 : 16;
  __m256i best;
  if (bytes >= 32) {
    best = rq_avx2_greatest(dtype, length, row, _mm256_loadu_si256(row));
  } else {
    const void *last = (const char *)row + bytes - end_bytes;
    const __m256i ends =
        bytes < 16
            ? _mm256_broadcastsi128_si256(_mm_unpacklo_epi64(_mm_loadl_epi64(row), _mm_loadl_epi64(last)))
            : _mm256_set_m128i(_mm_loadu_si128(row), _mm_loadu_si128(last));
    best = rq_avx2_greatest(dtype, 32 / rq_dtype_size(dtype), &ends, ends);
  }
  const int32_t bits = _mm256_cvtsi256_si32(best);
  return dtype == RQ_INT16 ? (int16_t)bits : dtype == RQ_INT8 ? (int8_t)bits : (uint8_t)bits;
}

/* Adds as float if `dtype` is, and else as int32. */
RQ_INLINE __m256i rq_avx2_add(rq_dtype dtype, __m256i a, __m256i b) {
  if (dtype != RQ_FLOAT32) return _mm256_add_epi32(a, b);
  return _mm256_castps_si256(_mm256_add_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b)));
}

/* Leaves the sum of all lanes in each. */
RQ_INLINE __m256i rq_avx2_add_across(rq_dtype dtype, __m256i lanes) {
  lanes = rq_avx2_add(dtype, lanes, _mm256_permute2x128_si256(lanes, lanes, 1));
  lanes = rq_avx2_add(dtype, lanes, _mm256_shuffle_epi32(lanes, 0x4e));
  return rq_avx2_add(dtype, lanes, _mm256_shuffle_epi32(lanes, 0xb1));
}

#endif
