/* Integer dense and transposed convolution as an indirect GEMM.
 *
 * A convolution is a matrix product (GEMM) whose left operand has a row for each output position, holding
 * the inputs under its window, and whose right operand has a column for each output channel. The length of
 * a row is the depth. An indirect GEMM never builds the left matrix: the microkernel is told where each
 * row's pieces lie, and reads them in place. The usual form keeps a pointer for every tap of every
 * position. Here the input is staged with its padding (conv/grid.h), so all windows have one shape, and a
 * pointer per row with one list of offsets for all rows is enough.
 *
 * The loops, from the outside in:
 *
 *   task     a patch of the grid and a slice of the panels (tasks.h); stages the patch if it must
 *   phase    only one, unless the convolution is transposed
 *   batch    BATCH_ROWS rows, which stay in cache while every panel passes over them
 *   group    only one, unless the convolution is grouped
 *   panel    the packed weights of 16 channels (panels.h); a microkernel may take several
 *
 * For each panel a microkernel leaves 32-bit sums in scratch, and the epilogue (kernels/epilogue.h)
 * requantizes them into the output while they are still in cache. Keeping those two apart costs a store
 * and a load for each sum, and spares writing every microkernel once for each rounding and output type. */
#include <assert.h>
#include <string.h>

#include "base/dtype.h"
#include "kernels/conv/engines.h"
#include "kernels/conv/integer/panels.h"
#include "kernels/conv/integer/tasks.h"
#include "kernels/loops.h"

enum {
  BATCH_ROWS = 48,                    /* whole tiles for every microkernel */
  STAGED_BYTES = 96 * 1024,           /* large where windows overlap, so that few inputs are staged twice */
  POINTWISE_STAGED_BYTES = 12 * 1024, /* otherwise small, to stay in the first-level cache */
  MAX_DEPTH = 1 << 22,                /* packing sums the weights in 32 bits */
  WIDE_SPAN_DEPTH_GROUPS = 63, /* so many sum int16 inputs times weight digits (up to 256) within 32 bits */
};

/* Holds every quotient that a run needs: the shortest layers take a few hundred cycles, so divisions would
 * show. */
typedef struct {
  rq_grid grid;
  rq_phase first_phase;
  rq_staging staging;
  const rq_gemm_kernel *kernel;
  rq_epilogue_fn *finish;
  const rq_loops *loops;
  rq_cpu cpu;
  bool needs_terms, in_place;
  rq_tasks tasks;
  size_t pitch, output_size, output_stride, group_depth, group_channels, group_panels;
  size_t offsets_bytes, thread_bytes;
} engine;
static_assert(sizeof(engine) <= sizeof((rq_conv_plan){0}.engine), "the plan has room");

/* Where some consecutive rows go, `output_stride` bytes apart. */
typedef struct {
  char *first;
  size_t count;
} line;

/* One thread's scratch. The offsets of the depth groups follow, and then the staged patch. */
typedef struct {
  alignas(RQ_ALIGNMENT) int32_t sums[RQ_GEMM_MAX_PANELS * RQ_GEMM_MAX_ROWS * RQ_CHANNEL_GROUP];
  int64_t wide_sums[RQ_GEMM_MAX_ROWS * RQ_CHANNEL_GROUP];
  int32_t terms[RQ_GEMM_MAX_ROWS];
  const char *rows[RQ_GEMM_MAX_ROWS];
  line lines[RQ_GEMM_MAX_ROWS];
} workspace;

typedef struct {
  const engine *engine;
  const rq_conv *conv;
  const rq_conv_buffers *buffers;
} job;

/* One phase of one task. */
typedef struct {
  const engine *engine;
  const rq_conv *conv;
  char *output;
  workspace *work;
  uint32_t *offsets;
  const char *source; /* the staged patch, or where it lies in the input */
  const rq_panel *panels;
  rq_grid_patch patch;
  rq_interval slice, rows, cols;
  size_t row_phase, col_phase;
  rq_phase phase;
} pass;

static const rq_panel *next_panel(const pass *p, const rq_panel *panel, size_t count) {
  return (const rq_panel *)((const char *)panel + count * p->phase.panel_bytes);
}

/* The half of the indirection that all rows have in common: where each depth group lies in a window. */
static void list_offsets(const pass *p) {
  const rq_grid *grid = &p->engine->grid;
  const rq_phase *phase = &p->phase;
  const size_t size = p->engine->staging.staged_size;
  uint32_t *next = p->offsets;
  for (size_t y = 0; y < phase->rows.count; y++) {
    for (size_t x = 0; x < phase->cols.count; x += phase->run_taps) {
      const size_t run = (phase->rows.offset + y * grid->rows.dilation) * p->engine->pitch +
                         (phase->cols.offset + x * grid->cols.dilation) * grid->channels;
      uint32_t offset = (uint32_t)(run * size);
      for (size_t s = 0; s < phase->run_depth_groups; s++, offset += (uint32_t)(RQ_DEPTH_GROUP * size))
        *next++ = offset;
    }
  }
}

/* Points the workspace at `count` positions from (*y, *x) on, in reading order, and moves past them. */
static void list_rows(const pass *p, size_t *y, size_t *x, size_t count) {
  const engine *e = p->engine;
  const rq_grid *grid = &e->grid;
  const size_t size = e->staging.staged_size, pixel_bytes = p->conv->out_channels * e->output_size;
  const size_t line_stride = grid->rows.stride * e->pitch * size,
               stride = grid->cols.stride * grid->channels * size;
  const char **rows = p->work->rows;
  for (size_t lines = 0, done = 0; done < count;) {
    const size_t taken = rq_min_size(count - done, p->cols.end - *x);
    const char *row =
        p->source + (*y - p->patch.rows.begin) * line_stride + (*x - p->patch.cols.begin) * stride;
    for (size_t i = 0; i < taken; i++) rows[done + i] = row + i * stride;
    if (done == 0 || grid->transposed) {
      const size_t pixel = rq_grid_output(grid, p->patch.image, *y, p->row_phase, *x, p->col_phase);
      p->work->lines[lines].first = p->output + pixel * pixel_bytes;
      p->work->lines[lines++].count = grid->transposed ? taken : count;
    }
    done += taken;
    *x += taken;
    if (*x == p->cols.end) {
      *x = p->cols.begin;
      ++*y;
    }
  }
}

/* Sums a wide panel in 64 bits, from parts that each fit 32: a span of the depth by a digit of the
 * weights. */
static void multiply_wide(const pass *p, rq_gemm_rows a, const rq_panel *panel, size_t cols) {
  static const rq_gemm_start zeros;
  const size_t count = a.count * RQ_CHANNEL_GROUP,
               depth_group_bytes = RQ_DEPTH_GROUP * RQ_CHANNEL_GROUP * sizeof(int16_t);
  int64_t *totals = p->work->wide_sums;
  rq_gemm_panels w = {&zeros, (const char *)(panel + 1), cols, 0};
  for (size_t digit = 0; digit < rq_weight_digits(p->conv); digit++) {
    for (size_t s = 0; s < p->phase.depth_groups;
         s += a.depth_groups, w.weights += a.depth_groups * depth_group_bytes) {
      a.offsets = p->offsets + s;
      a.depth_groups = rq_min_size(p->phase.depth_groups - s, WIDE_SPAN_DEPTH_GROUPS);
      p->engine->kernel->multiply(&a, &w, p->work->sums);
      p->engine->loops->add_parts(digit || s ? NULL : panel->wide_bias, p->work->sums, 8 * (int)digit,
                                  a.count, totals);
    }
  }
  if (!p->conv->wide_accumulator)
    for (size_t i = 0; i < count; i++) totals[i] = rq_wrap32(totals[i]);
}

static void finish_wide(const pass *p, const rq_panel *panel, size_t rows, size_t channel, size_t cols) {
  const line *to = p->work->lines;
  for (size_t r = 0; r < rows; r += to->count, to++)
    p->engine->loops->finish_wide(&panel->epilogue, p->work->wide_sums + r * RQ_CHANNEL_GROUP, to->count,
                                  cols, to->first + channel * p->engine->output_size,
                                  p->engine->output_stride);
}

/* Computes `cols` channels from `channel` on, whose panels begin at `panel`. */
static void multiply_narrow(const pass *p, const rq_gemm_rows *a, const rq_panel *panel, size_t channel,
                            size_t cols) {
  const engine *e = p->engine;
  const rq_gemm_panels w = {&panel->start, (const char *)(panel + 1), cols, p->phase.panel_bytes};
  const int32_t *sums = p->work->sums;
  assert(cols <= e->kernel->panels * RQ_CHANNEL_GROUP);
  e->kernel->multiply(a, &w, p->work->sums);
  for (size_t c = 0; c < cols; c += RQ_CHANNEL_GROUP, panel = next_panel(p, panel, 1)) {
    const line *to = p->work->lines;
    for (const int32_t *end = sums + a->count * RQ_CHANNEL_GROUP; sums < end;
         sums += to->count * RQ_CHANNEL_GROUP, to++)
      e->finish(&panel->epilogue, sums, to->count, rq_min_size(cols - c, RQ_CHANNEL_GROUP),
                to->first + (channel + c) * e->output_size, e->output_stride);
  }
}

static void multiply_group(const pass *p, size_t group, size_t rows) {
  const engine *e = p->engine;
  rq_gemm_rows a = {p->work->rows, p->offsets, rows, p->phase.depth_groups, p->phase.run_depth_groups, NULL};
  if (e->needs_terms) {
    e->kernel->row_terms(&a, p->work->terms);
    a.terms = p->work->terms;
  }
  const rq_panel *panel = next_panel(p, p->panels, group * e->group_panels + p->slice.begin);
  for (size_t index = p->slice.begin, count; index < p->slice.end;
       index += count, panel = next_panel(p, panel, count)) {
    const size_t channel = group * e->group_channels + index * RQ_CHANNEL_GROUP,
                 left = e->group_channels - index * RQ_CHANNEL_GROUP;
    const size_t most = rq_min_size(e->kernel->panels, p->slice.end - index);
    for (count = 0; count < most && !rq_panel_is_wide(p->conv, next_panel(p, panel, count));) count++;
    if (count) {
      multiply_narrow(p, &a, panel, channel, rq_min_size(left, count * RQ_CHANNEL_GROUP));
    } else {
      multiply_wide(p, a, panel, rq_min_size(left, RQ_CHANNEL_GROUP));
      finish_wide(p, panel, rows, channel, rq_min_size(left, RQ_CHANNEL_GROUP));
      count = 1;
    }
  }
}

static void run_pass(const pass *p) {
  const engine *e = p->engine;
  list_offsets(p);
  size_t y = p->rows.begin, x = p->cols.begin;
  for (size_t left = (p->rows.end - y) * (p->cols.end - x); left;) {
    const size_t rows = left <= RQ_GEMM_MAX_ROWS ? left : BATCH_ROWS;
    list_rows(p, &y, &x, rows);
    multiply_group(p, 0, rows);
    for (size_t group = 1; group < p->conv->groups; group++) {
      for (size_t r = 0; r < rows; r++) p->work->rows[r] += e->group_depth * e->staging.staged_size;
      multiply_group(p, group, rows);
    }
    left -= rows;
  }
}

static void run_phases(pass *p, const rq_panel *packed) {
  const engine *e = p->engine;
  p->panels = packed;
  p->phase = e->first_phase;
  for (p->row_phase = 0; p->row_phase < e->grid.rows.phases; p->row_phase++) {
    for (p->col_phase = 0; p->col_phase < e->grid.cols.phases; p->col_phase++) {
      if (p->panels != packed)
        p->phase = rq_phase_of(p->conv, &e->grid, e->kernel, p->row_phase, p->col_phase);
      p->rows = rq_phase_positions(&e->grid.rows, p->patch.rows, p->row_phase);
      p->cols = rq_phase_positions(&e->grid.cols, p->patch.cols, p->col_phase);
      run_pass(p);
      p->panels = next_panel(p, p->panels, p->conv->groups * e->group_panels);
    }
  }
}

static void run_tasks(const void *context, size_t begin, size_t end, size_t thread) {
  const job *j = context;
  const engine *e = j->engine;
  pass p;
  p.engine = e;
  p.conv = j->conv;
  p.output = j->buffers->output;
  p.work = (workspace *)((char *)j->buffers->scratch + thread * e->thread_bytes);
  p.offsets = (uint32_t *)(p.work + 1);
  char *staged = (char *)p.offsets + e->offsets_bytes;
  p.source = staged;
  for (size_t task = begin; task < end; task++) {
    const size_t patch = rq_task_of(&e->tasks, task, &p.slice);
    if (task == begin || p.slice.begin == 0) {
      p.patch = rq_grid_patch_at(&e->grid, patch);
      if (e->in_place)
        p.source = (const char *)j->buffers->input + rq_patch_input(&e->grid, &p.patch);
      else
        rq_stage_patch(&e->grid, &p.patch, &e->staging, j->buffers->input, staged);
    }
    run_phases(&p, j->buffers->packed);
  }
}

static void run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  rq_assert_can_run(plan, buffers);
  const job j = {(const engine *)plan->engine, &plan->conv, buffers};
  rq_run_tasks(&j.engine->tasks, buffers->pool, run_tasks, &j);
}

static void pack(const rq_conv_plan *plan, void *packed) {
  rq_assert_can_pack(plan, packed);
  const engine *e = (const engine *)plan->engine;
  rq_pack_panels(&plan->conv, &e->grid, e->kernel, e->cpu, packed);
}

/* Divides the positions among the threads if there are enough of them, and otherwise the panels. */
static void divide_work(engine *e, const rq_conv *conv, size_t threads) {
  rq_grid *grid = &e->grid;
  const size_t positions = rq_grid_positions(grid);
  threads = rq_useful_threads(threads, rq_size_product(positions, rq_conv_weight_count(conv)), e->kernel);
  const size_t bytes = grid->rows.reach * grid->cols.reach > 1 ? STAGED_BYTES : POINTWISE_STAGED_BYTES;
  const size_t two_batches =
      rq_size_product(2 * BATCH_ROWS * grid->channels, grid->rows.stride * grid->cols.stride);
  rq_cut_grid(grid, rq_max_size(bytes / e->staging.staged_size, two_batches),
              rq_max_size(rq_min_size(threads, positions / BATCH_ROWS), 1));
  e->tasks = rq_divide_into_tasks(rq_grid_patches(grid), e->group_panels, threads);
}

/* Staging would only copy the input, and the microkernel reads nothing but the windows. */
static bool can_read_in_place(const engine *e) {
  return !e->staging.convert && !rq_is_padded(&e->grid) && e->kernel->variant == RQ_GEMM_SIGNS_APART &&
         e->group_depth % RQ_DEPTH_GROUP == 0;
}

bool rq_plan_integer_gemm(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  const rq_conv *conv = &plan->conv;
  if (!cpu || conv->kind == RQ_CONV_DEPTHWISE || conv->input_type == RQ_FLOAT32) return false;
  engine e = {.finish = rq_choose_epilogue(cpu),
              .loops = rq_choose_loops(cpu),
              .cpu = cpu,
              .output_size = rq_dtype_size(conv->output_type),
              .group_depth = conv->in_channels / conv->groups,
              .group_channels = conv->out_channels / conv->groups,
              .group_panels = rq_group_panels(conv)};
  const size_t depth = rq_conv_weight_count(conv) / conv->out_channels;
  if (!rq_make_grid(conv, &e.grid) || depth > MAX_DEPTH) return false;

  const bool words = conv->input_type == RQ_INT16 || conv->wide_accumulator;
  const bool has_zero_points = conv->weight_zero_points || conv->weight_type == RQ_UINT8;
  const rq_gemm_shape shape = {rq_grid_positions(&e.grid), depth / (e.grid.rows.phases * e.grid.cols.phases),
                               e.group_channels, has_zero_points};
  e.kernel = rq_choose_gemm(cpu, shape, words ? RQ_GEMM_WORDS : RQ_GEMM_BYTES);
  e.needs_terms =
      e.kernel->variant == RQ_GEMM_PAIRED || (e.kernel->weight_type == RQ_INT8 && has_zero_points);
  e.staging = rq_staging_for(conv, e.kernel);
  e.first_phase = rq_phase_of(conv, &e.grid, e.kernel, 0, 0); /* no other has more depth groups */
  divide_work(&e, conv, threads);

  e.in_place = can_read_in_place(&e);
  const size_t staged_bytes =
      e.in_place ? 0 : rq_size_product(rq_staged_values(&e.grid), e.staging.staged_size);
  if (staged_bytes > INT32_MAX) return false; /* offsets have 32 bits */
  e.output_stride = e.grid.cols.phases * conv->out_channels * e.output_size;
  e.pitch = e.in_place ? e.grid.cols.in * e.grid.channels : rq_staged_pitch(&e.grid);
  e.offsets_bytes = rq_size_aligned(e.first_phase.depth_groups * sizeof(uint32_t));
  e.thread_bytes = sizeof(workspace) + e.offsets_bytes + rq_size_aligned(staged_bytes + RQ_STAGING_SLACK);

  plan->kernel = e.kernel->name;
  plan->layout = (rq_conv_layout){RQ_ENGINE_INTEGER_GEMM, .input_type = e.kernel->input_type,
                                  .weight_type = e.kernel->weight_type, .variant = e.kernel->variant};
  plan->packed_bytes = rq_panels_bytes(conv, &e.grid, e.kernel);
  plan->scratch_bytes = rq_size_product(e.thread_bytes, e.tasks.threaded ? threads : 1);
  plan->pack = pack;
  plan->run = run;
  memcpy(plan->engine, &e, sizeof e);
  return true;
}
