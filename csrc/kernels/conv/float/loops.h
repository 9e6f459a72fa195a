/* The float32 microkernels, written once for every vector width. The file that includes this one first
 * defines
 *
 *   vector                    LANES floats, on which + and - work
 *   TILE_ROWS, TILE_VECTORS   the register tile: as many sums as fit the registers; at most 8 rows
 *   splat, multiply_add       multiply_add(a, b, c) is a * b + c
 *   repeat                    2 or 4 values in memory, over and over
 *   add_pairs                 the sums of adjacent lanes: those of one vector, then those of another
 *   clamp                     which lets NaN through
 *   load, store               of the first `count` lanes, unaligned; other lanes load as 0
 *
 * Functions that take a tile's size are inlined with constants, which puts their arrays in registers. */
#include "base/numbers.h"
#include "kernels/contract.h"
#include "kernels/conv/float/microkernels.h"
#include "kernels/inline.h"

enum { PANEL_WIDTH = TILE_VECTORS * LANES, LAST_COLS = PANEL_WIDTH * 3 / 2, SHORT_ROWS = 4, MAX_SUMS = 32 };

/* Vector `v` of a row of weights, which may go on into later panels. */
RQ_INLINE vector load_weights(const float *w, size_t v, size_t col_size) {
  return load(w + v / TILE_VECTORS * PANEL_WIDTH * col_size + v % TILE_VECTORS * LANES, LANES);
}

/* Kept out of line: in every tile it would make the code twice as large. */
__attribute__((noinline)) static void store_narrow_tile(const vector *sums, size_t rows, size_t vectors,
                                                        size_t width, float *c, const size_t *c_rows,
                                                        float min, float max) {
  for (size_t lane = 0; lane < width; lane += LANES, sums++)
    for (size_t r = 0; r < rows; r++)
      store(c + c_rows[r] + lane, clamp(sums[r * vectors], splat(min), splat(max)),
            rq_min_size(width - lane, LANES));
}

/* A panel's first tile uses weights faster than main memory can supply them. So the tiles of
 * each panel prefetch the next one between them, `stride` bytes at each value of the depth. */
typedef struct {
  const char *next;
  size_t stride;
} lookahead;

/* `rows` rows from `row` on, by `vectors` vectors from `col` on, of which `width` lanes exist. */
RQ_INLINE void multiply_tile(const rq_float_product *p, size_t row, size_t col, size_t width, size_t rows,
                             size_t vectors, lookahead *ahead) {
  const size_t depth = p->run_depth, col_size = p->run_count * depth + 1;
  const size_t *a_rows = p->a_rows + row, *c_rows = p->c_rows + row;
  const float *w = p->panels + col * col_size;
  vector sums[MAX_SUMS];
  RQ_UNROLLED
  for (size_t i = 0; i < rows * vectors; i++) sums[i] = load_weights(w, i % vectors, col_size);

  const float *a[TILE_ROWS];
  RQ_UNROLLED
  for (size_t r = 0; r < rows; r++) a[r] = p->a + a_rows[r];
  for (const size_t *run = p->runs; run < p->runs + p->run_count; run++) {
    size_t k = *run;
    do {
      w += PANEL_WIDTH;
      if (ahead) __builtin_prefetch(ahead->next += ahead->stride, 0, 2);
      RQ_UNROLLED
      for (size_t i = 0; i < rows * vectors; i++)
        sums[i] = multiply_add(splat(a[i / vectors][k]), load_weights(w, i % vectors, col_size), sums[i]);
    } while (++k != *run + depth);
  }

  if (width < vectors * LANES) {
    vector spilled[MAX_SUMS];
    RQ_UNROLLED
    for (size_t i = 0; i < rows * vectors; i++) spilled[i] = sums[i];
    store_narrow_tile(spilled, rows, vectors, width, p->c + col, c_rows, p->min, p->max);
    return;
  }
  const vector min = splat(p->min), max = splat(p->max);
  RQ_UNROLLED
  for (size_t r = 0; r < rows; r++) {
    float *out = p->c + col + c_rows[r];
    RQ_UNROLLED
    for (size_t v = 0; v < vectors; v++)
      store(out + v * LANES, clamp(sums[r * vectors + v], min, max), LANES);
  }
}

/* `tiles` tiles of `rows` rows, down the panel at `col`. */
RQ_INLINE void multiply_tiles(const rq_float_product *given, size_t row, size_t tiles, size_t col,
                              size_t rows, lookahead ahead) {
  const rq_float_product copy = *given, *p = &copy; /* which no store can alias */
  const size_t width = p->cols - col, end = row + tiles * rows;
  if (rows > TILE_ROWS) return;
  if (width > PANEL_WIDTH / 2)
    for (; row < end; row += rows) multiply_tile(p, row, col, width, rows, TILE_VECTORS, &ahead);
  else
    for (; row < end; row += rows) multiply_tile(p, row, col, width, rows, TILE_VECTORS / 2, NULL);
}

static void multiply_down_panel(const rq_float_product *p, size_t row, size_t tiles, size_t col, size_t rows,
                                lookahead ahead) {
  switch (rows) {
    case 1: multiply_tiles(p, row, tiles, col, 1, ahead); break;
    case 2: multiply_tiles(p, row, tiles, col, 2, ahead); break;
    case 3: multiply_tiles(p, row, tiles, col, 3, ahead); break;
    case 4: multiply_tiles(p, row, tiles, col, 4, ahead); break;
    case 5: multiply_tiles(p, row, tiles, col, 5, ahead); break;
    case 6: multiply_tiles(p, row, tiles, col, 6, ahead); break;
    case 7: multiply_tiles(p, row, tiles, col, 7, ahead); break;
    default: multiply_tiles(p, row, tiles, col, 8, ahead); break;
  }
}

/* The last panel and up to half of another, from `col` on, in tiles that are shorter and wider. */
static void multiply_last_columns(const rq_float_product *p, size_t col) {
  if (p->rows == 1) multiply_tile(p, 0, col, p->cols - col, 1, LAST_COLS / LANES, NULL);
  for (size_t row = 0; row + SHORT_ROWS <= p->rows; row += SHORT_ROWS)
    multiply_tile(p, row, col, p->cols - col, SHORT_ROWS, LAST_COLS / LANES, NULL);
}

/* A tile of the one panel whose columns have `spread` lanes each. */
RQ_INLINE void multiply_spread_tile(const rq_float_product *p, size_t row, size_t rows, size_t spread) {
  const float *w = p->panels, *a[TILE_ROWS];
  vector sums[MAX_SUMS];
  RQ_UNROLLED
  for (size_t i = 0; i < rows * TILE_VECTORS; i++) sums[i] = load(w + i % TILE_VECTORS * LANES, LANES);
  RQ_UNROLLED
  for (size_t r = 0; r < rows; r++) a[r] = p->a + p->a_rows[row + r];
  for (const size_t *run = p->runs; run < p->runs + p->run_count; run++) {
    size_t k = *run;
    do {
      w += PANEL_WIDTH;
      RQ_UNROLLED
      for (size_t i = 0; i < rows * TILE_VECTORS; i++)
        sums[i] = multiply_add(repeat(a[i / TILE_VECTORS] + k, spread),
                               load(w + i % TILE_VECTORS * LANES, LANES), sums[i]);
    } while ((k += spread) != *run + p->run_depth);
  }

  RQ_UNROLLED
  for (size_t r = 0; r < rows; r++) {
    vector *own = sums + r * TILE_VECTORS;
    RQ_UNROLLED
    for (size_t v = 0; v < TILE_VECTORS / 2; v++) own[v] = add_pairs(own[2 * v], own[2 * v + 1]);
    if (spread == 4) own[0] = add_pairs(own[0], own[TILE_VECTORS / 2 - 1]);
    RQ_UNROLLED
    for (size_t v = 0; v < TILE_VECTORS / 2; v++)
      if (v == 0 || v * LANES < p->cols)
        store(p->c + p->c_rows[row + r] + v * LANES, clamp(own[v], splat(p->min), splat(p->max)),
              rq_min_size(p->cols - v * LANES, LANES));
  }
}

RQ_INLINE void multiply_spread(const rq_float_product *given, size_t spread) {
  const rq_float_product copy = *given, *p = &copy; /* which no store can alias */
  assert(p->cols * spread <= PANEL_WIDTH && p->run_depth % spread == 0);
  size_t row = 0;
  for (; row + TILE_ROWS <= p->rows; row += TILE_ROWS) multiply_spread_tile(p, row, TILE_ROWS, spread);
  for (; row + 2 <= p->rows; row += 2) multiply_spread_tile(p, row, 2, spread);
  if (row < p->rows) multiply_spread_tile(p, row, 1, spread);
}

/* A tile with few sums waits on the latency of each. So rows are divided evenly between tiles, a lone row
 * takes several panels at once, and half a panel joins the one before. */
static void multiply_panels(const rq_float_product *p) {
  enum { WIDE = 8 * LANES };
  const size_t tiles = rq_divide_up(p->rows, TILE_ROWS), rows = p->rows / tiles, taller = p->rows % tiles;
  const size_t depth = p->run_count * p->run_depth, stride = PANEL_WIDTH * sizeof(float) / tiles;
  size_t col = 0, end = p->cols;
  const bool ends_short = end > PANEL_WIDTH && (end - 1) % PANEL_WIDTH < PANEL_WIDTH / 2;
  if (ends_short && (p->rows == 1 || p->rows % SHORT_ROWS == 0)) {
    end = (end / PANEL_WIDTH - 1) * PANEL_WIDTH;
    multiply_last_columns(p, end);
  }
  for (; p->rows == 1 && col + WIDE <= end; col += WIDE)
    multiply_tile(p, 0, col, WIDE, 1, WIDE / LANES, NULL);
  for (; p->rows == 1 && col + WIDE / 2 <= end; col += WIDE / 2)
    multiply_tile(p, 0, col, WIDE / 2, 1, WIDE / 2 / LANES, NULL);
  for (; col < end; col += PANEL_WIDTH) {
    const bool last = col + PANEL_WIDTH >= p->cols;
    lookahead ahead = {(const char *)(p->panels + (last ? 0 : col + PANEL_WIDTH) * (depth + 1)),
                       last ? 0 : stride};
    if (taller) multiply_down_panel(p, 0, taller, col, rows + 1, ahead);
    ahead.next += taller * depth * ahead.stride;
    multiply_down_panel(p, taller * (rows + 1), tiles - taller, col, rows, ahead);
  }
}

static void multiply(const rq_float_product *p) {
  assert(p->rows >= 1 && p->cols >= 1 && (!p->run_count || p->run_depth));
  switch (p->spread) {
    case 2: multiply_spread(p, 2); break;
    case 4: multiply_spread(p, 4); break;
    default: multiply_panels(p); break;
  }
}

/* `pixels` pixels from `pixel` on, by `vectors` vectors from `channel` on, each of `count` lanes. */
RQ_INLINE void depthwise_tile(const rq_float_depthwise_run *run, size_t pixel, size_t channel, size_t count,
                              size_t pixels, size_t vectors) {
  vector sums[MAX_SUMS];
  RQ_UNROLLED
  for (size_t i = 0; i < pixels * vectors; i++)
    sums[i] = load(run->bias + channel + i % vectors * LANES, LANES);

  for (size_t ky = 0; ky < run->tap_rows; ky++) {
    const float *input = run->input + pixel * run->pixel_stride + ky * run->tap_row_stride + channel;
    const float *weights = run->weights + ky * run->weight_row_stride + channel;
    for (size_t kx = 0; kx < run->tap_cols; kx++) {
      RQ_UNROLLED
      for (size_t i = 0; i < pixels * vectors; i++) {
        const size_t lane = i % vectors * LANES;
        const vector x =
            load(input + kx * run->tap_col_stride + i / vectors * run->pixel_stride + lane, count);
        sums[i] = multiply_add(x, load(weights + kx * run->weight_col_stride + lane, LANES), sums[i]);
      }
    }
  }

  const vector min = splat(run->min), max = splat(run->max);
  float *output = run->output + pixel * run->channels + channel;
  RQ_UNROLLED
  for (size_t i = 0; i < pixels * vectors; i++)
    store(output + i / vectors * run->channels + i % vectors * LANES, clamp(sums[i], min, max), count);
}

RQ_INLINE void depthwise_pixels(const rq_float_depthwise_run *run, size_t pixel, size_t pixels,
                                size_t vectors) {
  const size_t channels = run->channels;
  size_t c = 0;
  for (; c + vectors * LANES <= channels; c += vectors * LANES)
    depthwise_tile(run, pixel, c, LANES, pixels, vectors);
  for (; c + LANES <= channels; c += LANES) depthwise_tile(run, pixel, c, LANES, pixels, 1);
  if (c < channels) depthwise_tile(run, pixel, c, channels - c, pixels, 1);
}

/* With three taps in a row at a constant `stride`, neighbouring pixels share their loads. */
RQ_INLINE size_t depthwise_triples(rq_float_depthwise_run run, size_t stride) {
  run.tap_cols = 3;
  run.tap_col_stride = run.channels;
  run.pixel_stride = stride * run.channels;
  size_t pixel = 0;
  for (; pixel + 4 <= run.pixels; pixel += 4) depthwise_pixels(&run, pixel, 4, 2);
  return pixel;
}

static void depthwise(const rq_float_depthwise_run *given) {
  const rq_float_depthwise_run run = *given; /* a copy that no store can alias */
  size_t pixel = 0;
  if (run.tap_cols == 3 && run.tap_col_stride == run.channels && run.pixel_stride <= 2 * run.channels)
    pixel = run.pixel_stride == run.channels ? depthwise_triples(run, 1) : depthwise_triples(run, 2);
  for (; pixel + 4 <= run.pixels; pixel += 4) depthwise_pixels(&run, pixel, 4, 2);
  for (; pixel < run.pixels; pixel++) depthwise_pixels(&run, pixel, 1, 6);
}

/* In one dimension, inputs d0..d3 become the points d0 - d2, d1 + d2, d2 - d1 and d1 - d3. */
RQ_INLINE void transform_input(vector *d, size_t stride) {
  const vector d1 = d[stride], d2 = d[2 * stride];
  d[0] -= d2;
  d[stride] = d1 + d2;
  d[2 * stride] = d2 - d1;
  d[3 * stride] = d1 - d[3 * stride];
}

RQ_INLINE void vector_to_points(const float *const pixels[16], size_t channel, size_t count, float *points,
                                size_t point_stride) {
  vector d[RQ_WINOGRAD_POINTS];
  RQ_UNROLLED
  for (size_t i = 0; i < RQ_WINOGRAD_POINTS; i++) d[i] = load(pixels[i] + channel, count);
  RQ_UNROLLED
  for (size_t i = 0; i < 4; i++) transform_input(d + i, 4);
  RQ_UNROLLED
  for (size_t i = 0; i < 4; i++) transform_input(d + 4 * i, 1);
  RQ_UNROLLED
  for (size_t i = 0; i < RQ_WINOGRAD_POINTS; i++) store(points + i * point_stride + channel, d[i], LANES);
}

static void to_points(size_t channels, const float *const pixels[16], float *points, size_t point_stride) {
  size_t c = 0;
  for (; c + LANES <= channels; c += LANES) vector_to_points(pixels, c, LANES, points, point_stride);
  if (c < channels) vector_to_points(pixels, c, channels - c, points, point_stride);
}

/* In one dimension, products m0..m3 become the outputs m0 + m1 + m2 and m1 - m2 - m3. */
RQ_INLINE void transform_output(vector *m, size_t stride) {
  m[0] = m[0] + m[stride] + m[2 * stride];
  m[stride] = m[stride] - m[2 * stride] - m[3 * stride];
}

RQ_INLINE void vector_from_points(const float *points, size_t point_stride, size_t channel, size_t count,
                                  float *const outputs[4], vector min, vector max) {
  vector m[RQ_WINOGRAD_POINTS];
  RQ_UNROLLED
  for (size_t i = 0; i < RQ_WINOGRAD_POINTS; i++) m[i] = load(points + i * point_stride + channel, count);
  RQ_UNROLLED
  for (size_t i = 0; i < 4; i++) transform_output(m + i, 4);
  transform_output(m, 1);
  transform_output(m + 4, 1);
  RQ_UNROLLED
  for (size_t i = 0; i < 4; i++) store(outputs[i] + channel, clamp(m[i / 2 * 4 + i % 2], min, max), count);
}

static void from_points(size_t channels, const float *points, size_t point_stride, float *const outputs[4],
                        float min, float max) {
  size_t c = 0;
  for (; c + LANES <= channels; c += LANES)
    vector_from_points(points, point_stride, c, LANES, outputs, splat(min), splat(max));
  if (c < channels)
    vector_from_points(points, point_stride, c, channels - c, outputs, splat(min), splat(max));
}
