/* Requantizes rows of sums and stores the codes, on AVX-512. The arithmetic is in requant.h. */
#include "base/dtype.h"
#include "kernels/avx512/requant.h"
#include "kernels/contract.h"

RQ_INLINE __m512i scaled(const rq_epilogue *epilogue, const int32_t *sums, size_t row, rq_scaling scaling) {
  return rq_avx512_scale(epilogue, _mm512_load_si512(sums + row * RQ_CHANNEL_GROUP), scaling);
}

/* Stored as this type, a quarter of a vector goes straight to memory; GCC moves an __m128i to a register
 * first. */
typedef int32_t quarter __attribute__((vector_size(16), aligned(1), may_alias));

RQ_INLINE void store_row(char *to, __mmask16 mask, __m128i bytes, bool full) {
  if (full)
    *(quarter *)to = (quarter)bytes;
  else
    _mm_mask_storeu_epi8(to, mask, bytes);
}

RQ_INLINE void finish_bytes(const rq_epilogue *epilogue, const int32_t *sums, size_t rows, __mmask16 mask,
                            char *restrict out, size_t stride, rq_scaling scaling, bool full,
                            bool saturates) {
  const rq_avx512_byte_range range = rq_avx512_byte_range_of(epilogue, saturates);
  size_t r = 0;
  for (; r + 4 <= rows; r += 4, out += 4 * stride) {
    const __m512i bytes = rq_avx512_to_bytes(
        scaled(epilogue, sums, r, scaling), scaled(epilogue, sums, r + 1, scaling),
        scaled(epilogue, sums, r + 2, scaling), scaled(epilogue, sums, r + 3, scaling), range);
    store_row(out, mask, _mm512_castsi512_si128(bytes), full);
    store_row(out + stride, mask, _mm512_extracti32x4_epi32(bytes, 1), full);
    store_row(out + 2 * stride, mask, _mm512_extracti32x4_epi32(bytes, 2), full);
    store_row(out + 3 * stride, mask, _mm512_extracti32x4_epi32(bytes, 3), full);
  }
  for (; r < rows; r++, out += stride)
    store_row(out, mask,
              _mm512_cvtepi32_epi8(rq_avx512_to_codes(epilogue, scaled(epilogue, sums, r, scaling))), full);
}

/* Whole rows of int16 without a zero point, two at a time. Returns how many it did. */
RQ_INLINE size_t finish_word_pairs(const rq_epilogue *epilogue, const int32_t *sums, size_t rows,
                                   char *restrict out, size_t stride, rq_scaling scaling) {
  const __m512i min = _mm512_set1_epi16((int16_t)epilogue->min),
                max = _mm512_set1_epi16((int16_t)epilogue->max);
  size_t r = 0;
  for (; r + 2 <= rows; r += 2, out += 2 * stride) {
    const __m512i mixed =
        _mm512_packs_epi32(scaled(epilogue, sums, r, scaling), scaled(epilogue, sums, r + 1, scaling));
    const __m512i words = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7),
                                                   _mm512_min_epi16(_mm512_max_epi16(mixed, min), max));
    _mm256_storeu_si256((__m256i *)out, _mm512_castsi512_si256(words));
    _mm256_storeu_si256((__m256i *)(out + stride), _mm512_extracti64x4_epi64(words, 1));
  }
  return r;
}

RQ_INLINE void finish(const rq_epilogue *epilogue, const int32_t *sums, size_t rows, size_t cols,
                      char *restrict out, size_t stride, rq_scaling scaling) {
  const __mmask16 mask = (__mmask16)((1U << cols) - 1);
  const size_t size = rq_dtype_size(epilogue->output_type);
  if (scaling == RQ_SCALE_SPLIT && cols == RQ_CHANNEL_GROUP && epilogue->least == 0 &&
      epilogue->most == UINT8_MAX) {
    finish_bytes(epilogue, sums, rows, mask, out, stride, scaling, true, true);
  } else if (size == 1 && cols == RQ_CHANNEL_GROUP) {
    finish_bytes(epilogue, sums, rows, mask, out, stride, scaling, true, false);
  } else if (size == 1) {
    finish_bytes(epilogue, sums, rows, mask, out, stride, scaling, false, false);
  } else {
    const bool pairs =
        scaling == RQ_SCALE_ONCE && size == 2 && cols == RQ_CHANNEL_GROUP && !epilogue->zero_point;
    size_t r = pairs ? finish_word_pairs(epilogue, sums, rows, out, stride, scaling) : 0;
    for (; r < rows; r++) {
      const __m512i codes = rq_avx512_to_codes(epilogue, scaled(epilogue, sums, r, scaling));
      if (size == 2)
        _mm256_mask_storeu_epi16(out + r * stride, mask, _mm512_cvtepi32_epi16(codes));
      else
        _mm512_mask_storeu_epi32(out + r * stride, mask, codes);
    }
  }
}

void rq_finish_avx512(const rq_epilogue *restrict epilogue, const int32_t *sums, size_t rows, size_t cols,
                      void *restrict out, size_t out_stride) {
  assert(cols >= 1 && cols <= RQ_CHANNEL_GROUP && rq_is_aligned(epilogue) && rq_is_aligned(sums));
  switch (epilogue->scaling) {
    case RQ_SCALE_NONE: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_NONE); break;
    case RQ_SCALE_SPLIT: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_SPLIT); break;
    case RQ_SCALE_SPLIT_AWAY: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_SPLIT_AWAY); break;
    case RQ_SCALE_ONCE:
    case RQ_SCALE_TWICE_UP: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_ONCE); break;
    case RQ_SCALE_TWICE: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_TWICE); break;
    case RQ_SCALE_NARROW: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_NARROW); break;
    case RQ_SCALE_FLOAT32: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT32); break;
    case RQ_SCALE_FLOAT64: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT64); break;
    case RQ_SCALE_ANY: rq_finish_any(epilogue, sums, rows, cols, out, out_stride); break;
  }
}
