/* Float32 dense and transposed convolution as an indirect GEMM, on the geometry of conv/grid.h.
 *
 * The loops are those of integer/indirect_gemm.c, which explains them. There are two differences. Floats
 * need no conversion, so a patch is staged only if the convolution has padding; otherwise the microkernel
 * reads each window in the caller's input. And there is nothing to requantize, so it clamps its sums and
 * stores them straight into the output. */
#include <string.h>

#include "kernels/conv/engines.h"
#include "kernels/conv/float/microkernels.h"
#include "kernels/conv/grid.h"

enum {
  BATCH_ROWS = 48, /* go through every panel while they are in cache */
  MAX_ROWS = 64,   /* in the last batch of a patch */
  STAGED_VALUES = 24 << 10,
  MIN_SPREAD_DEPTH = 8,
  THREAD_PRODUCTS = 1 << 16, /* worth a thread */
};

typedef struct {
  rq_grid grid;
  const rq_float_kernels *kernels;
  size_t spread;                           /* see rq_float_product */
  size_t slices, runs_bytes, thread_bytes; /* a thread's scratch is a list of runs, then any staged patch */
  bool staged, threaded;
} float_gemm;

typedef struct {
  const rq_conv *conv;
  const float_gemm *engine;
  const rq_conv_buffers *buffers;
} job;

/* The packed form has, for each phase and group, whole panels over these many columns. */
static size_t packed_cols(const rq_conv *conv, const float_gemm *engine) {
  return rq_round_up(conv->out_channels / conv->groups, engine->kernels->panel_width);
}

/* Packs `cols` channels from `first` on, and returns the end of the panel. */
static float *pack_panel(const rq_conv *conv, const float_gemm *engine, rq_taps down, rq_taps across,
                         size_t first, size_t cols, float *panel) {
  const size_t depth = conv->in_channels / conv->groups, taps = (size_t)conv->rows.kernel * conv->cols.kernel;
  const size_t col_stride = conv->weights_by_row ? 1 : taps * depth;
  const size_t value_stride = conv->weights_by_row ? conv->out_channels : 1;
  const size_t width = engine->kernels->panel_width, spread = engine->spread;
  const size_t rows = 1 + down.count * across.count * depth / spread;
  memset(panel, 0, (cols < width ? rows : 1) * width * sizeof(float));
  for (size_t c = 0; conv->bias && c < cols; c++) panel[c * spread] = ((const float *)conv->bias)[first + c];

  float *row = panel + width;
  for (size_t t = 0, lane = 0; t < down.count * across.count; t++) {
    const size_t tap =
        rq_tap_weight(&down, t / across.count) * conv->cols.kernel + rq_tap_weight(&across, t % across.count);
    const float *weights = (const float *)conv->weights + first * col_stride + tap * depth;
    for (size_t k = 0; k < depth; k++, weights += value_stride) {
      if (col_stride == 1 && spread == 1)
        memcpy(row, weights, cols * sizeof(float));
      else
        for (size_t c = 0; c < cols; c++) row[c * spread + lane] = weights[c * col_stride];
      if (++lane < spread) continue;
      lane = 0;
      row += width;
    }
  }
  return row;
}

static void pack(const rq_conv_plan *plan, void *packed) {
  rq_assert_can_pack(plan, packed);
  const rq_conv *conv = &plan->conv;
  const float_gemm *engine = (const float_gemm *)plan->engine;
  const rq_grid *grid = &engine->grid;
  const size_t width = engine->kernels->panel_width, cols = conv->out_channels / conv->groups;
  for (size_t phase = 0; phase < grid->rows.phases * grid->cols.phases; phase++) {
    const rq_taps down = rq_phase_taps(grid, &grid->rows, phase / grid->cols.phases);
    const rq_taps across = rq_phase_taps(grid, &grid->cols, phase % grid->cols.phases);
    for (size_t group = 0; group < conv->groups; group++)
      for (size_t c = 0; c < cols; c += width)
        packed =
            pack_panel(conv, engine, down, across, group * cols + c, rq_min_size(cols - c, width), packed);
  }
}

/* One phase of one task. */
typedef struct {
  rq_grid_patch patch;
  const float *source, *panels; /* the window of the patch's first position, and the phase's weights */
  size_t pitch, row_phase, col_phase;
  rq_interval cols; /* of each group */
  size_t *runs;
} pass;

/* Adjacent taps form one run, unless dilation or another group's channels come between them. */
static bool joins_taps(const rq_conv *conv) { return conv->cols.dilation == 1 && conv->groups == 1; }

static void list_runs(const job *j, const pass *p, rq_float_product *product) {
  const rq_grid *grid = &j->engine->grid;
  const rq_taps down = rq_phase_taps(grid, &grid->rows, p->row_phase);
  const rq_taps across = rq_phase_taps(grid, &grid->cols, p->col_phase);
  const size_t taps = joins_taps(j->conv) ? across.count : 1;
  product->runs = p->runs;
  product->run_count = 0;
  product->run_depth = taps * (grid->channels / j->conv->groups);
  for (size_t y = 0; y < down.count; y++)
    for (size_t x = 0; x < across.count; x += taps)
      p->runs[product->run_count++] = (down.offset + y * grid->rows.dilation) * p->pitch +
                                      (across.offset + x * grid->cols.dilation) * grid->channels;
}

/* Returns the weights of the next phase. */
static const float *run_pass(const job *j, const pass *p) {
  const rq_conv *conv = j->conv;
  const rq_grid *grid = &j->engine->grid;
  size_t a_rows[MAX_ROWS], c_rows[MAX_ROWS];
  rq_float_product product = {.cols = p->cols.end - p->cols.begin,
                              .spread = j->engine->spread,
                              .a_rows = a_rows,
                              .c_rows = c_rows,
                              .min = conv->float_min,
                              .max = conv->float_max};
  list_runs(j, p, &product);
  const size_t col_size = product.run_count * product.run_depth / product.spread + 1,
               group_size = packed_cols(conv, j->engine) * col_size;
  const size_t group_depth = conv->in_channels / conv->groups, group_cols = conv->out_channels / conv->groups;
  const size_t a_stride = grid->cols.stride * grid->channels,
               c_stride = grid->cols.phases * conv->out_channels;

  const rq_interval rows = rq_phase_positions(&grid->rows, p->patch.rows, p->row_phase);
  const rq_interval cols = rq_phase_positions(&grid->cols, p->patch.cols, p->col_phase);
  size_t y = rows.begin, x = cols.begin;
  for (size_t left = (rows.end - y) * (cols.end - x); left; left -= product.rows) {
    product.rows = left <= MAX_ROWS ? left : BATCH_ROWS;
    for (size_t r = 0; r < product.rows;) {
      size_t a =
          (y - p->patch.rows.begin) * grid->rows.stride * p->pitch + (x - p->patch.cols.begin) * a_stride;
      size_t c = rq_grid_output(grid, p->patch.image, y, p->row_phase, x, p->col_phase) * conv->out_channels;
      const size_t count = rq_min_size(product.rows - r, cols.end - x);
      for (size_t i = 0; i < count; i++, r++, a += a_stride, c += c_stride) {
        a_rows[r] = a;
        c_rows[r] = c;
      }
      x += count;
      if (x == cols.end) {
        x = cols.begin;
        y++;
      }
    }
    for (size_t group = 0; group < conv->groups; group++) {
      product.a = p->source + group * group_depth;
      product.panels = p->panels + group * group_size + p->cols.begin * col_size;
      product.c = (float *)j->buffers->output + group * group_cols + p->cols.begin;
      j->engine->kernels->multiply(&product);
    }
  }
  return p->panels + conv->groups * group_size;
}

static void find_source(const job *j, pass *p, float *staged) {
  static const rq_staging copy = {.input_size = sizeof(float), .staged_size = sizeof(float)};
  const rq_grid *grid = &j->engine->grid;
  if (j->engine->staged) {
    rq_stage_patch(grid, &p->patch, &copy, j->buffers->input, staged);
    p->source = staged;
    p->pitch = rq_staged_pitch(grid);
    return;
  }
  p->pitch = grid->cols.in * grid->channels;
  p->source = (const float *)j->buffers->input + rq_patch_input(grid, &p->patch);
}

static void run_tasks(const void *context, size_t begin, size_t end, size_t thread) {
  const job *j = context;
  const float_gemm *engine = j->engine;
  const size_t patches = rq_grid_patches(&engine->grid), cols = j->conv->out_channels / j->conv->groups;
  const size_t width = engine->kernels->panel_width, panels = rq_divide_up(cols, width);
  char *scratch = (char *)j->buffers->scratch + thread * engine->thread_bytes;
  pass p = {.runs = (size_t *)scratch};
  for (size_t task = begin; task < end; task++) {
    const size_t slice = task / patches;
    p.patch = rq_grid_patch_at(&engine->grid, task % patches);
    p.cols = (rq_interval){panels * slice / engine->slices * width,
                           rq_min_size(panels * (slice + 1) / engine->slices * width, cols)};
    p.panels = j->buffers->packed;
    find_source(j, &p, (float *)(scratch + engine->runs_bytes));
    for (p.row_phase = 0; p.row_phase < engine->grid.rows.phases; p.row_phase++)
      for (p.col_phase = 0; p.col_phase < engine->grid.cols.phases; p.col_phase++) p.panels = run_pass(j, &p);
  }
}

static void run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  rq_assert_can_run(plan, buffers);
  const job j = {&plan->conv, (const float_gemm *)plan->engine, buffers};
  rq_parallel_for(j.engine->threaded ? buffers->pool : NULL,
                  rq_grid_patches(&j.engine->grid) * j.engine->slices, 1, run_tasks, &j);
}

/* It must divide every run, and those of a transposed convolution differ in their taps. In a shallow product,
 * adding up the lanes would cost more than spreading saves. */
static size_t choose_spread(const rq_conv *conv, size_t panel_width) {
  const size_t depth = conv->in_channels / conv->groups, cols = conv->out_channels / conv->groups;
  const size_t run = joins_taps(conv) && conv->kind == RQ_CONV_DENSE ? conv->cols.kernel * depth : depth;
  if (rq_conv_weight_count(conv) / conv->out_channels < MIN_SPREAD_DEPTH) return 1;
  size_t spread = 4;
  while (spread > 1 && (cols * spread > panel_width || run % spread)) spread /= 2;
  return spread;
}

/* Divides the positions among the threads if there are enough of them, and otherwise the panels. */
static void divide_work(const rq_conv *conv, size_t threads, float_gemm *engine) {
  rq_grid *grid = &engine->grid;
  const size_t positions = rq_grid_positions(grid);
  const size_t useful_threads = rq_min_size(
      threads, rq_divide_up(rq_size_product(positions, rq_conv_weight_count(conv)), THREAD_PRODUCTS));
  const size_t batch_values =
      rq_size_product(2 * BATCH_ROWS * grid->channels, grid->rows.stride * grid->cols.stride);
  const size_t bands = rq_min_size(useful_threads, rq_divide_up(positions, MAX_ROWS));
  rq_cut_grid(grid, rq_max_size(STAGED_VALUES, batch_values), bands);
  if (grid->cols.positions == positions) { /* tiles come in every height, so one line can be divided evenly */
    const size_t pieces = rq_round_up(rq_divide_up(positions, grid->cols.patch), bands);
    grid->cols.patch = rq_divide_up(positions, pieces);
  }
  engine->slices = rq_min_size(rq_divide_up(useful_threads, rq_grid_patches(grid)),
                               packed_cols(conv, engine) / engine->kernels->panel_width);
  engine->threaded = useful_threads > 1;
}

bool rq_plan_float_gemm(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  const rq_conv *conv = &plan->conv;
  float_gemm engine = {.kernels = rq_choose_float_kernels(cpu)};
  if (!engine.kernels || conv->input_type != RQ_FLOAT32 || conv->kind == RQ_CONV_DEPTHWISE ||
      !rq_make_grid(conv, &engine.grid))
    return false;

  const rq_grid *grid = &engine.grid;
  const size_t taps = (size_t)conv->rows.kernel * conv->cols.kernel;
  engine.spread = choose_spread(conv, engine.kernels->panel_width);
  divide_work(conv, threads, &engine);
  engine.staged = rq_is_padded(grid);
  const size_t staged_bytes = engine.staged ? rq_size_product(rq_staged_values(grid), sizeof(float)) : 0;
  engine.runs_bytes = rq_size_aligned(taps * sizeof(size_t));
  engine.thread_bytes = rq_size_aligned(rq_size_sum(staged_bytes, engine.runs_bytes + RQ_STAGING_SLACK));

  static_assert(sizeof engine <= sizeof plan->engine, "the plan holds the engine");
  memcpy(plan->engine, &engine, sizeof engine);
  plan->kernel = engine.kernels->dense_name;
  plan->layout = (rq_conv_layout){RQ_ENGINE_FLOAT_GEMM, .variant = engine.spread,
                                  .panel_width = engine.kernels->panel_width};
  plan->packed_bytes = rq_size_product(
      conv->groups * packed_cols(conv, &engine) * sizeof(float),
      grid->rows.phases * grid->cols.phases + taps * (conv->in_channels / conv->groups) / engine.spread);
  plan->scratch_bytes = rq_size_product(engine.thread_bytes, engine.threaded ? threads : 1);
  plan->pack = pack;
  plan->run = run;
  return true;
}
