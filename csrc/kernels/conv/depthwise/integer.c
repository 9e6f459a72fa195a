/* Integer depthwise convolution, in which each output channel reads one input channel. With no sum over
 * channels there is no matrix product, and each input is used only once per tap, so arranging the data is a
 * large part of the work.
 *
 * The output is cut into patches, rectangles of pixels whose input fits the first-level cache. One thread
 * takes a patch through all the channels, a channel group of 16 at a time: a microkernel rewrites the
 * input as cells and sums them (microkernels.h), and the epilogue requantizes the sums
 * (kernels/epilogue.h). Where the cells of each tap and of each window lie is the same for every channel
 * group, so it is listed beforehand. */
#include <string.h>

#include "base/dtype.h"
#include "kernels/conv/depthwise/layout.h"
#include "kernels/conv/depthwise/multiplier.h"
#include "kernels/conv/engines.h"
#include "kernels/loops.h"

enum {
  PATCH_CELLS = 256,       /* and as many sums */
  PATCH_WIDTH = 32,        /* in cells; the epilogue wants long rows, but flat patches overlap more */
  MAX_WINDOW = 1 << 14,    /* positions, gaps included; a sparser window would mostly fill unused cells */
  GRAIN_PRODUCTS = 1 << 16 /* a few microseconds */
};

typedef struct {
  rq_depthwise_layout layout;
  rq_epilogue_fn *finish;
  const rq_loops *loops;
  bool halved;
  size_t lead; /* positions added before each row of a patch, to put its cells on odd ones if halved */
  size_t patch_rows, patch_cols, patches_down, patches_across, pitch, grain;
  size_t input_bytes;                                    /* the scratch starts with any copy of the input */
  size_t sums_at, windows_at, taps_at, bytes_per_thread; /* then come each thread's cells and these */
} depthwise;

typedef struct {
  const rq_conv *conv;
  const depthwise *engine;
  const rq_conv_buffers *buffers;
  const char *input;
} job;

/* The outputs of one patch. */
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
  const size_t stride = engine->layout.cell_taps * conv->cols.dilation,
               last = engine->lead + extent(&conv->cols, 1) - 1;
  for (size_t ky = 0; ky < (size_t)conv->rows.kernel; ky++)
    for (size_t back = engine->layout.row_cells; back-- > 0;)
      *taps++ = (const char *)(cells + ky * conv->rows.dilation * engine->pitch +
                               ((last - back * stride) >> engine->halved));
}

static void list_windows(const rq_conv *conv, const depthwise *engine, region r, size_t *windows) {
  const size_t across = (conv->cols.stride >> engine->halved) * sizeof(rq_cell);
  const size_t down = conv->rows.stride * engine->pitch * sizeof(rq_cell);
  for (size_t y = 0; y < r.rows; y++)
    for (size_t x = 0; x < r.cols; x++) *windows++ = y * down + x * across;
  memset(windows, 0, (RQ_DEPTHWISE_PIXELS - 1) * sizeof *windows);
}

/* Adds up the digits of a wide panel. The totals go in `sums`, and after them each digit's sums in turn. */
static void sum_wide(const depthwise *engine, const rq_depthwise_patch *patch,
                     const rq_depthwise_panel *panel, size_t channel, size_t count, void *sums) {
  const rq_depthwise_layout *layout = &engine->layout;
  const size_t pixels = patch->rows.outputs * patch->cols.outputs;
  int64_t *totals = sums;
  int32_t *parts = (int32_t *)(totals + pixels * RQ_CHANNEL_GROUP);
  for (size_t digit = 0; digit < layout->digits; digit++) {
    layout->kernel->sum(patch, rq_filter_of(layout, panel, digit), channel, count, parts);
    engine->loops->add_parts(digit ? NULL : panel->wide_bias, parts, 8 * (int)digit, pixels, totals);
  }
}

static void run_channel_group(const job *j, const rq_depthwise_patch *patch, region r, size_t channel,
                              void *sums) {
  const rq_conv *conv = j->conv;
  const rq_depthwise_layout *layout = &j->engine->layout;
  const rq_depthwise_panel *panel =
      (const void *)((const char *)j->buffers->packed + channel / RQ_CHANNEL_GROUP * layout->panel_bytes);
  const size_t count = rq_min_size(conv->out_channels - channel, RQ_CHANNEL_GROUP), width = conv->cols.out;
  const size_t size = rq_dtype_size(conv->output_type), pixel_bytes = conv->out_channels * size;
  char *output = (char *)j->buffers->output +
                 ((r.image * conv->rows.out + r.row) * width + r.col) * pixel_bytes + channel * size;
  if (panel->wide)
    sum_wide(j->engine, patch, panel, channel, count, sums);
  else
    layout->kernel->sum(patch, rq_filter_of(layout, panel, 0), channel, count, sums);

  const size_t adjacent_rows = r.cols == width ? r.rows : 1, pixels = adjacent_rows * r.cols;
  for (size_t y = 0; y < r.rows; y += adjacent_rows) {
    const size_t first = y * r.cols * RQ_CHANNEL_GROUP;
    char *line = output + y * width * pixel_bytes;
    if (panel->wide)
      j->engine->loops->finish_wide(&panel->epilogue, (int64_t *)sums + first, pixels, count, line,
                                    pixel_bytes);
    else
      j->engine->finish(&panel->epilogue, (int32_t *)sums + first, pixels, count, line, pixel_bytes);
  }
}

static void run_patch(const job *j, rq_depthwise_patch *patch, region r, void *sums) {
  const rq_conv *conv = j->conv;
  size_t y, x;
  patch->rows = span_of(&conv->rows, r.row, r.rows, &y);
  patch->cols = span_of(&conv->cols, r.col, r.cols, &x);
  patch->cols.before += j->engine->lead;
  patch->input = j->input + (r.image * conv->rows.in + y) * patch->row_bytes + x * patch->pixel_bytes;
  if (uses_cells(j->engine)) j->engine->layout.kernel->pad(patch);
  for (size_t channel = 0; channel < conv->out_channels; channel += RQ_CHANNEL_GROUP)
    run_channel_group(j, patch, r, channel, sums);
}

static region region_of(const rq_conv *conv, const depthwise *engine, size_t index) {
  const size_t band = index / engine->patches_across;
  const size_t row = band % engine->patches_down * engine->patch_rows;
  const size_t col = index % engine->patches_across * engine->patch_cols;
  return (region){band / engine->patches_down, row, col,
                  rq_min_size(conv->rows.out - row, engine->patch_rows),
                  rq_min_size(conv->cols.out - col, engine->patch_cols)};
}

static void run_patches(const void *context, size_t begin, size_t end, size_t thread) {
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
  rq_depthwise_patch patch = {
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
    if (uses_cells(engine) && (r.rows != listed.rows || r.cols != listed.cols)) {
      list_windows(conv, engine, r, windows);
      listed = r;
    }
    run_patch(j, &patch, r, scratch + engine->sums_at);
  }
}

static void pack(const rq_conv_plan *plan, void *packed) {
  rq_assert_can_pack(plan, packed);
  rq_pack_depthwise(&plan->conv, &((const depthwise *)plan->engine)->layout, packed);
}

static size_t input_size(const rq_conv *conv) {
  return conv->batch * conv->rows.in * conv->cols.in * conv->in_channels * rq_dtype_size(conv->input_type);
}

static void run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  rq_assert_can_run(plan, buffers);
  const rq_conv *conv = &plan->conv;
  const depthwise *engine = (const depthwise *)plan->engine;
  job j = {conv, engine, buffers, rq_depthwise_input(conv, buffers)};
  if (engine->input_bytes && j.input == buffers->input)
    j.input = memcpy(buffers->scratch, j.input, input_size(conv));
  rq_parallel_for(buffers->pool, conv->batch * engine->patches_down * engine->patches_across, engine->grain,
                  run_patches, &j);
}

/* How many patches of at most `cells` cells the axis takes. A patch is at least two windows long. */
static size_t count_patches(const rq_window *window, size_t cells) {
  const size_t reach = extent(window, 1);
  return rq_divide_up(window->out, (rq_max_size(cells, 2 * reach) - reach) / window->stride + 1);
}

static void plan_patches(const rq_conv *conv, size_t threads, depthwise *engine) {
  const size_t rows = conv->rows.out, cols = conv->cols.out;
  size_t bands;
  if (uses_cells(engine)) {
    const size_t width = rq_max_size(PATCH_WIDTH, PATCH_CELLS / extent(&conv->rows, rows));
    engine->patch_cols = rq_divide_up(cols, count_patches(&conv->cols, width << engine->halved));
    engine->pitch = (engine->lead + extent(&conv->cols, engine->patch_cols)) >> engine->halved;
    bands = count_patches(&conv->rows, PATCH_CELLS / engine->pitch);
  } else {
    const size_t outputs = PATCH_CELLS / conv->cols.stride / conv->rows.stride;
    engine->patch_cols = rq_divide_up(cols, rq_divide_up(cols, outputs));
    bands = rq_divide_up(rows, outputs / engine->patch_cols);
  }
  engine->patches_across = rq_divide_up(cols, engine->patch_cols);

  /* Threads take bands of rows, as in the layers around this one. */
  const size_t weights = rq_conv_weight_count(conv), products = rq_size_product(rows * cols, weights);
  const size_t useful_threads =
      rq_min_size(rq_divide_up(threads, conv->batch), rq_divide_up(products, GRAIN_PRODUCTS));
  engine->patch_rows = rq_divide_up(rows, rq_round_up(bands, useful_threads));
  engine->patches_down = rq_divide_up(rows, engine->patch_rows);
  engine->grain = GRAIN_PRODUCTS / rq_size_product(engine->patch_rows * engine->patch_cols, weights);
}

static void plan_scratch(const rq_conv *conv, depthwise *engine) {
  /* Kernels read whole channel groups, so other counts need a copy of the input with room after it. */
  engine->input_bytes = rq_depthwise_input_bytes(conv);
  if (conv->out_channels % RQ_CHANNEL_GROUP)
    engine->input_bytes =
        rq_size_aligned(rq_size_sum(rq_max_size(engine->input_bytes, input_size(conv)), RQ_ALIGNMENT));

  const size_t pixels = engine->patch_rows * engine->patch_cols + RQ_DEPTHWISE_PIXELS - 1;
  const size_t sums =
      pixels * RQ_CHANNEL_GROUP * (sizeof(int32_t) + (conv->wide_accumulator ? sizeof(int64_t) : 0));
  engine->sums_at = extent(&conv->rows, engine->patch_rows) * engine->pitch * sizeof(rq_cell);
  engine->windows_at = engine->sums_at + sums;
  engine->taps_at = engine->windows_at + pixels * sizeof(size_t);
  engine->bytes_per_thread =
      rq_size_aligned(engine->taps_at + conv->rows.kernel * engine->layout.row_cells * sizeof(char *));
}

bool rq_plan_integer_depthwise(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  const rq_conv *conv = &plan->conv;
  if (conv->kind != RQ_CONV_DEPTHWISE || conv->input_type == RQ_FLOAT32) return false;
  const bool turned = rq_turn_column(&plan->conv);
  depthwise engine = {.finish = rq_choose_epilogue(cpu), .loops = rq_choose_loops(cpu)};
  if (rq_size_product(extent(&conv->rows, 1), extent(&conv->cols, 1)) > MAX_WINDOW ||
      !rq_choose_depthwise_layout(conv, cpu, &engine.layout))
    return false;
  engine.halved = engine.layout.cell_taps > 1 && conv->cols.stride % 2 == 0;
  engine.lead = engine.halved ? conv->cols.kernel % 2 : 0;
  plan_patches(conv, threads, &engine);
  plan_scratch(conv, &engine);

  static_assert(sizeof engine <= sizeof plan->engine, "the plan holds the engine");
  memcpy(plan->engine, &engine, sizeof engine);
  plan->kernel = engine.layout.kernel->name;
  plan->layout = (rq_conv_layout){RQ_ENGINE_INTEGER_DEPTHWISE, .variant = turned,
                                  .cell_pixels = engine.layout.kernel->cell_pixels,
                                  .cell_taps = engine.layout.cell_taps};
  plan->packed_bytes =
      rq_size_product(rq_divide_up(conv->out_channels, RQ_CHANNEL_GROUP), engine.layout.panel_bytes);
  plan->scratch_bytes = rq_size_sum(engine.input_bytes, threads * engine.bytes_per_thread);
  plan->pack = pack;
  plan->run = run;
  return true;
}
