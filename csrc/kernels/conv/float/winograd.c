/* Float32 3x3 convolution by Winograd's F(2x2, 3x3) (Lavin and Gray, "Fast Algorithms for Convolutional
 * Neural Networks"): 16 multiplications per channel pair give four outputs, where the definition takes 36.
 *
 * The output is cut into 2x2 tiles. For a few tiles at a time, the 4x4 inputs under each are transformed
 * into 16 values, its points; each point is one matrix product over the channels, and the products become
 * outputs. The transforms only add and halve, so the error stays near that of the plain sum, and an input
 * reaches only outputs that need it. */
#include <math.h>
#include <string.h>

#include "kernels/conv/engines.h"
#include "kernels/conv/float/microkernels.h"

enum {
  MIN_CHANNELS = 16, /* with fewer, the transforms cost more than they save */
  MIN_TILES = 16,    /* in one image; with fewer, reading 16 weights for 9 costs more than it saves */
  PATCH_TILES = 24,
  BIAS_POINT = 5, /* the one product that every output adds once */
  LINE = RQ_ALIGNMENT / sizeof(float),
};

/* Sizes count floats. The packed form is a matrix per point, then a pixel of zeros. A thread's scratch is the
 * input points, the products, then a pixel that takes the outputs beyond the edge. */
typedef struct {
  const rq_float_kernels *kernels;
  size_t tile_rows, tile_cols, tiles, patch_tiles;
  size_t matrix_size, in_stride, out_stride, in_point_size, out_point_size, scratch_size;
} winograd;

typedef struct {
  const rq_conv *conv;
  const winograd *engine;
  const rq_conv_buffers *buffers;
} job;

/* In one dimension, weights g0..g2 become g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2 and g2. */
static inline void transform_weights(float *g, size_t stride) {
  const float outer = g[0] + g[2 * stride], middle = g[stride];
  g[3 * stride] = g[2 * stride];
  g[stride] = (outer + middle) / 2;
  g[2 * stride] = (outer - middle) / 2;
}

static void pack(const rq_conv_plan *plan, void *packed) {
  rq_assert_can_pack(plan, packed);
  const rq_conv *conv = &plan->conv;
  const winograd *engine = (const winograd *)plan->engine;
  const size_t depth = conv->in_channels, width = engine->kernels->panel_width;
  memset(packed, 0, plan->packed_bytes);
  for (size_t c = 0; c < conv->out_channels; c++) {
    const float *weights = (const float *)conv->weights + c * 9 * depth;
    float *column = (float *)packed + c / width * width * (depth + 1) + c % width;
    if (conv->bias) column[BIAS_POINT * engine->matrix_size] = ((const float *)conv->bias)[c];
    for (size_t k = 0; k < depth; k++) {
      float g[RQ_WINOGRAD_POINTS];
      for (size_t tap = 0; tap < 9; tap++) g[tap / 3 * 4 + tap % 3] = weights[tap * depth + k];
      for (size_t i = 0; i < 3; i++) transform_weights(g + i, 4);
      for (size_t i = 0; i < 4; i++) transform_weights(g + 4 * i, 1);
      for (size_t i = 0; i < RQ_WINOGRAD_POINTS; i++)
        column[i * engine->matrix_size + (k + 1) * width] = g[i];
    }
  }
}

/* A tile's outputs are as far apart as the taps, so dilated tiles interleave: `dilation` of them start at
 * adjacent outputs, and together cover twice as many. */
static size_t count_tiles(const rq_window *window) {
  const size_t dilation = window->dilation, out = window->out;
  return out / (2 * dilation) * dilation + rq_min_size(out % (2 * dilation), dilation);
}

/* Where a tile lies along one axis: its first output, and its place among those that it interleaves with. */
typedef struct {
  size_t out, turn;
} place;

typedef struct {
  size_t image;
  place row, col;
} position;

static place place_of(const rq_window *window, size_t tile) {
  const size_t turn = tile % window->dilation;
  return (place){2 * tile - turn, turn};
}

static position locate(const job *j, size_t tile) {
  const size_t line = tile / j->engine->tile_cols;
  return (position){line / j->engine->tile_rows, place_of(&j->conv->rows, line % j->engine->tile_rows),
                    place_of(&j->conv->cols, tile % j->engine->tile_cols)};
}

/* Moves to the next tile; at the end of the axis, back to the first, and returns true. */
static inline bool next_tile(const rq_window *window, place *at) {
  *at = at->turn + 1 < (size_t)window->dilation ? (place){at->out + 1, at->turn + 1}
                                                : (place){at->out + 1 + window->dilation, 0};
  if (at->out < (size_t)window->out) return false;
  *at = (place){0};
  return true;
}

static inline void advance(const rq_conv *conv, position *at) {
  if (next_tile(&conv->cols, &at->col) && next_tile(&conv->rows, &at->row)) at->image++;
}

static void transform_inputs(const job *j, position at, size_t tiles, float *points) {
  const rq_conv *conv = j->conv;
  const size_t height = conv->rows.in, width = conv->cols.in, channels = conv->in_channels;
  const float *zeros = (const float *)j->buffers->packed + RQ_WINOGRAD_POINTS * j->engine->matrix_size;
  for (size_t t = 0; t < tiles; t++, advance(conv, &at)) {
    const float *image = (const float *)j->buffers->input + at.image * height * width * channels;
    const float *pixels[16];
    for (size_t i = 0; i < 4; i++) {
      const size_t y = at.row.out - conv->rows.pad + i * conv->rows.dilation; /* wraps in the padding */
      for (size_t k = 0; k < 4; k++) {
        const size_t x = at.col.out - conv->cols.pad + k * conv->cols.dilation;
        pixels[i * 4 + k] = y < height && x < width ? image + (y * width + x) * channels : zeros;
      }
    }
    j->engine->kernels->to_points(channels, pixels, points + t * j->engine->in_stride,
                                  j->engine->in_point_size);
  }
}

static void transform_products(const job *j, position at, size_t tiles, const float *points, float *discard) {
  const rq_conv *conv = j->conv;
  const size_t height = conv->rows.out, width = conv->cols.out, channels = conv->out_channels;
  for (size_t t = 0; t < tiles; t++, advance(conv, &at)) {
    float *image = (float *)j->buffers->output + at.image * height * width * channels, *outputs[4];
    for (size_t i = 0; i < 4; i++) {
      const size_t y = at.row.out + i / 2 * conv->rows.dilation, x = at.col.out + i % 2 * conv->cols.dilation;
      outputs[i] = y < height && x < width ? image + (y * width + x) * channels : discard;
    }
    j->engine->kernels->from_points(channels, points + t * j->engine->out_stride, j->engine->out_point_size,
                                    outputs, conv->float_min, conv->float_max);
  }
}

static void run_tiles(const void *context, size_t begin, size_t end, size_t thread) {
  const job *j = context;
  const winograd *engine = j->engine;
  float *inputs = (float *)j->buffers->scratch + thread * engine->scratch_size;
  float *products = inputs + RQ_WINOGRAD_POINTS * engine->in_point_size;
  size_t a_rows[PATCH_TILES], c_rows[PATCH_TILES];
  for (size_t t = 0; t < PATCH_TILES; t++) {
    a_rows[t] = t * engine->in_stride;
    c_rows[t] = t * engine->out_stride;
  }
  rq_float_product product = {.cols = j->conv->out_channels,
                              .run_count = 1,
                              .run_depth = j->conv->in_channels,
                              .spread = 1,
                              .a_rows = a_rows,
                              .c_rows = c_rows,
                              .runs = &(size_t){0},
                              .min = -INFINITY,
                              .max = INFINITY};
  for (size_t tile = begin; tile < end; tile += product.rows) {
    const position first = locate(j, tile);
    product.rows = rq_min_size(end - tile, engine->patch_tiles);
    transform_inputs(j, first, product.rows, inputs);
    for (size_t i = 0; i < RQ_WINOGRAD_POINTS; i++) {
      product.a = inputs + i * engine->in_point_size;
      product.panels = (const float *)j->buffers->packed + i * engine->matrix_size;
      product.c = products + i * engine->out_point_size;
      engine->kernels->multiply(&product);
    }
    transform_products(j, first, product.rows, products,
                       products + RQ_WINOGRAD_POINTS * engine->out_point_size);
  }
}

static void run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  rq_assert_can_run(plan, buffers);
  const job j = {&plan->conv, (const winograd *)plan->engine, buffers};
  rq_parallel_for(buffers->pool, j.engine->tiles, j.engine->patch_tiles, run_tiles, &j);
}

/* Most tiles must have both their outputs. */
static bool suits(const rq_window *window) {
  return window->kernel == 3 && window->stride == 1 && 3 * count_tiles(window) <= 2 * (size_t)window->out;
}

bool rq_plan_float_winograd(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  const rq_conv *conv = &plan->conv;
  winograd engine = {.kernels = rq_choose_float_kernels(cpu),
                     .tile_rows = count_tiles(&conv->rows),
                     .tile_cols = count_tiles(&conv->cols)};
  if (!engine.kernels || conv->input_type != RQ_FLOAT32 || conv->kind != RQ_CONV_DENSE || conv->groups != 1 ||
      !suits(&conv->rows) || !suits(&conv->cols) ||
      rq_min_size(conv->in_channels, conv->out_channels) < MIN_CHANNELS ||
      engine.tile_rows * engine.tile_cols < MIN_TILES)
    return false;

  engine.tiles = conv->batch * engine.tile_rows * engine.tile_cols;
  engine.patch_tiles =
      rq_divide_up(engine.tiles, rq_round_up(rq_divide_up(engine.tiles, PATCH_TILES), threads));
  engine.matrix_size = rq_round_up(conv->out_channels, engine.kernels->panel_width) * (conv->in_channels + 1);
  engine.in_stride = rq_round_up(conv->in_channels, LINE);
  engine.out_stride = rq_round_up(conv->out_channels, LINE);
  /* The extra line keeps a tile's 16 points out of one cache set. */
  engine.in_point_size = engine.patch_tiles * engine.in_stride + LINE;
  engine.out_point_size = engine.patch_tiles * engine.out_stride + LINE;
  engine.scratch_size =
      RQ_WINOGRAD_POINTS * (engine.in_point_size + engine.out_point_size) + engine.out_stride;

  static_assert(sizeof engine <= sizeof plan->engine, "the plan holds the engine");
  memcpy(plan->engine, &engine, sizeof engine);
  plan->kernel = engine.kernels->winograd_name;
  plan->layout = (rq_conv_layout){RQ_ENGINE_FLOAT_WINOGRAD, .panel_width = engine.kernels->panel_width};
  plan->packed_bytes = (RQ_WINOGRAD_POINTS * engine.matrix_size + conv->in_channels) * sizeof(float);
  plan->scratch_bytes = rq_size_product(threads, engine.scratch_size * sizeof(float));
  plan->pack = pack;
  plan->run = run;
  return true;
}
