/* The loops of the integer depthwise microkernels. The file that includes this one first defines
 *
 *   GROUP                              as in rq_depthwise_kernel
 *   history, push(history, pixel, type)   the last GROUP pixels of a row, in registers
 *   store_cell(cell, history)
 *   vector, load_sums, store_sums      LANES 32-bit sums; memory is aligned
 *   accumulate(sums, cell, weights, lane)   adds the products of LANES channels from `lane` on */
#include "kernels/conv/depthwise_kernels.h"
#include "kernels/inline.h"

enum {
  PIXELS = RQ_DEPTHWISE_PIXELS,
  VECTORS = RQ_CHANNEL_GROUP / LANES,
  CELLS_3X3 = 3 * ((2 + GROUP) / GROUP)
};

RQ_INLINE history padding_history(const rq_depthwise_tile *tile, rq_dtype type) {
  history padding = {0};
  for (size_t i = 0; i < GROUP; i++) padding = push(padding, tile->padding, type);
  return padding;
}

/* Fills the cells that hold nothing but padding, and so serve every block. */
static void pad_cells(const rq_depthwise_tile *tile) {
  const history padding = padding_history(tile, tile->input_type);
  const size_t top = tile->rows.before, bottom = top + tile->rows.inside, pitch = tile->pitch;
  const size_t left = tile->cols.before >> tile->halved;
  for (size_t y = 0; y < bottom + tile->rows.after; y++) {
    rq_cell *row = tile->cells + y * pitch;
    for (size_t x = 0; x < (y >= top && y < bottom ? left : pitch); x++) store_cell(row + x, padding);
  }
}

RQ_INLINE void fill_cells_as(const rq_depthwise_tile *tile, size_t channel, rq_dtype type, bool halved) {
  const history padding = padding_history(tile, type);
  const size_t begin = tile->cols.before, end = begin + tile->cols.inside, width = end + tile->cols.after;
  const size_t step = tile->pixel_bytes, row_bytes = tile->row_bytes, pitch = tile->pitch;
  const char *input = tile->input + channel * (type == RQ_INT16 ? 2 : 1);
  rq_cell *row = tile->cells + tile->rows.before * pitch;
  for (size_t y = 0, rows = tile->rows.inside; y < rows; y++, row += pitch) {
    const char *pixels = input + y * row_bytes;
    history last = padding;
    size_t x = begin, at = 0;
    if (halved && x % 2 && x < end) {
      store_cell(row + x++ / 2, last = push(last, pixels, type));
      at += step;
    }
    for (rq_cell *cell = row + (x >> halved); x + 2 <= end; x += 2, at += 2 * step) {
      last = push(last, pixels + at, type);
      if (!halved) store_cell(cell++, last);
      store_cell(cell++, last = push(last, pixels + at + step, type));
    }
    for (; x < width; x++)
      store_cell(row + (x >> halved), last = push(last, x < end ? pixels + at : tile->padding, type));
  }
}

RQ_INLINE void fill_cells_of(const rq_depthwise_tile *tile, size_t channel, rq_dtype type) {
  if (GROUP > 1 && tile->halved)
    fill_cells_as(tile, channel, type, true);
  else
    fill_cells_as(tile, channel, type, false);
}

/* Fills the other cells, with the block of channels from `channel` on. */
static void fill_cells(const rq_depthwise_tile *tile, size_t channel) {
  if (GROUP == 4 || tile->input_type == RQ_INT8)
    fill_cells_of(tile, channel, RQ_INT8);
  else if (tile->input_type == RQ_UINT8)
    fill_cells_of(tile, channel, RQ_UINT8);
  else
    fill_cells_of(tile, channel, RQ_INT16);
}

/* The first `vectors` vectors of a block. */
RQ_INLINE void sum_vectors(const rq_depthwise_tile *shared, const rq_depthwise_filter *filter,
                           int32_t *restrict out, size_t vectors, size_t tap_count) {
  const rq_depthwise_tile tile = *shared; /* a copy that no store can alias */
  const size_t *end = tile.windows + tile.rows.outputs * tile.cols.outputs;
  for (const size_t *windows = tile.windows; windows < end;
       windows += PIXELS, out += PIXELS * RQ_CHANNEL_GROUP) {
    vector sums[VECTORS * PIXELS];
    RQ_UNROLLED
    for (size_t i = 0; i < vectors * PIXELS; i++) sums[i] = load_sums(filter->bias + i / PIXELS * LANES);
    size_t t = 0;
    do {
      RQ_UNROLLED
      for (size_t i = 0; i < vectors * PIXELS; i++)
        sums[i] =
            accumulate(sums[i], tile.taps[t] + windows[i % PIXELS], filter->weights + t, i / PIXELS * LANES);
    } while (++t < tap_count);
    RQ_UNROLLED
    for (size_t i = 0; i < vectors * PIXELS; i++)
      store_sums(out + i % PIXELS * RQ_CHANNEL_GROUP + i / PIXELS * LANES, sums[i]);
  }
}

static void sum(const rq_depthwise_tile *tile, const rq_depthwise_filter *filter, size_t channel,
                size_t count, int32_t *sums) {
  fill_cells(tile, channel);
  if (VECTORS > 1 && count <= RQ_CHANNEL_GROUP / 2)
    sum_vectors(tile, filter, sums, VECTORS / 2, tile->tap_count);
  else if (VECTORS == 1 && tile->tap_count == CELLS_3X3) /* the whole filter stays in registers */
    sum_vectors(tile, filter, sums, VECTORS, CELLS_3X3);
  else
    sum_vectors(tile, filter, sums, VECTORS, tile->tap_count);
}
