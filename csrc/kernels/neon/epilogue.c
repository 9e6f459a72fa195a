/* Requantizes rows of sums and stores the codes, on NEON. The arithmetic is in requant.h. */
#include <string.h>

#include "base/dtype.h"
#include "kernels/contract.h"
#include "kernels/neon/requant.h"

/* Writes 16 codes of `size` bytes. */
RQ_INLINE void finish_row(const rq_epilogue *epilogue, const int32_t *sums, uint8_t *to, size_t size,
                          rq_scaling scaling) {
  int32x4_t scaled[4];
  for (size_t j = 0; j < 4; j++) scaled[j] = rq_neon_scale(epilogue, 4 * j, vld1q_s32(sums + 4 * j), scaling);
  if (size == 1) vst1q_u8(to, rq_neon_to_bytes(epilogue, scaled));
  for (size_t j = 0; size == 2 && j < 4; j++)
    vst1_u8(to + 8 * j, vreinterpret_u8_s16(vmovn_s32(rq_neon_to_codes(epilogue, scaled[j]))));
  for (size_t j = 0; size == 4 && j < 4; j++)
    vst1q_u8(to + 16 * j, vreinterpretq_u8_s32(rq_neon_to_codes(epilogue, scaled[j])));
}

RQ_INLINE void finish(const rq_epilogue *epilogue, const int32_t *sums, size_t rows, size_t cols,
                      uint8_t *restrict out, size_t stride, rq_scaling scaling) {
  const size_t size = rq_dtype_size(epilogue->output_type);
  uint8_t row[RQ_CHANNEL_GROUP * sizeof(int32_t)];
  if (size == 1 && cols == RQ_CHANNEL_GROUP) {
    for (size_t r = 0; r < rows; r++)
      finish_row(epilogue, sums + r * RQ_CHANNEL_GROUP, out + r * stride, 1, scaling);
  } else if (size == 1 && cols == RQ_CHANNEL_GROUP / 2) {
    for (size_t r = 0; r < rows; r++) {
      finish_row(epilogue, sums + r * RQ_CHANNEL_GROUP, row, 1, scaling);
      memcpy(out + r * stride, row, RQ_CHANNEL_GROUP / 2);
    }
  } else {
    for (size_t r = 0; r < rows; r++) {
      finish_row(epilogue, sums + r * RQ_CHANNEL_GROUP, cols == RQ_CHANNEL_GROUP ? out + r * stride : row,
                 size, scaling);
      if (cols < RQ_CHANNEL_GROUP) memcpy(out + r * stride, row, cols * size);
    }
  }
}

void rq_finish_neon(const rq_epilogue *restrict epilogue, const int32_t *sums, size_t rows, size_t cols,
                    void *restrict out, size_t out_stride) {
  assert(cols >= 1 && cols <= RQ_CHANNEL_GROUP && rq_is_aligned(epilogue) && rq_is_aligned(sums));
  switch (epilogue->scaling) {
    case RQ_SCALE_NONE: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_NONE); break;
    case RQ_SCALE_ONCE: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_ONCE); break;
    case RQ_SCALE_TWICE_UP: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_TWICE_UP); break;
    case RQ_SCALE_TWICE: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_TWICE); break;
    case RQ_SCALE_NARROW: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_NARROW); break;
    case RQ_SCALE_FLOAT32: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT32); break;
    case RQ_SCALE_FLOAT64: finish(epilogue, sums, rows, cols, out, out_stride, RQ_SCALE_FLOAT64); break;
    default: rq_finish_any(epilogue, sums, rows, cols, out, out_stride); break;
  }
}
