/* The vector forms of kernels/wide.h. */
#ifndef RQ_KERNELS_LOOPS_WIDE_H
#define RQ_KERNELS_LOOPS_WIDE_H

#include <string.h>

#include "kernels/contract.h"
#include "kernels/inline.h"
#include "kernels/wide.h"

RQ_INLINE int64_t add_part(int64_t total, int32_t part, int shift) {
  return (int64_t)((uint64_t)total + ((uint64_t)part << shift));
}

static void add_parts(const int64_t *restrict bias, const int32_t *restrict parts, int shift, size_t rows,
                      int64_t *restrict totals) {
  assert(shift >= 0 && shift < 32);
  for (size_t r = 0; r < rows; r++, parts += RQ_CHANNEL_GROUP, totals += RQ_CHANNEL_GROUP)
    if (bias)
      for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) totals[c] = add_part(bias[c], parts[c], shift);
    else
      for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) totals[c] = add_part(totals[c], parts[c], shift);
}

/* RQ_ROUND_WIDE. AVX2 cannot shift a signed 64-bit lane, so `offset` adds 2^63 to make the product unsigned,
 * and `excess` is what remains of that after the shift. */
typedef struct {
  uint64_t factor[RQ_CHANNEL_GROUP], offset[RQ_CHANNEL_GROUP], shift[RQ_CHANNEL_GROUP];
  uint32_t excess[RQ_CHANNEL_GROUP];
} wide_constants;

static bool derive_wide_constants(const rq_epilogue *epilogue, wide_constants *constants) {
  if (epilogue->roundings[0] != RQ_ROUND_WIDE || epilogue->output_type != RQ_INT16 ||
      epilogue->min > epilogue->max)
    return false;
#pragma GCC unroll 1
  for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) {
    const int shift = 15 - epilogue->any[c].exponent;
    if (shift <= 0) return false;
    constants->factor[c] = (uint64_t)rq_wide_mantissa(epilogue->any[c]);
    constants->offset[c] = ((uint64_t)1 << 63) + ((uint64_t)1 << (shift - 1));
    constants->shift[c] = (uint64_t)shift;
    constants->excess[c] = (uint32_t)((uint64_t)1 << (63 - shift));
  }
  return true;
}

RQ_INLINE void finish_wide_row(const wide_constants *constants, int32_t least, int32_t most,
                               int32_t zero_point, const int64_t *totals, int16_t *restrict codes) {
#pragma GCC unroll 1 /* unrolled first, it would not be vectorized */
  for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) {
    const uint64_t product = (uint64_t)totals[c] * constants->factor[c] + constants->offset[c];
    const int32_t scaled = (int32_t)((uint32_t)(product >> constants->shift[c]) - constants->excess[c]);
    const int32_t raised = scaled < least ? least : scaled;
    codes[c] = (int16_t)((raised > most ? most : raised) + zero_point);
  }
}

static void finish_wide(const rq_epilogue *epilogue, const int64_t *totals, size_t rows, size_t cols,
                        void *out, size_t out_stride) {
  wide_constants constants;
  if (!derive_wide_constants(epilogue, &constants)) {
    rq_finish_any_wide(epilogue, totals, rows, cols, out, out_stride);
    return;
  }
  const int32_t least = epilogue->least, most = epilogue->most, zero_point = epilogue->zero_point;
  for (size_t r = 0; r < rows; r++) {
    int16_t spare[RQ_CHANNEL_GROUP], *to = (int16_t *)((char *)out + r * out_stride);
    finish_wide_row(&constants, least, most, zero_point, totals + r * RQ_CHANNEL_GROUP,
                    cols == RQ_CHANNEL_GROUP ? to : spare);
    if (cols < RQ_CHANNEL_GROUP) memcpy(to, spare, cols * sizeof *to);
  }
}

#endif
