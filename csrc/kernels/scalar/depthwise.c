/* Portable integer depthwise sums. A cell is one pixel, widened, in loops that compilers vectorize. */
#include <string.h>

#include "base/dtype.h"

enum { LANES = 8 };

typedef struct {
  int16_t lanes[LANES];
} cell;

typedef struct {
  uint32_t lanes[LANES];
} vector;

static inline cell push(cell older, const void *pixel, rq_dtype type, size_t group) {
  (void)group;
  for (size_t i = 0; i < LANES; i++) older.lanes[i] = (int16_t)rq_load_int(type, pixel, i);
  return older;
}

static inline vector accumulate(vector sums, const cell *x, const void *weights, size_t group) {
  (void)group;
  for (size_t i = 0; i < LANES; i++) sums.lanes[i] += (uint32_t)(x->lanes[i] * ((const int16_t *)weights)[i]);
  return sums;
}

static inline vector load_sums(const int32_t *from) {
  vector sums;
  memcpy(&sums, from, sizeof sums);
  return sums;
}

static inline void store_sums(int32_t *to, vector sums) { memcpy(to, &sums, sizeof sums); }

#include "kernels/conv/depthwise_loops.h"

static void sum(const rq_depthwise_tile *tile, const rq_depthwise_block *block, size_t channel, size_t count,
                int32_t *sums) {
  sum_block(tile, block, channel, count, sums, 1);
}

const rq_depthwise_kernel rq_depthwise_scalar = {
    .name = "depthwise_scalar", .lanes = LANES, .cell_bytes = sizeof(cell), .group = 1, .sum = sum};
