/* Requantization: turning the 32-bit sums of a GEMM or convolution into output codes, by a multiplier for
 * each channel, a zero point and a clamp. As is usual, the code that does so after the products is the
 * epilogue.
 *
 * rq_requantize (quant/rescale.h) is the specification, but it is slow in vectors. So constants are
 * prepared for each channel group of 16, with the cheapest method that provably gives the same bytes for
 * those multipliers and that range of sums. epilogue.c has the proofs, and each instruction set's
 * requant.h the arithmetic.
 *
 * Call order: rq_pack_epilogue once for each channel group; then the function from rq_choose_epilogue, for
 * the same CPU, on any number of rows. */
#ifndef RQ_KERNELS_EPILOGUE_H
#define RQ_KERNELS_EPILOGUE_H

#include <stdalign.h>

#include "base/cpu.h"
#include "quant/rescale.h"

enum { RQ_CHANNEL_GROUP = 16 }; /* channels that are packed and requantized together */

typedef enum {
  RQ_SCALE_NONE,       /* the sums themselves */
  RQ_SCALE_SPLIT,      /* `split`; x86 and 8-bit outputs only */
  RQ_SCALE_SPLIT_AWAY, /* the same, with `negative_offset` for sums below 0 */
  RQ_SCALE_ONCE,       /* `fixed`, for a target that rounds once */
  RQ_SCALE_TWICE_UP,   /* `fixed`, for one that rounds twice, with ties up */
  RQ_SCALE_TWICE,      /* the same, with `away` to send ties away from zero */
  RQ_SCALE_NARROW,     /* `narrow` */
  RQ_SCALE_FLOAT32,
  RQ_SCALE_FLOAT64,
  RQ_SCALE_ANY, /* no vector form: see rq_finish_any */
} rq_scaling;

typedef struct {
  rq_scaling scaling;
  uint8_t roundings[RQ_CHANNEL_GROUP]; /* the rq_rounding of each channel */
  rq_dtype output_type;
  int32_t zero_point, min, max;
  int32_t least, most; /* the clamp before the zero point is added */
  alignas(RQ_ALIGNMENT) union {
    /* fma(x, high, fma(x, low, offset)) as an integer, with every operation rounded toward minus infinity. */
    struct {
      float high[RQ_CHANNEL_GROUP], low[RQ_CHANNEL_GROUP], offset[RQ_CHANNEL_GROUP],
          negative_offset[RQ_CHANNEL_GROUP];
    } split;
    /* ((x << left) * mantissa + offset - (x & away)) >> (32 + right), in 64 bits and with x & away unsigned.
     * Where `left` is not 0 the second of two roundings is absent. offset[i % 2][i / 2] is channel i's. */
    struct {
      int32_t mantissa[RQ_CHANNEL_GROUP], left[RQ_CHANNEL_GROUP], right[RQ_CHANNEL_GROUP],
          away[RQ_CHANNEL_GROUP];
      int64_t offset[2][RQ_CHANNEL_GROUP / 2];
    } fixed;
    /* (clamp16(((x >> right) + 1) >> 1) * mantissa + 2^14) >> 15 */
    struct {
      int32_t mantissa[RQ_CHANNEL_GROUP], right[RQ_CHANNEL_GROUP];
    } narrow;
    float factor32[RQ_CHANNEL_GROUP];
    double twice_factor64[RQ_CHANNEL_GROUP];
    rq_multiplier any[RQ_CHANNEL_GROUP];
  };
} rq_epilogue;

/* The 16 bits of a mantissa that RQ_ROUND_WIDE keeps. */
static inline int32_t rq_wide_mantissa(rq_multiplier m) {
  return (int32_t)rq_min((m.mantissa + 32768LL) >> 16, INT16_MAX);
}

/* Fills `epilogue` for the `count` channels, 1 to 16, from `first` on. No sum of theirs, bias included,
 * exceeds `bound` in magnitude. A bound above 2^31 means 64-bit sums, which are for kernels/wide.h. */
void rq_pack_epilogue(rq_epilogue *epilogue, const rq_requant *requant, rq_dtype output_type, size_t first,
                      size_t count, uint64_t bound, rq_cpu cpu);

/* Writes `rows` rows of `cols` outputs, 1 to 16, `out_stride` bytes apart and unaligned. `sums` is aligned to
 * RQ_ALIGNMENT and holds 16 values for each row, of which those past `cols` may be anything. */
typedef void rq_epilogue_fn(const rq_epilogue *epilogue, const int32_t *sums, size_t rows, size_t cols,
                            void *out, size_t out_stride);

rq_epilogue_fn rq_finish_scalar, rq_finish_avx2, rq_finish_avx512, rq_finish_neon;

/* What the others call for RQ_SCALE_ANY. */
rq_epilogue_fn rq_finish_any;

/* The function for epilogues that were packed for `cpu`. */
rq_epilogue_fn *rq_choose_epilogue(rq_cpu cpu);

#endif
