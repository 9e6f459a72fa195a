/* Packs int4 weights two to a byte, and runs a microkernel over their panels. */
#include "kernels/blockwise.h"

#include <string.h>

#include "base/status.h"
#include "kernels/contract.h"

enum { BATCH_ROWS = 48, GRAIN_PRODUCTS = 1 << 18 };

/* All that one channel group needs. */
typedef struct {
  float bias[RQ_CHANNEL_GROUP];
  float channel_scales[RQ_CHANNEL_GROUP]; /* 1 if the chunks are scaled */
  float
      weight_sums[RQ_CHANNEL_GROUP]; /* of real weights: times a row's zero point, this comes off its total */
  rq_chunk chunks[];
} panel;

/* Fastest first. The last row takes everything. */
static const rq_blockwise_kernel kernels[] = {
#if RQ_ARCH_X86_64
    {"blockwise_avx512", RQ_CPU_AVX512_VNNI, RQ_UINT8, rq_sum_chunks_avx512},
    {"blockwise_avxvnni", RQ_CPU_AVX_VNNI, RQ_UINT8, rq_sum_chunks_avxvnni},
    {"blockwise_avx2", RQ_CPU_AVX2, RQ_UINT8, rq_sum_chunks_avx2},
#elif RQ_ARCH_ARM64
    {"blockwise_neon", RQ_CPU_NEON_DOT, RQ_INT8, rq_sum_chunks_neon_dot},
    {"blockwise_armv8", RQ_CPU_NEON, RQ_INT8, rq_sum_chunks_neon},
#endif
    {0},
};

const rq_blockwise_kernel *rq_choose_blockwise(rq_cpu cpu) {
  const rq_blockwise_kernel *kernel = kernels;
  while (!rq_cpu_allows(cpu, kernel->needs)) kernel++;
  return kernel->sum ? kernel : NULL;
}

static size_t panel_count(const rq_blockwise *product) {
  return rq_divide_up(product->units, RQ_CHANNEL_GROUP);
}

static size_t panel_bytes(const rq_blockwise *product) {
  return sizeof(panel) + product->depth / RQ_CHUNK_DEPTH * sizeof(rq_chunk);
}

size_t rq_blockwise_bytes(const rq_blockwise *product) {
  return rq_size_product(panel_count(product), panel_bytes(product));
}

/* Returns the sum of the weights. */
static int32_t pack_chunk(const int8_t *weights, size_t channel, rq_chunk *chunk) {
  int32_t sum = 0;
  for (size_t i = 0; i < RQ_CHUNK_DEPTH; i++) sum += weights[i];
  for (size_t i = 0; i < RQ_CHUNK_DEPTH / 8; i++) {
    uint32_t fours[2];
    memcpy(fours, weights + 8 * i, sizeof fours);
    const uint32_t both = (fours[0] & 0x0f0f0f0f) | (fours[1] & 0x0f0f0f0f) << 4;
    memcpy(chunk->nibbles[i][channel], &both, sizeof both);
  }
  return sum;
}

void rq_pack_blockwise(const rq_blockwise *product, const int8_t *weights, const float *scales,
                       const float *bias, void *packed) {
  const size_t block = product->block ? product->block : product->depth;
  assert(block % RQ_CHUNK_DEPTH == 0 && product->depth % block == 0 && rq_is_aligned(packed));
  memset(packed, 0, rq_blockwise_bytes(product));
  for (size_t unit = 0; unit < product->units; unit++) {
    panel *to = (panel *)((char *)packed + unit / RQ_CHANNEL_GROUP * panel_bytes(product));
    const size_t channel = unit % RQ_CHANNEL_GROUP;
    rq_chunk *chunk = to->chunks;
    double sum = 0;
    to->channel_scales[channel] = product->block ? 1 : *scales;
    for (size_t k = 0; k < product->depth; k += block, scales++) {
      const float scale = product->block ? *scales : 1;
      for (size_t i = 0; i < block; i += RQ_CHUNK_DEPTH, weights += RQ_CHUNK_DEPTH, chunk++) {
        chunk->scales[channel] = scale;
        sum += (double)scale * pack_chunk(weights, channel, chunk);
      }
    }
    to->bias[channel] = bias ? bias[unit] : 0;
    to->weight_sums[channel] = (float)sum;
  }
}

typedef struct {
  const rq_blockwise *product;
  const rq_blockwise_kernel *kernel;
  const char *packed;
  const uint8_t *codes;
  const rq_dynamic_parameters *parameters;
  float *output;
} job;

static void finish_row(const job *j, const panel *from, size_t row, size_t unit, float *restrict totals) {
  const float zero = (float)rq_hybrid_zero(&j->parameters[row], j->kernel->code_type),
              scale = j->parameters[row].scale;
  const rq_bounds bounds = j->product->bounds;
#pragma GCC unroll 1 /* unrolled first, it would not be vectorized */
  for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) {
    const float real =
        (totals[c] - zero * from->weight_sums[c]) * (scale * from->channel_scales[c]) + from->bias[c];
    const float raised = real < bounds.min ? bounds.min : real;
    totals[c] = raised > bounds.max ? bounds.max : raised;
  }
  memcpy(j->output + row * j->product->units + unit, totals,
         rq_min_size(j->product->units - unit, RQ_CHANNEL_GROUP) * sizeof(float));
}

static void multiply_panels(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const job *j = context;
  const rq_blockwise *product = j->product;
  alignas(RQ_ALIGNMENT) float totals[BATCH_ROWS * RQ_CHANNEL_GROUP];
  for (size_t row = 0; row < product->rows; row += BATCH_ROWS) {
    const size_t rows = rq_min_size(product->rows - row, BATCH_ROWS);
    for (size_t index = begin; index < end; index++) {
      const panel *from = (const panel *)(j->packed + index * panel_bytes(product));
      j->kernel->sum(rows, j->codes + row * product->depth, product->depth / RQ_CHUNK_DEPTH, from->chunks,
                     totals);
      for (size_t r = 0; r < rows; r++)
        finish_row(j, from, row + r, index * RQ_CHANNEL_GROUP, totals + r * RQ_CHANNEL_GROUP);
    }
  }
}

void rq_multiply_blockwise(const rq_blockwise *product, const rq_blockwise_kernel *kernel, const void *packed,
                           const void *codes, const rq_dynamic_parameters *parameters, float *output,
                           rq_pool *pool) {
  assert(product->rows && product->depth && rq_is_aligned(packed));
  rq_parallel_for(pool, panel_count(product),
                  rq_divide_up(GRAIN_PRODUCTS / RQ_CHANNEL_GROUP, product->rows * product->depth),
                  multiply_panels, &(job){product, kernel, packed, codes, parameters, output});
}
