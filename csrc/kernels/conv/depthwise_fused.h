/* The loops of an rq_depthwise_fuse_fn. Besides what depthwise_loops.h needs, the including file defines
 *
 *   byte_range, byte_range_of(epilogue)   the output's zero point and clamp
 *   scale(epilogue, lane, sums, scaling)
 *   store_bytes(outputs, scaled, range, count)   `count` channels of each of four pixels */
#include "kernels/conv/depthwise_loops.h"

/* Pass `scaling` and `group` as constants. */
RQ_INLINE void fuse_blocks(const rq_depthwise_tile *shared, const rq_depthwise_block *first, size_t channel,
                           size_t count, rq_scaling scaling, size_t group) {
  const rq_depthwise_tile tile = *shared; /* a copy that no store can alias */
  const byte_range range = byte_range_of(&first->epilogue);
  const cell padding = padding_cell(&tile, group);
  pad_cells(&tile, padding);
  for (size_t c = 0; c < count; c += LANES) {
    const rq_depthwise_block *block = (const void *)((const char *)first + c / RQ_BLOCK * tile.block_bytes);
    const size_t lane = c % RQ_BLOCK;
    fill_cells(&tile, channel + c, padding, group);
    for (size_t i = 0; i < tile.pixel_count; i += PIXELS) {
      vector sums[PIXELS];
      char *outputs[PIXELS];
      sum_windows(&tile, block, lane, tile.pixels + i, sums, group);
#pragma GCC unroll 4
      for (size_t p = 0; p < PIXELS; p++) {
        sums[p] = scale(&block->epilogue, lane, sums[p], scaling);
        outputs[p] = tile.output + channel + c + tile.pixels[i + p].output;
      }
      store_bytes(outputs, sums, range, rq_min_size(count - c, LANES));
    }
  }
}
