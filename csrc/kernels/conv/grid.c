/* Builds the grid of a convolution, cuts it into patches and stages their input. grid.h defines these
 * terms. */
#include "kernels/conv/grid.h"

#include <assert.h>
#include <string.h>

enum { MAX_WASTE = 64 }; /* staged values or phases, for each that is used */

static rq_grid_axis dense_axis(const rq_window *window) {
  return (rq_grid_axis){.positions = (size_t)window->out,
                        .stride = (size_t)window->stride,
                        .reach = (size_t)(window->kernel - 1) * (size_t)window->dilation + 1,
                        .phases = 1,
                        .first = -(int64_t)window->pad};
}

/* Output o is phase (o + pad) % stride of position (o + pad) / stride, which reads inputs up to its own. */
static rq_grid_axis transposed_axis(const rq_window *window) {
  const size_t stride = (size_t)window->stride, skipped = (size_t)window->pad % stride;
  const size_t reach = rq_divide_up((size_t)window->kernel, stride);
  return (rq_grid_axis){.positions = rq_divide_up((size_t)window->out + skipped, stride),
                        .stride = 1,
                        .reach = reach,
                        .phases = stride,
                        .skipped = skipped,
                        .first = window->pad / window->stride - (int64_t)(reach - 1)};
}

static rq_grid_axis make_axis(const rq_window *window, bool transposed) {
  rq_grid_axis axis = transposed ? transposed_axis(window) : dense_axis(window);
  axis.in = (size_t)window->in;
  axis.out = (size_t)window->out;
  axis.kernel = (size_t)window->kernel;
  axis.dilation = (size_t)window->dilation;
  axis.patch = axis.positions;
  return axis;
}

static bool is_pointwise(const rq_grid_axis *axis) {
  return axis->reach == 1 && axis->stride == 1 && axis->phases == 1 && axis->first == 0 &&
         axis->in == axis->out;
}

/* How many times more this axis stages, or goes through phases, than its outputs use. */
static double waste(const rq_grid_axis *axis) {
  const size_t used = rq_max_size(axis->in, axis->positions * axis->kernel);
  return (double)rq_max_size(rq_axis_span(axis, axis->positions), used) / (double)used *
         (double)rq_divide_up(axis->phases, axis->kernel);
}

bool rq_make_grid(const rq_conv *conv, rq_grid *grid) {
  const bool transposed = conv->kind == RQ_CONV_TRANSPOSED;
  *grid = (rq_grid){make_axis(&conv->rows, transposed), make_axis(&conv->cols, transposed), conv->batch,
                    conv->in_channels, transposed};
  if (is_pointwise(&grid->rows) && is_pointwise(&grid->cols)) {
    rq_grid_axis *rows = &grid->rows, *cols = &grid->cols;
    cols->in = cols->out = cols->patch = cols->positions = rq_grid_positions(grid);
    rows->in = rows->out = rows->patch = rows->positions = grid->images = 1;
  }
  return waste(&grid->rows) * waste(&grid->cols) <= MAX_WASTE;
}

/* How many pieces to cut an axis into so that each spans about `span` inputs. A piece is never so short that
 * it shares most of them with its neighbours. */
static size_t pieces_spanning(const rq_grid_axis *axis, size_t span) {
  const size_t overlap = axis->reach - rq_min_size(axis->reach, axis->stride);
  const size_t own = rq_max_size(span, 3 * overlap) - overlap;
  return rq_divide_up(axis->positions, rq_max_size(own / axis->stride, 1));
}

/* Rounds up to whole tiles: for every microkernel if that leaves the pieces about even, else for most. */
static size_t whole_tiles(size_t positions) {
  const size_t generous = rq_round_up(positions, 24);
  return generous - positions <= positions / 10 ? generous : rq_round_up(positions, 4);
}

void rq_cut_grid(rq_grid *grid, size_t staged_values, size_t least) {
  rq_grid_axis *rows = &grid->rows, *cols = &grid->cols;
  const size_t wanted = rq_divide_up(least, grid->images);
  const size_t bands = rq_round_up(pieces_spanning(rows, staged_values / rq_staged_pitch(grid)), wanted);
  rows->patch = rq_divide_up(rows->positions, bands);
  if (rows->patch > 1) return;

  const size_t span = staged_values / grid->channels / rows->reach;
  const size_t pieces = rq_round_up(pieces_spanning(cols, span), rq_divide_up(wanted, rows->positions));
  cols->patch = rq_min_size(whole_tiles(rq_divide_up(cols->positions, pieces)), cols->positions);
}

static size_t patches_along(const rq_grid_axis *axis) { return rq_divide_up(axis->positions, axis->patch); }

size_t rq_grid_patches(const rq_grid *grid) {
  return grid->images * patches_along(&grid->rows) * patches_along(&grid->cols);
}

/* A patch's index is a mixed-radix number: image, row, column. This takes off its lowest digit. */
static rq_interval take_interval(const rq_grid_axis *axis, size_t *index) {
  if (axis->patch == axis->positions) return (rq_interval){0, axis->positions};
  const size_t patches = patches_along(axis), begin = *index % patches * axis->patch;
  *index /= patches;
  return (rq_interval){begin, rq_min_size(begin + axis->patch, axis->positions)};
}

rq_grid_patch rq_grid_patch_at(const rq_grid *grid, size_t index) {
  rq_grid_patch patch;
  patch.cols = take_interval(&grid->cols, &index);
  patch.rows = take_interval(&grid->rows, &index);
  patch.image = index;
  return patch;
}

rq_taps rq_phase_taps(const rq_grid *grid, const rq_grid_axis *axis, size_t phase) {
  if (!grid->transposed) return (rq_taps){axis->kernel, 0, 0, 1};
  if (phase >= axis->kernel) return (rq_taps){0};
  const size_t count = rq_divide_up(axis->kernel - phase, axis->phases);
  return (rq_taps){count, axis->reach - count, (ptrdiff_t)(phase + (count - 1) * axis->phases),
                   -(ptrdiff_t)axis->phases};
}

static char *pad(const rq_staging *staging, char *to, size_t count) {
  if (staging->staged_size == 2)
    for (size_t i = 0; i < count; i++) ((int16_t *)to)[i] = staging->padding;
  else if (count)
    memset(to, (uint8_t)staging->padding, count * staging->staged_size);
  return to + count * staging->staged_size;
}

void rq_stage_patch(const rq_grid *grid, const rq_grid_patch *patch, const rq_staging *staging,
                    const void *input, void *staged) {
  assert(patch->image < grid->images);
  assert(patch->rows.begin < patch->rows.end && patch->rows.end - patch->rows.begin <= grid->rows.patch);
  assert(patch->cols.begin < patch->cols.end && patch->cols.end - patch->cols.begin <= grid->cols.patch);
  const rq_grid_axis *rows = &grid->rows, *cols = &grid->cols;
  const int64_t top = rows->first + (int64_t)(patch->rows.begin * rows->stride);
  const int64_t left = cols->first + (int64_t)(patch->cols.begin * cols->stride);
  const int64_t bottom = top + (int64_t)rq_axis_span(rows, patch->rows.end - patch->rows.begin);
  const int64_t right = left + (int64_t)rq_axis_span(cols, patch->cols.end - patch->cols.begin);
  const int64_t begin = rq_max(left, 0), end = rq_min(right, (int64_t)cols->in);
  const size_t pitch = rq_staged_pitch(grid), channels = grid->channels;

  char *to = staged;
  size_t padding_owed = 0;
  for (int64_t y = top; y < bottom; y++) {
    if (y < 0 || y >= (int64_t)rows->in || begin >= end) {
      padding_owed += pitch;
      continue;
    }
    const size_t before = (size_t)(begin - left) * channels, count = (size_t)(end - begin) * channels;
    const size_t pixel = (patch->image * rows->in + (size_t)y) * cols->in + (size_t)begin;
    const char *from = (const char *)input + pixel * channels * staging->input_size;
    to = pad(staging, to, padding_owed + before);
    if (staging->convert)
      staging->convert(from, count, staging->flip, to);
    else
      memcpy(to, from, count * staging->input_size);
    to += count * staging->staged_size;
    padding_owed = pitch - before - count;
  }
  pad(staging, to, padding_owed + RQ_STAGING_SLACK / staging->staged_size);
}
