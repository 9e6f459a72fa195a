/* The loops of the blockwise microkernels. The file that includes this one first defines
 *
 *   LANES, TILE_ROWS                  the channels in a vector, and the rows of a register tile
 *   vector                            sums for LANES channels; it starts as {0}
 *   unpack(nibbles, high)             one half of each of 4 * LANES aligned bytes, as a vector of weights
 *   accumulate(sums, codes, weights)  adds the products with 4 codes
 *   add_scaled(sums, scales, totals)  totals += sums * scales, at the end of a chunk; both are aligned */
#include <string.h>

#include "kernels/blockwise.h"
#include "kernels/contract.h"
#include "kernels/inline.h"

enum { VECTORS = RQ_CHANNEL_GROUP / LANES, CHUNKS_AHEAD = 8 };

RQ_INLINE void sum_tile(size_t height, const uint8_t *codes, size_t count, const rq_chunk *chunk,
                        float *totals) {
  const size_t depth = count * RQ_CHUNK_DEPTH;
  for (const rq_chunk *end = chunk + count; chunk < end; chunk++, codes += RQ_CHUNK_DEPTH) {
    vector sums[TILE_ROWS * VECTORS] = {0};
    RQ_UNROLLED
    for (size_t k = 0; k < RQ_CHUNK_DEPTH; k += 4) {
      if (k % 8 == 0) __builtin_prefetch(chunk[CHUNKS_AHEAD].nibbles[k / 8]);
      vector weights[VECTORS];
      RQ_UNROLLED
      for (size_t v = 0; v < VECTORS; v++) weights[v] = unpack(chunk->nibbles[k / 8][v * LANES], k % 8);
      RQ_UNROLLED
      for (size_t i = 0; i < height * VECTORS; i++)
        sums[i] = accumulate(sums[i], codes + i / VECTORS * depth + k, weights[i % VECTORS]);
    }
    RQ_UNROLLED
    for (size_t i = 0; i < height * VECTORS; i++)
      add_scaled(sums[i], chunk->scales + i % VECTORS * LANES, totals + i * LANES);
  }
}

RQ_INLINE void sum_chunks(size_t rows, const uint8_t *codes, size_t count, const rq_chunk *chunks,
                          float *totals) {
  assert(rq_is_aligned(chunks) && rq_is_aligned(totals));
  memset(totals, 0, rows * RQ_CHANNEL_GROUP * sizeof *totals);
  const size_t depth = count * RQ_CHUNK_DEPTH;
  size_t r = 0;
  for (; r + TILE_ROWS <= rows; r += TILE_ROWS)
    sum_tile(TILE_ROWS, codes + r * depth, count, chunks, totals + r * RQ_CHANNEL_GROUP);
  for (; r < rows; r++) sum_tile(1, codes + r * depth, count, chunks, totals + r * RQ_CHANNEL_GROUP);
}
