/* The integer depthwise microkernels.
 *
 * A dot-product instruction sums the 2 or 4 values within a 32-bit lane, but neighbours in memory are
 * different channels. So a kernel first rewrites a tile of the input, 16 channels at a time, as cells: each
 * lane of the cell at a position holds that channel of the last `group` pixels of the row, oldest lowest. One
 * instruction then does `group` taps, and a 3x3 window takes 3 or 6.
 * The cells stay in the first-level cache. */
#ifndef RQ_KERNELS_CONV_DEPTHWISE_KERNELS_H
#define RQ_KERNELS_CONV_DEPTHWISE_KERNELS_H

#include "kernels/epilogue.h"

enum { RQ_DEPTHWISE_PIXELS = 4 }; /* computed together */

/* [channel][group] inputs or weights: bytes in groups of 4, else words. */
typedef union {
  alignas(RQ_ALIGNMENT) int8_t bytes[RQ_CHANNEL_GROUP * 4];
  int16_t words[RQ_CHANNEL_GROUP * 2];
} rq_cell;

/* What a microkernel needs of 16 channels. */
typedef struct {
  int32_t bias[RQ_CHANNEL_GROUP];
  rq_cell weights[]; /* for each cell of a window */
} rq_depthwise_filter;

/* One axis of a tile. For its outputs it reads padding, pixels of the input, then padding again. */
typedef struct {
  size_t outputs, before, inside, after;
} rq_depthwise_span;

typedef struct {
  rq_dtype input_type;
  const char *input;   /* the first pixel inside; each can be read up to a whole block of channels */
  const void *padding; /* a pixel of 16 zero points */
  size_t pixel_bytes, row_bytes;
  rq_depthwise_span rows, cols;
  bool halved; /* the stride is even, and windows and their cells end on odd positions only */

  rq_cell *cells;
  size_t pitch;            /* cells from one row to the next */
  const char *const *taps; /* the cells of the first window, in the order of the weights */
  size_t tap_count;
  const size_t *windows; /* each output's offset from those, in bytes; then zeros to a multiple of 4 */
} rq_depthwise_tile;

/* Writes bias + sum(input * weight), modulo 2^32, for `count` channels of `filter`, 1 to 16, the first of
 * which is `channel`. `sums` is aligned and takes 16 values for each output of the tile, and for 3 more. */
typedef void rq_depthwise_sum_fn(const rq_depthwise_tile *tile, const rq_depthwise_filter *filter,
                                 size_t channel, size_t count, int32_t *sums);

typedef struct {
  const char *name;
  size_t group;        /* 4 takes only int8 inputs and weights */
  int32_t int8_offset; /* what the kernel adds to an int8 input */
  /* Fills the cells that serve every block, once for a tile. A kernel without this uses no cells, and takes
   * only 3x3 windows with no dilation and both strides 1 or both 2. */
  void (*pad)(const rq_depthwise_tile *tile);
  rq_depthwise_sum_fn *sum;
} rq_depthwise_kernel;

extern const rq_depthwise_kernel rq_depthwise_scalar, rq_depthwise_avx2, rq_depthwise_avx2_3x3,
    rq_depthwise_avx512_pairs, rq_depthwise_avx512_quads, rq_depthwise_neon_singles, rq_depthwise_neon_quads;

#endif
