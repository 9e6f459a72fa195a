/* The blockwise microkernel, without dot products.
 *
 * Each of a channel's four lanes gets 8 products in a chunk, and with weights of 4 bits they fit int16. */
#include "kernels/neon/lanes.h"

enum { LANES = 4, TILE_ROWS = 1 };

/* Sums for two channels in each half. Weights take only the first. */
typedef struct {
  int16x8_t first, last;
} vector;

RQ_INLINE vector unpack(const void *nibbles, int high) {
  const int8x16_t bytes = vld1q_s8(nibbles);
  return (vector){.first = vreinterpretq_s16_s8(vshrq_n_s8(high ? bytes : vshlq_n_s8(bytes, 4), 4))};
}

RQ_INLINE vector accumulate(vector sums, const uint8_t *codes, vector weights) {
  const int8x16_t values = rq_neon_repeat_four(codes), w = vreinterpretq_s8_s16(weights.first);
  return (vector){vmlal_s8(sums.first, vget_low_s8(w), vget_low_s8(values)),
                  vmlal_high_s8(sums.last, w, values)};
}

RQ_INLINE void add_scaled(vector sums, const float *scales, float *totals) {
  const float32x4_t whole = vcvtq_f32_s32(vpaddlq_s16(vpaddq_s16(sums.first, sums.last)));
  vst1q_f32(totals, vfmaq_f32(vld1q_f32(totals), whole, vld1q_f32(scales)));
}

#include "kernels/conv/blockwise_loops.h"

void rq_sum_chunks_neon(size_t rows, const uint8_t *codes, size_t count, const rq_chunk *chunks,
                        float *totals) {
  sum_chunks(rows, codes, count, chunks, totals);
}
