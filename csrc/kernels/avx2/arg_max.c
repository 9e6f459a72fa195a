/* Arg-max and arg-min, on AVX2.
 *
 * A mask turns every search of 8-bit codes into one for the least unsigned byte. A last vector overlaps the
 * one before it. */
#include "kernels/arg_max.h"

#include <assert.h>

#include "base/numbers.h"
#include "kernels/avx2/lanes.h"

static inline __m128i keys_at(const uint8_t *at, __m128i flip) {
  return _mm_xor_si128(_mm_loadu_si128((const __m128i *)at), flip);
}

/* Finds the least key, then where it first is. */
static inline int32_t search_adjacent(size_t length, const uint8_t *run, __m128i flip) {
  const __m128i last = keys_at(run + length - 16, flip);
  __m128i least = last;
  for (size_t i = 0; i + 16 < length; i += 16) least = _mm_min_epu8(least, keys_at(run + i, flip));
  least = _mm_broadcastb_epi8(_mm_minpos_epu16(_mm_min_epu8(least, _mm_srli_epi16(least, 8))));

  size_t position =
      length - 16 + (size_t)__builtin_ctz(_mm_movemask_epi8(_mm_cmpeq_epi8(last, least)) | 1 << 16);
  for (size_t i = 0; i + 16 < length; i += 16) {
    const unsigned hits = (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(keys_at(run + i, flip), least));
    position = rq_min_size(position, (i + (size_t)__builtin_ctz(hits | 1 << 16)) | -(size_t)!hits);
  }
  return (int32_t)position;
}

/* Finds the greatest value, then where it first is. A NaN that comes first equals nothing, which gives 0. */
static inline int32_t search_floats(size_t length, const float *run) {
  const __m256i first = _mm256_castps_si256(_mm256_set1_ps(run[0]));
  const __m256 top = _mm256_castsi256_ps(rq_avx2_greatest(RQ_FLOAT32, length, run, first));
  uint32_t position = UINT32_MAX;
  for (size_t next = 0; next < length; next += 8) {
    const size_t i = rq_min_size(next, length - 8);
    const unsigned hits =
        (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(_mm256_loadu_ps(run + i), top, _CMP_EQ_OQ));
    position = (uint32_t)rq_min_size(position, (i + (size_t)__builtin_ctz(hits | 1 << 8)) | -(size_t)!hits);
  }
  return position == UINT32_MAX ? 0 : (int32_t)position;
}

/* 16 runs that lie side by side, each in a lane with its key above its position. */
static void search_abreast(const rq_arg_max *search, const uint8_t *first, __m128i flip, int32_t *positions) {
  __m256i least[2] = {_mm256_set1_epi32(-1), _mm256_set1_epi32(-1)};
  for (size_t i = 0; i < search->length; i++) {
    const __m128i keys = keys_at(first + i * search->stride, flip),
                  halves[2] = {keys, _mm_srli_si128(keys, 8)};
    for (size_t half = 0; half < 2; half++) {
      const __m256i above = _mm256_slli_epi32(_mm256_cvtepu8_epi32(halves[half]), 24);
      least[half] = _mm256_min_epu32(least[half], _mm256_or_si256(above, _mm256_set1_epi32((int32_t)i)));
    }
  }
  for (size_t half = 0; half < 2; half++)
    _mm256_storeu_si256((__m256i *)positions + half,
                        _mm256_and_si256(least[half], _mm256_set1_epi32(0xffffff)));
}

void rq_arg_max_avx2(const rq_arg_max *search, const void *in, int32_t *positions) {
  assert(search->length >= 1);
  const bool is_bytes = rq_dtype_in(search->dtype, RQ_I8 | RQ_U8);
  const __m128i flip =
      _mm_set1_epi8((char)((search->dtype == RQ_INT8 ? 0x80 : 0) ^ (search->least ? 0 : 0xff)));
  const size_t count = search->count, length = search->length, run_stride = search->run_stride;
  if (is_bytes && search->stride == 1 && length >= 16) {
    for (size_t run = 0; run < count; run++)
      positions[run] = search_adjacent(length, (const uint8_t *)in + run * run_stride, flip);
  } else if (search->dtype == RQ_FLOAT32 && !search->least && search->stride == 1 && length >= 8) {
    for (size_t run = 0; run < count; run++)
      positions[run] = search_floats(length, (const float *)in + run * run_stride);
  } else if (is_bytes && run_stride == 1 && count >= 16 && length <= 1 << 24) {
    for (size_t next = 0; next < count; next += 16) {
      const size_t run = rq_min_size(next, count - 16);
      search_abreast(search, (const uint8_t *)in + run, flip, positions + run);
    }
  } else {
    rq_arg_max_scalar(search, in, positions);
  }
}
