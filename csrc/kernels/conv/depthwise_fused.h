/* The loops of an rq_depthwise_fuse_fn. Besides what depthwise_loops.h needs, the including file defines
 *
 *   byte_range, byte_range_of(epilogue)          the output's zero point and clamp
 *   scaled, scale(epilogue, lane, sums, scaling)   LANES rescaled sums
 *   store_bytes(outputs, results, range, count)   writes `count` channels of each of four pixels */
#include "kernels/conv/depthwise_loops.h"

RQ_INLINE void fuse_vectors(const rq_depthwise_tile *shared, const rq_depthwise_block *block, char *output,
                            size_t count, byte_range range, rq_scaling scaling, size_t vectors) {
  const rq_depthwise_tile tile = *shared; /* a copy that no store can alias */
  for (const rq_depthwise_pixel *pixels = tile.pixels; pixels < tile.pixels + tile.pixel_count;
       pixels += PIXELS) {
    vector sums[PIXELS][VECTORS];
    scaled results[PIXELS][VECTORS];
    sum_windows(&tile, block, pixels, sums, vectors);
#pragma GCC unroll 16
    for (size_t i = 0; i < PIXELS * vectors; i++) {
      const size_t p = i % PIXELS, v = i / PIXELS;
      results[p][v] = scale(&block->epilogue, v * LANES, sums[p][v], scaling);
    }
    char *const outputs[PIXELS] = {output + pixels[0].output, output + pixels[1].output,
                                   output + pixels[2].output, output + pixels[3].output};
    store_bytes(outputs, results, range, count);
  }
}

/* Pass `scaling` as a constant. */
RQ_INLINE void fuse_blocks(const rq_depthwise_tile *tile, const rq_depthwise_block *block, size_t channel,
                           size_t count, rq_scaling scaling) {
  const byte_range range = byte_range_of(&block->epilogue);
  for (const size_t end = channel + count; channel < end; channel += RQ_BLOCK) {
    char *output = tile->output + channel;
    fill_cells(tile, channel);
    if (end - channel >= RQ_BLOCK)
      fuse_vectors(tile, block, output, RQ_BLOCK, range, scaling, VECTORS);
    else if (VECTORS > 1)
      fuse_vectors(tile, block, output, RQ_BLOCK / 2, range, scaling, VECTORS / 2);
    else
      fuse_vectors(tile, block, output, end - channel, range, scaling, VECTORS);
    block = (const void *)((const char *)block + tile->block_bytes);
  }
}
