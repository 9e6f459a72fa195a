#include "base/dtype.h"
#include "kernels/avx512/requant.h"

RQ_INLINE __m512i scaled(const rq_epilogue *block, const int32_t *sums, size_t row, rq_scaling scaling) {
  return rq_avx512_scale(block, _mm512_load_si512(sums + row * RQ_BLOCK), scaling);
}

RQ_INLINE void store_row(char *to, __mmask16 mask, __m128i bytes, bool full) {
  if (full)
    _mm_storeu_si128((__m128i *)to, bytes);
  else
    _mm_mask_storeu_epi8(to, mask, bytes);
}

RQ_INLINE void finish_bytes(const rq_epilogue *block, const int32_t *sums, size_t rows, __mmask16 mask,
                            char *restrict out, size_t stride, rq_scaling scaling, bool full) {
  const rq_avx512_byte_range range = rq_avx512_byte_range_of(block);
  size_t r = 0;
  for (; r + 4 <= rows; r += 4, out += 4 * stride) {
    const __m512i bytes =
        rq_avx512_to_bytes(scaled(block, sums, r, scaling), scaled(block, sums, r + 1, scaling),
                           scaled(block, sums, r + 2, scaling), scaled(block, sums, r + 3, scaling), range);
    store_row(out, mask, _mm512_castsi512_si128(bytes), full);
    store_row(out + stride, mask, _mm512_extracti32x4_epi32(bytes, 1), full);
    store_row(out + 2 * stride, mask, _mm512_extracti32x4_epi32(bytes, 2), full);
    store_row(out + 3 * stride, mask, _mm512_extracti32x4_epi32(bytes, 3), full);
  }
  for (; r < rows; r++, out += stride)
    store_row(out, mask, _mm512_cvtepi32_epi8(rq_avx512_to_codes(block, scaled(block, sums, r, scaling))),
              full);
}

RQ_INLINE void finish(const rq_epilogue *block, const int32_t *sums, size_t rows, size_t cols,
                      char *restrict out, size_t stride, rq_scaling scaling) {
  const __mmask16 mask = (__mmask16)((1U << cols) - 1);
  const size_t size = rq_dtype_size(block->output_type);
  if (size == 1 && cols == RQ_BLOCK) {
    finish_bytes(block, sums, rows, mask, out, stride, scaling, true);
  } else if (size == 1) {
    finish_bytes(block, sums, rows, mask, out, stride, scaling, false);
  } else {
    for (size_t r = 0; r < rows; r++, out += stride) {
      const __m512i codes = rq_avx512_to_codes(block, scaled(block, sums, r, scaling));
      if (size == 2)
        _mm256_mask_storeu_epi16(out, mask, _mm512_cvtepi32_epi16(codes));
      else
        _mm512_mask_storeu_epi32(out, mask, codes);
    }
  }
}

void rq_finish_avx512(const rq_epilogue *restrict block, const int32_t *sums, size_t rows, size_t cols,
                      void *restrict out, size_t out_stride) {
  switch (block->scaling) {
    case RQ_SCALE_NONE: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_NONE); break;
    case RQ_SCALE_SPLIT: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_SPLIT); break;
    case RQ_SCALE_SPLIT_AWAY: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_SPLIT_AWAY); break;
    case RQ_SCALE_SINGLE:
    case RQ_SCALE_DOUBLE_UP: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_SINGLE); break;
    case RQ_SCALE_DOUBLE: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_DOUBLE); break;
    case RQ_SCALE_FLOAT32: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT32); break;
    case RQ_SCALE_FLOAT64: finish(block, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT64); break;
    case RQ_SCALE_ANY: rq_finish_any(block, sums, rows, cols, out, out_stride); break;
  }
}
