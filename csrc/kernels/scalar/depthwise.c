/* Portable integer depthwise sums. A cell is one pixel, widened, in loops that compilers vectorize. */
#include <string.h>

#include "base/dtype.h"
#include "kernels/conv/depthwise/microkernels.h"

enum { CELL_PIXELS = 1, LANES = 8 };

typedef struct {
  int16_t channels[RQ_CHANNEL_GROUP];
} history;

typedef struct {
  uint32_t lanes[LANES];
} vector;

static inline history push(history last, const void *pixel, rq_dtype type) {
  for (size_t i = 0; i < RQ_CHANNEL_GROUP; i++) last.channels[i] = (int16_t)rq_load_int(type, pixel, i);
  return last;
}

static inline void store_cell(rq_cell *cell, history last) { memcpy(cell->words, &last, sizeof last); }

static inline vector accumulate(vector sums, const void *cell, const rq_cell *weights, size_t lane) {
  const rq_cell *x = cell;
  for (size_t i = 0; i < LANES; i++)
    sums.lanes[i] += (uint32_t)(x->words[lane + i] * weights->words[lane + i]);
  return sums;
}

static inline vector load_sums(const int32_t *from) {
  vector sums;
  memcpy(&sums, from, sizeof sums);
  return sums;
}

static inline void store_sums(int32_t *to, vector sums) { memcpy(to, &sums, sizeof sums); }

#include "kernels/conv/depthwise/loops.h"

const rq_depthwise_kernel rq_depthwise_scalar = {
    .name = "depthwise_scalar", .cell_pixels = CELL_PIXELS, .pad = pad_cells, .sum = sum};
