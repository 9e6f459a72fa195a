/* The loops of the integer depthwise microkernels. The file that includes this one first defines
 *
 *   CELL_PIXELS                              as in rq_depthwise_kernel
 *   history, push(history, pixel, type)   the last CELL_PIXELS pixels of a row, in registers
 *   store_cell(cell, history)
 *   vector, load_sums, store_sums      LANES 32-bit sums; memory is aligned
 *   accumulate(sums, cell, weights, lane)   adds the products of LANES channels from `lane` on */
#include "kernels/contract.h"
#include "kernels/conv/depthwise/microkernels.h"
#include "kernels/inline.h"

enum {
  PIXELS = RQ_DEPTHWISE_PIXELS,
  VECTORS = RQ_CHANNEL_GROUP / LANES,
  CELLS_3X3 = 3 * ((2 + CELL_PIXELS) / CELL_PIXELS)
};

RQ_INLINE history padding_history(const rq_depthwise_patch *patch, rq_dtype type) {
  history padding = {0};
  for (size_t i = 0; i < CELL_PIXELS; i++) padding = push(padding, patch->padding, type);
  return padding;
}

/* Fills the cells that hold nothing but padding, and so serve every channel group. */
static void pad_cells(const rq_depthwise_patch *patch) {
  const history padding = padding_history(patch, patch->input_type);
  const size_t top = patch->rows.before, bottom = top + patch->rows.inside, pitch = patch->pitch;
  const size_t left = patch->cols.before >> patch->halved;
  for (size_t y = 0; y < bottom + patch->rows.after; y++) {
    rq_cell *row = patch->cells + y * pitch;
    for (size_t x = 0; x < (y >= top && y < bottom ? left : pitch); x++) store_cell(row + x, padding);
  }
}

RQ_INLINE void fill_cells_as(const rq_depthwise_patch *patch, size_t channel, rq_dtype type, bool halved) {
  const history padding = padding_history(patch, type);
  const size_t begin = patch->cols.before, end = begin + patch->cols.inside, width = end + patch->cols.after;
  const size_t stride = patch->pixel_bytes, row_bytes = patch->row_bytes, pitch = patch->pitch;
  const char *input = patch->input + channel * (type == RQ_INT16 ? 2 : 1);
  rq_cell *row = patch->cells + patch->rows.before * pitch;
  for (size_t y = 0, rows = patch->rows.inside; y < rows; y++, row += pitch) {
    const char *pixels = input + y * row_bytes;
    history last = padding;
    size_t x = begin, at = 0;
    if (halved && x % 2 && x < end) {
      last = push(last, pixels, type);
      store_cell(row + x / 2, last);
      x++;
      at += stride;
    }
    for (rq_cell *cell = row + (x >> halved); x + 2 <= end; x += 2, at += 2 * stride) {
      last = push(last, pixels + at, type);
      if (!halved) store_cell(cell++, last);
      last = push(last, pixels + at + stride, type);
      store_cell(cell++, last);
    }
    for (; x < width; x++) {
      last = push(last, x < end ? pixels + at : patch->padding, type);
      store_cell(row + (x >> halved), last);
    }
  }
}

RQ_INLINE void fill_cells_of(const rq_depthwise_patch *patch, size_t channel, rq_dtype type) {
  if (CELL_PIXELS > 1 && patch->halved)
    fill_cells_as(patch, channel, type, true);
  else
    fill_cells_as(patch, channel, type, false);
}

/* Fills the other cells, with the channel group from `channel` on. */
static void fill_cells(const rq_depthwise_patch *patch, size_t channel) {
  if (CELL_PIXELS == 4 || patch->input_type == RQ_INT8)
    fill_cells_of(patch, channel, RQ_INT8);
  else if (patch->input_type == RQ_UINT8)
    fill_cells_of(patch, channel, RQ_UINT8);
  else
    fill_cells_of(patch, channel, RQ_INT16);
}

/* The first `vectors` vectors of a channel group, `pixels` outputs at a time. */
RQ_INLINE void sum_vectors(const rq_depthwise_patch *given, const rq_depthwise_filter *filter,
                           int32_t *restrict out, size_t vectors, size_t pixels, size_t tap_count) {
  const rq_depthwise_patch patch = *given; /* a copy that no store can alias */
  const size_t *end = patch.windows + patch.rows.outputs * patch.cols.outputs;
  for (const size_t *windows = patch.windows; windows < end;
       windows += pixels, out += pixels * RQ_CHANNEL_GROUP) {
    vector sums[VECTORS * PIXELS];
    RQ_UNROLLED
    for (size_t i = 0; i < vectors * pixels; i++) sums[i] = load_sums(filter->bias + i / pixels * LANES);
    size_t t = 0;
    do {
      RQ_UNROLLED
      for (size_t i = 0; i < vectors * pixels; i++)
        sums[i] =
            accumulate(sums[i], patch.taps[t] + windows[i % pixels], filter->weights + t, i / pixels * LANES);
    } while (++t < tap_count);
    RQ_UNROLLED
    for (size_t i = 0; i < vectors * pixels; i++)
      store_sums(out + i % pixels * RQ_CHANNEL_GROUP + i / pixels * LANES, sums[i]);
  }
}

static void sum(const rq_depthwise_patch *patch, const rq_depthwise_filter *filter, size_t channel,
                size_t count, int32_t *sums) {
  assert(count >= 1 && count <= RQ_CHANNEL_GROUP && rq_is_aligned(filter) && rq_is_aligned(sums));
  fill_cells(patch, channel);
  if (patch->rows.outputs * patch->cols.outputs == 1) /* a step of a streaming model */
    sum_vectors(patch, filter, sums, VECTORS, 1, patch->tap_count);
  else if (VECTORS > 1 && count <= RQ_CHANNEL_GROUP / 2)
    sum_vectors(patch, filter, sums, VECTORS / 2, PIXELS, patch->tap_count);
  else if (VECTORS == 1 && patch->tap_count == CELLS_3X3) /* the whole filter stays in registers */
    sum_vectors(patch, filter, sums, VECTORS, PIXELS, CELLS_3X3);
  else
    sum_vectors(patch, filter, sums, VECTORS, PIXELS, patch->tap_count);
}
