/* The loops of the integer depthwise microkernels. The file that includes this one first defines
 *
 *   cell, vector                     LANES channels of input, and of 32-bit sums
 *   push(older, pixel, type, group)  the cell that follows `older` in a row
 *   accumulate(sums, cell, weights, group)
 *   load_sums, store_sums            aligned
 *
 * Pass `group` as a constant. */
#include "kernels/conv/depthwise_kernels.h"
#include "kernels/inline.h"

enum { PIXELS = RQ_DEPTHWISE_PIXELS };

RQ_INLINE cell padding_cell(const rq_depthwise_tile *tile, size_t group) {
  cell padding = {0};
  for (size_t i = 0; i < group; i++) padding = push(padding, tile->padding, tile->input_type, group);
  return padding;
}

/* Fills the cells that hold nothing but padding, and so serve every channel. */
RQ_INLINE void pad_cells(const rq_depthwise_tile *tile, cell padding) {
  const size_t width = tile->cols.before + tile->cols.inside + tile->cols.after;
  const size_t top = tile->rows.before, bottom = top + tile->rows.inside;
  for (size_t y = 0; y < bottom + tile->rows.after; y++) {
    cell *row = (cell *)tile->cells + y * tile->pitch;
    const size_t count = y >= top && y < bottom ? tile->cols.before : width;
    for (size_t x = 0; x < count; x++) row[x] = padding;
  }
}

RQ_INLINE void fill_cells_from(const rq_depthwise_tile *tile, const char *input, cell padding, rq_dtype type,
                               size_t group) {
  const size_t inside = tile->cols.inside, width = inside + tile->cols.after, pixel_bytes = tile->pixel_bytes;
  cell *row = (cell *)tile->cells + tile->rows.before * tile->pitch + tile->cols.before;
  for (size_t y = 0; y < tile->rows.inside; y++, row += tile->pitch) {
    const char *pixels = input + y * tile->row_bytes;
    cell last = padding;
#pragma GCC unroll 2
    for (size_t x = 0; x < inside; x++) row[x] = last = push(last, pixels + x * pixel_bytes, type, group);
    for (size_t x = inside; x < width; x++) row[x] = last = push(last, tile->padding, type, group);
  }
}

/* Fills the other cells, with LANES channels from `channel` on. */
RQ_INLINE void fill_cells(const rq_depthwise_tile *tile, size_t channel, cell padding, size_t group) {
  if (group == 4 || tile->input_type == RQ_INT8)
    fill_cells_from(tile, tile->input + channel, padding, RQ_INT8, group);
  else if (tile->input_type == RQ_UINT8)
    fill_cells_from(tile, tile->input + channel, padding, RQ_UINT8, group);
  else
    fill_cells_from(tile, tile->input + channel * sizeof(int16_t), padding, RQ_INT16, group);
}

RQ_INLINE void sum_taps(const rq_depthwise_tile *tile, const rq_depthwise_block *block, size_t lane,
                        const rq_depthwise_pixel *pixels, vector sums[PIXELS], size_t tap_count,
                        size_t group) {
  const char *windows[PIXELS];
#pragma GCC unroll 4
  for (size_t p = 0; p < PIXELS; p++) {
    windows[p] = (const char *)tile->cells + pixels[p].window;
    sums[p] = load_sums(block->bias + lane);
  }
#pragma GCC unroll 6
  for (size_t t = 0; t < tap_count; t++) {
    const char *weights = block->weights[t] + lane * (group == 1 ? 2 : 4);
#pragma GCC unroll 4
    for (size_t p = 0; p < PIXELS; p++)
      sums[p] = accumulate(sums[p], (const cell *)(windows[p] + tile->taps[t]), weights, group);
  }
}

/* The sums of PIXELS pixels, for LANES channels from `lane` on. */
RQ_INLINE void sum_windows(const rq_depthwise_tile *tile, const rq_depthwise_block *block, size_t lane,
                           const rq_depthwise_pixel *pixels, vector sums[PIXELS], size_t group) {
  const size_t taps_of_3x3 = 3 * rq_divide_up(3, group);
  if (tile->tap_count == taps_of_3x3)
    sum_taps(tile, block, lane, pixels, sums, taps_of_3x3, group);
  else
    sum_taps(tile, block, lane, pixels, sums, tile->tap_count, group);
}

/* The body of an rq_depthwise_sum_fn. */
RQ_INLINE void sum_block(const rq_depthwise_tile *shared, const rq_depthwise_block *block, size_t channel,
                         size_t count, int32_t *out, size_t group) {
  const rq_depthwise_tile tile = *shared; /* a copy that no store can alias */
  const cell padding = padding_cell(&tile, group);
  pad_cells(&tile, padding);
  for (size_t lane = 0; lane < count; lane += LANES) {
    fill_cells(&tile, channel + lane, padding, group);
    for (size_t i = 0; i < tile.pixel_count; i += PIXELS) {
      vector sums[PIXELS];
      sum_windows(&tile, block, lane, tile.pixels + i, sums, group);
#pragma GCC unroll 4
      for (size_t p = 0; p < PIXELS; p++) store_sums(out + (i + p) * RQ_BLOCK + lane, sums[p]);
    }
  }
}
