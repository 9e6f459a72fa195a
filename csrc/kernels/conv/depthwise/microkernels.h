/* The microkernels of integer depthwise convolution.
 *
 * A dot-product instruction sums the 2 or 4 values within a 32-bit lane, but in NHWC neighbours in memory
 * are different channels, which must not be summed. So a microkernel first rewrites a patch of the input,
 * 16 channels at a time, as cells. There is a cell for each position, with a lane for each channel, and a
 * lane holds the last `cell_pixels` pixels of the row up to that position, oldest lowest. With 4 pixels
 * p0, p1, ... to a cell:
 *
 *   position    2              3              4
 *   a lane      . p0 p1 p2     p0 p1 p2 p3    p1 p2 p3 p4
 *
 * One instruction then does up to `cell_pixels` taps, and a 3x3 window takes 3 or 6 instead of 9. The
 * cells stay in the first-level cache. */
#ifndef RQ_KERNELS_CONV_DEPTHWISE_MICROKERNELS_H
#define RQ_KERNELS_CONV_DEPTHWISE_MICROKERNELS_H

#include "kernels/epilogue.h"

enum { RQ_DEPTHWISE_PIXELS = 4 }; /* computed together */

/* [channel][cell_pixels] inputs or weights: bytes in groups of 4, else words. */
typedef union {
  alignas(RQ_ALIGNMENT) int8_t bytes[RQ_CHANNEL_GROUP * 4];
  int16_t words[RQ_CHANNEL_GROUP * 2];
} rq_cell;

/* What a microkernel needs of 16 channels. */
typedef struct {
  int32_t bias[RQ_CHANNEL_GROUP];
  rq_cell weights[]; /* for each cell of a window */
} rq_depthwise_filter;

/* One axis of a patch. For its outputs it reads padding, pixels of the input, then padding again. */
typedef struct {
  size_t outputs, before, inside, after;
} rq_depthwise_span;

typedef struct {
  rq_dtype input_type;
  const char *input;   /* the first pixel inside; each can be read up to a whole channel group */
  const void *padding; /* a pixel of 16 zero points */
  size_t pixel_bytes, row_bytes;
  rq_depthwise_span rows, cols;
  bool halved; /* the stride is even, and windows and their cells end on odd positions only */

  rq_cell *cells;
  size_t pitch;            /* cells from one row to the next */
  const char *const *taps; /* the cells of the first window, in the order of the weights */
  size_t tap_count;
  const size_t *windows; /* each output's offset from those, in bytes; then zeros to a multiple of 4 */
} rq_depthwise_patch;

/* Writes bias + sum(input * weight), modulo 2^32, for `count` channels of `filter`, 1 to 16, the first of
 * which is `channel`. `sums` is aligned and takes 16 values for each output of the patch, and for 3 more. */
typedef void rq_depthwise_sum_fn(const rq_depthwise_patch *patch, const rq_depthwise_filter *filter,
                                 size_t channel, size_t count, int32_t *sums);

typedef struct {
  const char *name;
  size_t cell_pixels;  /* 1, 2 or 4; 4 takes only int8 inputs and weights */
  int32_t int8_offset; /* what the kernel adds to an int8 input */
  /* Fills the cells that serve every channel group, once for a patch. A kernel without this uses no cells,
   * and takes only 3x3 windows with no dilation and both strides 1 or both 2. */
  void (*pad)(const rq_depthwise_patch *patch);
  rq_depthwise_sum_fn *sum;
} rq_depthwise_kernel;

extern const rq_depthwise_kernel rq_depthwise_scalar, rq_depthwise_avx2, rq_depthwise_avx2_3x3,
    rq_depthwise_avxvnni, rq_depthwise_avx512_pairs, rq_depthwise_avx512_quads, rq_depthwise_neon_singles,
    rq_depthwise_neon_quads;

#endif
