/* The transforms of Winograd's F(m x m, 3 x 3) for m = 2 and 4, in integers and for 16 channels at a time.
 *
 * With x a tile's inputs, w the weights, and B, G and A the transforms of inputs, weights and outputs ('
 * transposes), a tile of m x m outputs is A (sum over channels of (G w G') * (B x B')) A', where *
 * multiplies the (m + 2) x (m + 2) points one by one. The rows of G are scaled to whole numbers, so the
 * result comes out 4 times too large for m = 2 and 576 times for m = 4. Sums wrap modulo 2^32, where 9 has
 * an inverse: the exact result is recovered if it fits 30 or 26 bits. */
#ifndef RQ_KERNELS_CONV_INTEGER_WINOGRAD_TRANSFORMS_H
#define RQ_KERNELS_CONV_INTEGER_WINOGRAD_TRANSFORMS_H

#include "kernels/epilogue.h"

/* Points are in column order. These are in values, between the lines and the columns of a tile and between
 * its points. */
typedef struct {
  size_t line, column, point;
} rq_tile_strides;

/* points = B x B' for `channels` channels, a multiple of 16. Inputs in [-128, 127] grow by at most 4 (m = 2)
 * or 100 times. Points are aligned to 32 bytes. */
typedef void rq_tile_input_fn(const int16_t *input, size_t channels, const rq_tile_strides *strides,
                              int16_t *points);

/* sums = bias + the exact result from `points`. Every group of 16 values is aligned to RQ_ALIGNMENT. */
typedef void rq_tile_output_fn(const int32_t *points, const int32_t *bias, const rq_tile_strides *strides,
                               int32_t *sums);

rq_tile_input_fn rq_tile_input2_avx2, rq_tile_input4_avx2;
rq_tile_output_fn rq_tile_output2_avx2, rq_tile_output4_avx2;

#endif
