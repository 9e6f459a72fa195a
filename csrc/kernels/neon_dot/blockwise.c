/* The blockwise microkernel, on the dot-product instruction. In the top half of a byte a weight has its sign,
 * and counts 16 times. */
#include "kernels/neon/lanes.h"

enum { LANES = 4, TILE_ROWS = 4 };
typedef int32x4_t vector;

RQ_INLINE vector unpack(const uint8_t *nibbles, int high) {
  const uint8x16_t bytes = vld1q_u8(nibbles);
  return vreinterpretq_s32_u8(high ? vandq_u8(bytes, vdupq_n_u8(0xf0)) : vshlq_n_u8(bytes, 4));
}

RQ_INLINE vector accumulate(vector sums, const uint8_t *codes, vector weights) {
  return vdotq_s32(sums, vreinterpretq_s8_s32(weights), rq_neon_repeat_four(codes));
}

RQ_INLINE void add_scaled(vector sums, const float *scales, float *totals) {
  vst1q_f32(totals, vfmaq_f32(vld1q_f32(totals), vcvtq_n_f32_s32(sums, 4), vld1q_f32(scales)));
}

#include "kernels/conv/blockwise_loops.h"

void rq_sum_chunks_neon_dot(size_t rows, const uint8_t *codes, size_t count, const rq_chunk *chunks,
                            float *totals) {
  sum_chunks(rows, codes, count, chunks, totals);
}
