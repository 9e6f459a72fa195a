/* The product of dynamically quantized rows and int4 weights that have a scale for each block, straight from
 * the packed bits. Products are summed in integers over a chunk, 32 values of the depth; each chunk's sum is
 * then scaled and added up in float32. A block is a whole number of chunks.
 *
 * Weights with a scale for each channel, and no blocks, can stay packed in the same way. Their chunks are
 * added unscaled, which is exact up to RQ_MAX_EXACT_DEPTH, so the results are those of kernels/hybrid.h.
 *
 * Call order: choose a kernel; pack the weights, which any kernel reads; multiply any number of times.
 * Results do not depend on the number of threads or rows, but their rounding does on the kernel. */
#ifndef RQ_KERNELS_BLOCKWISE_H
#define RQ_KERNELS_BLOCKWISE_H

#include "base/pool.h"
#include "kernels/epilogue.h"
#include "kernels/hybrid.h"

enum {
  RQ_CHUNK_DEPTH = 32,
  RQ_MAX_EXACT_DEPTH = 8192, /* so many products of up to 255 * 8 stay below 2^24 */
};

/* A chunk of a channel group. Byte [i][c][k] has channel c's weight 8 i + k in its low half, and weight
 * 8 i + 4 + k in its high half, so that either half feeds one dot-product instruction. */
typedef struct {
  alignas(RQ_ALIGNMENT) float scales[RQ_CHANNEL_GROUP];
  uint8_t nibbles[RQ_CHUNK_DEPTH / 8][RQ_CHANNEL_GROUP][4];
} rq_chunk;

/* totals[r][c] = the sum over `count` chunks of scales[c] * the dot product of row r and channel c. The rows
 * follow one another in `codes`, with their zero points still in them. `totals` is aligned. */
typedef void rq_sum_chunks_fn(size_t rows, const uint8_t *codes, size_t count, const rq_chunk *chunks,
                              float *totals);

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_dtype code_type; /* RQ_INT8 or RQ_UINT8 */
  rq_sum_chunks_fn *sum;
} rq_blockwise_kernel;

rq_sum_chunks_fn rq_sum_chunks_avx2, rq_sum_chunks_avxvnni, rq_sum_chunks_avx512, rq_sum_chunks_neon,
    rq_sum_chunks_neon_dot;

/* NULL if `cpu` has none that beats a float product. */
const rq_blockwise_kernel *rq_choose_blockwise(rq_cpu cpu);

/* output[rows][units] = clamp(input[rows][depth] times the transpose of weights[units][depth], plus bias) */
typedef struct {
  size_t rows, depth, units; /* the depth is a whole number of chunks, and of blocks */
  size_t block;              /* 0 if there are none */
  rq_bounds bounds;
} rq_blockwise;

size_t rq_blockwise_bytes(const rq_blockwise *product);

/* `weights` are in [-8, 7], and `scales` has one for each block, or else for each unit. `bias` may be NULL.
 * `packed` is aligned. */
void rq_pack_blockwise(const rq_blockwise *product, const int8_t *weights, const float *scales,
                       const float *bias, void *packed);

/* `codes` are of the kernel's type, as kernels/hybrid.h writes them, and each row has its `parameters`. */
void rq_multiply_blockwise(const rq_blockwise *product, const rq_blockwise_kernel *kernel, const void *packed,
                           const void *codes, const rq_dynamic_parameters *parameters, float *output,
                           rq_pool *pool);

#endif
