/* Integer depthwise convolution: cuts the output into tiles for the microkernels of depthwise_kernels.h.
 * A tile has one owner, and goes through all the channels while its input is in cache. */
#include <string.h>

#include "base/dtype.h"
#include "kernels/conv/depthwise.h"
#include "kernels/conv/depthwise_layout.h"
#include "kernels/loops.h"

enum {
  TILE_CELLS = 256,        /* and as many sums */
  TILE_WIDTH = 32,         /* in cells; the epilogue wants long rows, but flat tiles overlap more */
  MAX_WINDOW = 1 << 14,    /* positions, gaps included; a sparser window would mostly fill unused cells */
  GRAIN_PRODUCTS = 1 << 16 /* a few microseconds */
};

typedef struct {
  rq_depthwise_layout layout;
  rq_epilogue_fn *finish;
  const rq_loops *loops;
  bool halved;
  size_t lead; /* positions added before each row of a tile, to put its cells on odd ones if halved */
  size_t tile_rows, tile_cols, tiles_down, tiles_across, pitch, grain;
  size_t input_bytes;                                    /* the scratch starts with any copy of the input */
  size_t sums_at, windows_at, taps_at, bytes_per_thread; /* then come each thread's cells and these */
} depthwise;

typedef struct {
  const rq_conv *conv;
  const depthwise *engine;
  const rq_conv_buffers *buffers;
  const char *input;
} job;

/* The outputs of one tile. */
typedef struct {
  size_t image, row, col, rows, cols;
} region;

static bool uses_cells(const depthwise *engine) { return engine->layout.kernel->pad != NULL; }

/* The input positions that `count` outputs in a row cover. */
static size_t extent(const rq_window *window, size_t count) {
  return (count - 1) * window->stride + (size_t)(window->kernel - 1) * window->dilation + 1;
}

/* What `count` outputs from `out` on read. `first` receives the first position inside, or 0. */
static rq_depthwise_span span_of(const rq_window *window, size_t out, size_t count, size_t *first) {
  const int64_t begin = (int64_t)out * window->stride - window->pad, size = (int64_t)extent(window, count);
  const int64_t before = rq_min(rq_max(-begin, 0), size);
  const int64_t inside = rq_max(rq_min(begin + size, window->in) - (begin + before), 0);
  *first = inside ? begin + before : 0;
  return (rq_depthwise_span){count, before, inside, size - before - inside};
}

static void list_taps(const rq_conv *conv, const depthwise *engine, const rq_cell *cells, const char **taps) {
  const size_t step = engine->layout.cell_taps * conv->cols.dilation,
               last = engine->lead + extent(&conv->cols, 1) - 1;
  for (size_t ky = 0; ky < (size_t)conv->rows.kernel; ky++)
    for (size_t back = engine->layout.row_cells; back-- > 0;)
      *taps++ = (const char *)(cells + ky * conv->rows.dilation * engine->pitch +
                               ((last - back * step) >> engine->halved));
}

static void list_windows(const rq_conv *conv, const depthwise *engine, region r, size_t *windows) {
  const size_t across = (conv->cols.stride >> engine->halved) * sizeof(rq_cell);
  const size_t down = conv->rows.stride * engine->pitch * sizeof(rq_cell);
  for (size_t y = 0; y < r.rows; y++)
    for (size_t x = 0; x < r.cols; x++) *windows++ = y * down + x * across;
  memset(windows, 0, (RQ_DEPTHWISE_PIXELS - 1) * sizeof *windows);
}

/* Adds up the digits of a wide block. The totals go in `sums`, and after them each digit's sums in turn. */
static void sum_wide(const depthwise *engine, const rq_depthwise_tile *tile, const rq_depthwise_block *block,
                     size_t channel, size_t count, void *sums) {
  const rq_depthwise_layout *layout = &engine->layout;
  const size_t pixels = tile->rows.outputs * tile->cols.outputs;
  int64_t *totals = sums;
  int32_t *parts = (int32_t *)(totals + pixels * RQ_CHANNEL_GROUP);
  for (size_t digit = 0; digit < layout->digits; digit++) {
    layout->kernel->sum(tile, rq_filter_of(layout, block, digit), channel, count, parts);
    engine->loops->add_parts(digit ? NULL : block->wide_bias, parts, 8 * (int)digit, pixels, totals);
  }
}

static void run_block(const job *j, const rq_depthwise_tile *tile, region r, size_t channel, void *sums) {
  const rq_conv *conv = j->conv;
  const rq_depthwise_layout *layout = &j->engine->layout;
  const rq_depthwise_block *block =
      (const void *)((const char *)j->buffers->packed + channel / RQ_CHANNEL_GROUP * layout->block_bytes);
  const size_t count = rq_min_size(conv->out_channels - channel, RQ_CHANNEL_GROUP), width = conv->cols.out;
  const size_t size = rq_dtype_size(conv->output_type), pixel_bytes = conv->out_channels * size;
  char *output = (char *)j->buffers->output +
                 ((r.image * conv->rows.out + r.row) * width + r.col) * pixel_bytes + channel * size;
  if (block->wide)
    sum_wide(j->engine, tile, block, channel, count, sums);
  else
    layout->kernel->sum(tile, rq_filter_of(layout, block, 0), channel, count, sums);

  const size_t adjacent_rows = r.cols == width ? r.rows : 1, pixels = adjacent_rows * r.cols;
  for (size_t y = 0; y < r.rows; y += adjacent_rows) {
    const size_t first = y * r.cols * RQ_CHANNEL_GROUP;
    char *line = output + y * width * pixel_bytes;
    if (block->wide)
      j->engine->loops->finish_wide(&block->epilogue, (int64_t *)sums + first, pixels, count, line,
                                    pixel_bytes);
    else
      j->engine->finish(&block->epilogue, (int32_t *)sums + first, pixels, count, line, pixel_bytes);
  }
}

static void run_tile(const job *j, rq_depthwise_tile *tile, region r, void *sums) {
  const rq_conv *conv = j->conv;
  size_t y, x;
  tile->rows = span_of(&conv->rows, r.row, r.rows, &y);
  tile->cols = span_of(&conv->cols, r.col, r.cols, &x);
  tile->cols.before += j->engine->lead;
  tile->input = j->input + (r.image * conv->rows.in + y) * tile->row_bytes + x * tile->pixel_bytes;
  if (uses_cells(j->engine)) j->engine->layout.kernel->pad(tile);
  for (size_t channel = 0; channel < conv->out_channels; channel += RQ_CHANNEL_GROUP)
    run_block(j, tile, r, channel, sums);
}

static region region_of(const rq_conv *conv, const depthwise *engine, size_t index) {
  const size_t band = index / engine->tiles_across;
  const size_t row = band % engine->tiles_down * engine->tile_rows;
  const size_t col = index % engine->tiles_across * engine->tile_cols;
  return (region){band / engine->tiles_down, row, col, rq_min_size(conv->rows.out - row, engine->tile_rows),
                  rq_min_size(conv->cols.out - col, engine->tile_cols)};
}

static void run_tiles(const void *context, size_t begin, size_t end, size_t thread) {
  const job *j = context;
  const rq_conv *conv = j->conv;
  const depthwise *engine = j->engine;
  char *scratch = (char *)j->buffers->scratch + engine->input_bytes + thread * engine->bytes_per_thread;
  size_t *windows = (void *)(scratch + engine->windows_at);
  const char **taps = (void *)(scratch + engine->taps_at);
  int16_t padding[RQ_CHANNEL_GROUP];
  for (size_t i = 0; i < RQ_CHANNEL_GROUP; i++)
    rq_store_int(conv->input_type, padding, i, conv->input_zero_point);
  list_taps(conv, engine, (rq_cell *)scratch, taps);

  const size_t pixel_bytes = conv->out_channels * rq_dtype_size(conv->input_type);
  rq_depthwise_tile tile = {
      .input_type = conv->input_type,
      .padding = padding,
      .pixel_bytes = pixel_bytes,
      .row_bytes = conv->cols.in * pixel_bytes,
      .cells = (rq_cell *)scratch,
      .halved = engine->halved,
      .pitch = engine->pitch,
      .taps = taps,
      .tap_count = conv->rows.kernel * engine->layout.row_cells,
      .windows = windows,
  };
  region listed = {0};
  for (size_t i = begin; i < end; i++) {
    const region r = region_of(conv, engine, i);
    if (uses_cells(engine) && (r.rows != listed.rows || r.cols != listed.cols))
      list_windows(conv, engine, listed = r, windows);
    run_tile(j, &tile, r, scratch + engine->sums_at);
  }
}

static void pack(const rq_conv_plan *plan, void *packed) {
  rq_pack_depthwise(&plan->conv, &((const depthwise *)plan->engine)->layout, packed);
}

static size_t input_size(const rq_conv *conv) {
  return conv->batch * conv->rows.in * conv->cols.in * conv->in_channels * rq_dtype_size(conv->input_type);
}

static void run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  const rq_conv *conv = &plan->conv;
  const depthwise *engine = (const depthwise *)plan->engine;
  job j = {conv, engine, buffers, rq_depthwise_input(conv, buffers)};
  if (engine->input_bytes && j.input == buffers->input)
    j.input = memcpy(buffers->scratch, j.input, input_size(conv));
  rq_parallel_for(buffers->pool, conv->batch * engine->tiles_down * engine->tiles_across, engine->grain,
                  run_tiles, &j);
}

/* How many tiles of at most `cells` cells the axis takes. A tile is at least two windows long. */
static size_t count_tiles(const rq_window *window, size_t cells) {
  const size_t reach = extent(window, 1);
  return rq_divide_up(window->out, (rq_max_size(cells, 2 * reach) - reach) / window->stride + 1);
}

static void plan_tiles(const rq_conv *conv, size_t threads, depthwise *engine) {
  const size_t rows = conv->rows.out, cols = conv->cols.out;
  size_t bands;
  if (uses_cells(engine)) {
    const size_t width = rq_max_size(TILE_WIDTH, TILE_CELLS / extent(&conv->rows, rows));
    engine->tile_cols = rq_divide_up(cols, count_tiles(&conv->cols, width << engine->halved));
    engine->pitch = (engine->lead + extent(&conv->cols, engine->tile_cols)) >> engine->halved;
    bands = count_tiles(&conv->rows, TILE_CELLS / engine->pitch);
  } else {
    const size_t outputs = TILE_CELLS / conv->cols.stride / conv->rows.stride;
    engine->tile_cols = rq_divide_up(cols, rq_divide_up(cols, outputs));
    bands = rq_divide_up(rows, outputs / engine->tile_cols);
  }
  engine->tiles_across = rq_divide_up(cols, engine->tile_cols);

  /* Threads share by rows, as the layers around this one do. */
  const size_t weights = rq_conv_weight_count(conv), products = rq_size_product(rows * cols, weights);
  const size_t sharers =
      rq_min_size(rq_divide_up(threads, conv->batch), rq_divide_up(products, GRAIN_PRODUCTS));
  engine->tile_rows = rq_divide_up(rows, rq_round_up(bands, sharers));
  engine->tiles_down = rq_divide_up(rows, engine->tile_rows);
  engine->grain = GRAIN_PRODUCTS / rq_size_product(engine->tile_rows * engine->tile_cols, weights);
}

static void plan_scratch(const rq_conv *conv, depthwise *engine) {
  /* Kernels read whole blocks of channels, so other counts need a copy of the input with room after it. */
  engine->input_bytes = rq_depthwise_input_bytes(conv);
  if (conv->out_channels % RQ_CHANNEL_GROUP)
    engine->input_bytes =
        rq_size_aligned(rq_size_sum(rq_max_size(engine->input_bytes, input_size(conv)), RQ_ALIGNMENT));

  const size_t pixels = engine->tile_rows * engine->tile_cols + RQ_DEPTHWISE_PIXELS - 1;
  const size_t sums =
      pixels * RQ_CHANNEL_GROUP * (sizeof(int32_t) + (conv->wide_accumulator ? sizeof(int64_t) : 0));
  engine->sums_at = extent(&conv->rows, engine->tile_rows) * engine->pitch * sizeof(rq_cell);
  engine->windows_at = engine->sums_at + sums;
  engine->taps_at = engine->windows_at + pixels * sizeof(size_t);
  engine->bytes_per_thread =
      rq_size_aligned(engine->taps_at + conv->rows.kernel * engine->layout.row_cells * sizeof(char *));
}

bool rq_plan_integer_depthwise(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  const rq_conv *conv = &plan->conv;
  depthwise engine = {.finish = rq_choose_epilogue(cpu), .loops = rq_choose_loops(cpu)};
  if (rq_size_product(extent(&conv->rows, 1), extent(&conv->cols, 1)) > MAX_WINDOW ||
      !rq_choose_depthwise_layout(conv, cpu, &engine.layout))
    return false;
  engine.halved = engine.layout.cell_taps > 1 && conv->cols.stride % 2 == 0;
  engine.lead = engine.halved ? conv->cols.kernel % 2 : 0;
  plan_tiles(conv, threads, &engine);
  plan_scratch(conv, &engine);

  _Static_assert(sizeof engine <= sizeof plan->engine, "the plan holds the engine");
  memcpy(plan->engine, &engine, sizeof engine);
  plan->kernel = engine.layout.kernel->name;
  plan->layout = (rq_conv_layout){RQ_ENGINE_INTEGER_DEPTHWISE, .cell_pixels = engine.layout.kernel->group,
                                  .cell_taps = engine.layout.cell_taps};
  plan->packed_bytes =
      rq_size_product(rq_divide_up(conv->out_channels, RQ_CHANNEL_GROUP), engine.layout.block_bytes);
  plan->scratch_bytes = rq_size_sum(engine.input_bytes, threads * engine.bytes_per_thread);
  plan->pack = pack;
  plan->run = run;
  return true;
}
