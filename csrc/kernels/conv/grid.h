/* The geometry of dense and transposed convolution, whatever their types: which inputs each output reads,
 * and how the output is cut into pieces that fit the cache.
 *
 * Both slide a window over a grid of positions. A dense convolution has one output pixel at each position.
 * A transposed one has stride x stride of them, its phases, and each phase is a small dense convolution
 * with every stride-th tap. This is the usual sub-pixel decomposition: it never multiplies the zeros that
 * the textbook form puts between the inputs, and it lets one engine serve both kinds.
 *
 * A patch is a rectangle of positions in one image. Before a thread computes a patch it stages it: it
 * copies the input under the patch into its scratch, with the padding written out and the values converted
 * to the type that the microkernel takes. There every tap of every position is in bounds, so microkernels
 * have no cases for the image's edges. Unlike im2col, which copies an input once for each tap that reads
 * it, staging copies it once for each patch.
 *
 * Call order: rq_make_grid; rq_cut_grid; then rq_grid_patch_at and rq_stage_patch for each patch. */
#ifndef RQ_KERNELS_CONV_GRID_H
#define RQ_KERNELS_CONV_GRID_H

#include "kernels/conv.h"

/* Position q reads inputs among first + q * stride + [0, reach), and phase p of it is output
 * q * phases + p - skipped. */
typedef struct {
  size_t in, out, positions, stride, reach, phases, skipped;
  int64_t first;
  size_t kernel, dilation;
  size_t patch; /* positions in one patch */
} rq_grid_axis;

typedef struct {
  rq_grid_axis rows, cols;
  size_t images, channels;
  bool transposed;
} rq_grid;

/* Describes `conv`, with whole images as patches; the pixels of a pointwise one become a single line. False
 * if staging would be mostly waste, as with an enormous stride. */
bool rq_make_grid(const rq_conv *conv, rq_grid *grid);

/* Cuts the grid into about `least` patches or more, of about `staged_values` input values or fewer. */
void rq_cut_grid(rq_grid *grid, size_t staged_values, size_t least);

size_t rq_grid_patches(const rq_grid *grid);

static inline size_t rq_grid_positions(const rq_grid *grid) {
  return grid->images * grid->rows.positions * grid->cols.positions;
}

/* How many inputs `positions` consecutive positions span. */
static inline size_t rq_axis_span(const rq_grid_axis *axis, size_t positions) {
  return (positions - 1) * axis->stride + axis->reach;
}

/* Values from one staged line to the next, and in the whole staging area. */
static inline size_t rq_staged_pitch(const rq_grid *grid) {
  return rq_size_product(rq_axis_span(&grid->cols, grid->cols.patch), grid->channels);
}

static inline size_t rq_staged_values(const rq_grid *grid) {
  return rq_size_product(rq_axis_span(&grid->rows, grid->rows.patch), rq_staged_pitch(grid));
}

/* Tap t of a phase, below `count`, reads input offset + t * dilation of the window and weight
 * first_weight + t * weight_stride of the kernel. */
typedef struct {
  size_t count, offset;
  ptrdiff_t first_weight, weight_stride;
} rq_taps;

rq_taps rq_phase_taps(const rq_grid *grid, const rq_grid_axis *axis, size_t phase);

static inline size_t rq_tap_weight(const rq_taps *taps, size_t t) {
  return (size_t)(taps->first_weight + (ptrdiff_t)t * taps->weight_stride);
}

typedef struct {
  size_t begin, end;
} rq_interval;

typedef struct {
  size_t image;
  rq_interval rows, cols;
} rq_grid_patch;

rq_grid_patch rq_grid_patch_at(const rq_grid *grid, size_t index);

/* Those of `positions` whose output in `phase` exists; perhaps none. */
static inline rq_interval rq_phase_positions(const rq_grid_axis *axis, rq_interval positions, size_t phase) {
  const size_t end = axis->out + axis->skipped;
  if (positions.begin == 0 && phase < axis->skipped) positions.begin++;
  if ((positions.end - 1) * axis->phases + phase >= end) positions.end--;
  positions.end = rq_max_size(positions.begin, positions.end);
  return positions;
}

/* The index of an output pixel. */
static inline size_t rq_grid_output(const rq_grid *grid, size_t image, size_t row, size_t row_phase,
                                    size_t col, size_t col_phase) {
  const size_t line = image * grid->rows.out + row * grid->rows.phases + row_phase - grid->rows.skipped;
  return line * grid->cols.out + col * grid->cols.phases + col_phase - grid->cols.skipped;
}

/* If no window reaches outside the input, a patch can be read where it lies instead of being staged. */
static inline bool rq_is_padded(const rq_grid *grid) {
  return grid->rows.first != 0 || rq_axis_span(&grid->rows, grid->rows.positions) > grid->rows.in ||
         grid->cols.first != 0 || rq_axis_span(&grid->cols, grid->cols.positions) > grid->cols.in;
}

/* The index of its first value there. */
static inline size_t rq_patch_input(const rq_grid *grid, const rq_grid_patch *patch) {
  const size_t line = patch->image * grid->rows.in + patch->rows.begin * grid->rows.stride;
  return (line * grid->cols.in + patch->cols.begin * grid->cols.stride) * grid->channels;
}

/* Converts `count` values; `flip` is XORed into each first, if they are bytes. */
typedef void rq_stage_fn(const void *from, size_t count, uint8_t flip, void *to);

typedef struct {
  rq_stage_fn *convert; /* NULL to copy */
  size_t input_size, staged_size;
  uint8_t flip;
  int16_t padding; /* a staged value; 0 if those are wider than 2 bytes */
} rq_staging;

enum { RQ_STAGING_SLACK = 64 }; /* bytes past a staged patch, which hold padding and may be read */

/* Writes the input under `patch` to `staged`: lines rq_staged_pitch() values apart, then the slack. */
void rq_stage_patch(const rq_grid *grid, const rq_grid_patch *patch, const rq_staging *staging,
                    const void *input, void *staged);

#endif
