/* Integer depthwise convolution on pairs of int16. */
#include "kernels/avx2/requant.h"
#include "kernels/conv/depthwise_kernels.h"

enum { GROUP = 2, LANES = 8 };

/* Channels lie in the order 0-3, 8-11, 4-7, 12-15, which interleaving within halves puts right. */
typedef struct {
  __m256i older, newer;
} history;
typedef uint32_t vector __attribute__((vector_size(32))); /* as __m256i, GCC would copy sums at every tap */
typedef __m256i scaled;
typedef rq_avx2_byte_range byte_range;

RQ_INLINE __m256i widen(const void *pixel, rq_dtype type) {
  if (type == RQ_INT16) return _mm256_permute4x64_epi64(rq_avx2_load(pixel), 0xd8);
  const __m256i order = _mm256_setr_epi8(0, -1, 1, -1, 2, -1, 3, -1, 8, -1, 9, -1, 10, -1, 11, -1, //
                                         4, -1, 5, -1, 6, -1, 7, -1, 12, -1, 13, -1, 14, -1, 15, -1);
  const __m256i words = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(pixel)), order);
  return type == RQ_INT8 ? _mm256_xor_si256(words, _mm256_set1_epi16(0x80)) : words;
}

RQ_INLINE history push(history last, const void *pixel, rq_dtype type) {
  return (history){last.newer, widen(pixel, type)};
}

RQ_INLINE void store_cell(rq_cell *cell, history last) {
  _mm256_store_si256((__m256i *)cell, _mm256_unpacklo_epi16(last.older, last.newer));
  _mm256_store_si256((__m256i *)cell + 1, _mm256_unpackhi_epi16(last.older, last.newer));
}

RQ_INLINE vector accumulate(vector sums, const void *cell, const rq_cell *weights, size_t lane) {
  const __m256i x = ((const __m256i *)cell)[lane / LANES], w = ((const __m256i *)weights)[lane / LANES];
  return sums + (vector)_mm256_madd_epi16(x, w);
}

RQ_INLINE vector load_sums(const int32_t *from) { return (vector)rq_avx2_load(from); }
RQ_INLINE void store_sums(int32_t *to, vector sums) { _mm256_store_si256((__m256i *)to, (__m256i)sums); }
RQ_INLINE byte_range byte_range_of(const rq_epilogue *epilogue) { return rq_avx2_byte_range_of(epilogue); }

RQ_INLINE __m256i scale(const rq_epilogue *epilogue, size_t lane, vector sums, rq_scaling scaling) {
  return rq_avx2_scale(epilogue, lane, (__m256i)sums, scaling);
}

RQ_INLINE void store_two(char *const outputs[2], __m256i x[2][2], byte_range range) {
  const __m256i bytes = rq_avx2_order_bytes(rq_avx2_to_bytes(x[0][0], x[0][1], x[1][0], x[1][1], range));
  _mm256_storeu2_m128i((__m128i *)outputs[1], (__m128i *)outputs[0], bytes);
}

RQ_INLINE void store_bytes(char *const outputs[4], __m256i x[4][2], byte_range range, size_t count) {
  if (count == RQ_BLOCK) {
    store_two(outputs, x, range);
    store_two(outputs + 2, x + 2, range);
    return;
  }
  const __m256 bytes = _mm256_castsi256_ps(rq_avx2_to_bytes(x[0][0], x[1][0], x[2][0], x[3][0], range));
  const __m128 low = _mm256_castps256_ps128(bytes), high = _mm256_extractf128_ps(bytes, 1);
  _mm_storeu_si64(outputs[0], _mm_castps_si128(_mm_unpacklo_ps(low, high)));
  _mm_storeh_pi((__m64 *)outputs[1], _mm_unpacklo_ps(low, high));
  _mm_storeu_si64(outputs[2], _mm_castps_si128(_mm_unpackhi_ps(low, high)));
  _mm_storeh_pi((__m64 *)outputs[3], _mm_unpackhi_ps(low, high));
}

#include "kernels/conv/depthwise_fused.h"

static void fuse(const rq_depthwise_tile *tile, const rq_depthwise_block *block, size_t channel,
                 size_t count) {
  const rq_scaling scaling = block->epilogue.scaling;
  const unsigned saved = rq_avx2_begin_scaling(scaling);
  switch (scaling) {
    case RQ_SCALE_SPLIT: fuse_blocks(tile, block, channel, count, RQ_SCALE_SPLIT); break;
    case RQ_SCALE_SPLIT_AWAY: fuse_blocks(tile, block, channel, count, RQ_SCALE_SPLIT_AWAY); break;
    default: fuse_blocks(tile, block, channel, count, RQ_SCALE_FLOAT32); break;
  }
  rq_avx2_end_scaling(scaling, saved);
}

const rq_depthwise_kernel rq_depthwise_avx2 = {
    .name = "depthwise_avx2",
    .group = GROUP,
    .int8_offset = 128,
    .pad = pad_cells,
    .sum = sum,
    .fuse = fuse,
    .fused_scalings = 1 << RQ_SCALE_SPLIT | 1 << RQ_SCALE_SPLIT_AWAY | 1 << RQ_SCALE_FLOAT32,
    .fused_multiple = RQ_BLOCK / 2,
};
