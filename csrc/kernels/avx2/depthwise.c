/* Integer depthwise convolution on pairs of int16, 8 channels at a time. */
#include "kernels/avx2/requant.h"

typedef __m256i cell, vector;
typedef rq_avx2_byte_range byte_range;
enum { LANES = 8, GROUP = 2 };

RQ_INLINE cell push(cell older, const void *pixel, rq_dtype type, size_t group) {
  (void)group;
  const __m256i newer = type == RQ_INT8    ? _mm256_cvtepi8_epi32(_mm_loadl_epi64(pixel))
                        : type == RQ_UINT8 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(pixel))
                                           : _mm256_cvtepu16_epi32(_mm_loadu_si128(pixel));
  return _mm256_or_si256(_mm256_srli_epi32(older, 16), _mm256_slli_epi32(newer, 16));
}

RQ_INLINE vector accumulate(vector sums, const cell *x, const void *weights, size_t group) {
  (void)group;
  return _mm256_add_epi32(sums, _mm256_madd_epi16(*x, rq_avx2_load(weights)));
}

RQ_INLINE vector load_sums(const int32_t *from) { return rq_avx2_load(from); }
RQ_INLINE void store_sums(int32_t *to, vector sums) { _mm256_store_si256((vector *)to, sums); }
RQ_INLINE byte_range byte_range_of(const rq_epilogue *epilogue) { return rq_avx2_byte_range_of(epilogue); }

RQ_INLINE vector scale(const rq_epilogue *epilogue, size_t lane, vector sums, rq_scaling scaling) {
  return rq_avx2_scale(epilogue, lane, sums, scaling);
}

RQ_INLINE void store_bytes(char *const outputs[4], const vector x[4], byte_range range, size_t count) {
  (void)count;
  const __m256 bytes = _mm256_castsi256_ps(rq_avx2_to_bytes(x[0], x[1], x[2], x[3], range));
  const __m128 low = _mm256_castps256_ps128(bytes), high = _mm256_extractf128_ps(bytes, 1);
  const __m128 first = _mm_unpacklo_ps(low, high), last = _mm_unpackhi_ps(low, high);
  _mm_storel_pi((__m64 *)outputs[0], first);
  _mm_storeh_pi((__m64 *)outputs[1], first);
  _mm_storel_pi((__m64 *)outputs[2], last);
  _mm_storeh_pi((__m64 *)outputs[3], last);
}

#include "kernels/conv/depthwise_fused.h"

static void sum(const rq_depthwise_tile *tile, const rq_depthwise_block *block, size_t channel, size_t count,
                int32_t *sums) {
  sum_block(tile, block, channel, count, sums, GROUP);
}

static void fuse(const rq_depthwise_tile *tile, const rq_depthwise_block *block, size_t channel,
                 size_t count) {
  const rq_scaling scaling = block->epilogue.scaling;
  const unsigned saved = rq_avx2_begin_scaling(scaling);
  switch (scaling) {
    case RQ_SCALE_SPLIT: fuse_blocks(tile, block, channel, count, RQ_SCALE_SPLIT, GROUP); break;
    case RQ_SCALE_SPLIT_AWAY: fuse_blocks(tile, block, channel, count, RQ_SCALE_SPLIT_AWAY, GROUP); break;
    default: fuse_blocks(tile, block, channel, count, RQ_SCALE_FLOAT32, GROUP); break;
  }
  rq_avx2_end_scaling(scaling, saved);
}

const rq_depthwise_kernel rq_depthwise_avx2 = {
    .name = "depthwise_avx2",
    .lanes = LANES,
    .cell_bytes = sizeof(cell),
    .group = GROUP,
    .sum = sum,
    .fuse = fuse,
    .fused_scalings = 1 << RQ_SCALE_SPLIT | 1 << RQ_SCALE_SPLIT_AWAY | 1 << RQ_SCALE_FLOAT32,
    .fused_multiple = LANES,
};
