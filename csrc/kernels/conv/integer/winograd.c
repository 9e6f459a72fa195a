/* 8-bit 3x3 convolution of stride 1 by Winograd's F(2x2, 3x3) or F(4x4, 3x3), which take 2.25 and 4 times
 * fewer multiplications than the definition. Unlike the float form it is exact: winograd_transforms.h says
 * why.
 *
 * The output is cut into tiles of m x m pixels. The (m + 2) x (m + 2) inputs under a tile are transformed
 * into as many values, its points, and so are the weights, when they are packed. Each point is then a
 * matrix product of its own over the channels, with a row for each tile, for which the GEMM microkernels
 * serve. A last transform turns a tile's products into sums, and the epilogue requantizes those.
 *
 * Dilation spreads a tile's pixels apart, so tiles interleave: a position of the grid (conv/grid.h) is a
 * square of m * dilation outputs on a side, which holds dilation^2 tiles.
 *
 * Transformed values need 16 bits, and the transforms take time, so this does not always beat a GEMM on
 * bytes. The engine estimates both, and declines unless it expects to save a tenth. */
#include <assert.h>
#include <string.h>

#include "base/dtype.h"
#include "kernels/conv/engines.h"
#include "kernels/conv/integer/panels.h"
#include "kernels/conv/integer/tasks.h"
#include "kernels/conv/integer/winograd_transforms.h"

enum { MAX_SIDE = 6, MAX_DILATION = 4 };

typedef struct {
  const char *name;
  rq_cpu needs;
  size_t m;
  int32_t largest_weight; /* keeps a transformed weight plus a transformed input within int16 */
  int result_bits;
  int16_t g[MAX_SIDE][3];             /* the weight transform, G */
  double input_cycles, output_cycles; /* per tile and 16 channels */
  rq_tile_input_fn *input;
  rq_tile_output_fn *output;
} transform;

/* clang-format off */
static const transform methods[] = {
#if RQ_ARCH_X86_64
  {"winograd4_avx2", RQ_CPU_AVX2, .m = 4, .largest_weight = 128, .result_bits = 26,
   {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}},
   .input_cycles = 160, .output_cycles = 260, rq_tile_input4_avx2, rq_tile_output4_avx2},
  {"winograd2_avx2", RQ_CPU_AVX2, .m = 2, .largest_weight = 255, .result_bits = 30,
   {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}},
   .input_cycles = 40, .output_cycles = 70, rq_tile_input2_avx2, rq_tile_output2_avx2},
#endif
  {0},
};
/* clang-format on */

typedef struct {
  rq_grid grid;
  const transform *method;
  const rq_gemm_kernel *kernel;
  rq_cpu cpu;
  rq_tasks tasks;
} engine;
static_assert(sizeof(engine) <= sizeof((rq_conv_plan){0}.engine), "the plan has room");

/* For each point there follow an rq_gemm_start and the depth groups of its weights. */
typedef struct {
  rq_epilogue epilogue;
  int32_t bias[RQ_CHANNEL_GROUP];
} panel;

static bool is_paired(const engine *e) { return e->kernel->variant == RQ_GEMM_PAIRED; }
static size_t points_of(const transform *method) { return (method->m + 2) * (method->m + 2); }
static size_t depth_groups_of(const rq_conv *conv) { return rq_divide_up(conv->in_channels, RQ_DEPTH_GROUP); }

static size_t point_bytes(const rq_conv *conv) {
  return sizeof(rq_gemm_start) + depth_groups_of(conv) * RQ_DEPTH_GROUP_WEIGHTS * sizeof(int16_t);
}

static size_t panel_bytes(const rq_conv *conv, const transform *method) {
  return sizeof(panel) + points_of(method) * point_bytes(conv);
}

static void combine(const int16_t factors[3], int16_t taps[3][RQ_DEPTH_GROUP_WEIGHTS],
                    int16_t *restrict result) {
  for (size_t i = 0; i < RQ_DEPTH_GROUP_WEIGHTS; i++)
    result[i] = (int16_t)(factors[0] * taps[0][i] + factors[1] * taps[1][i] + factors[2] * taps[2][i]);
}

static void pack_panel(const rq_conv *conv, const engine *e, size_t first, panel *head) {
  const size_t side = e->method->m + 2, depth = conv->in_channels, stride = point_bytes(conv);
  char *points = (char *)(head + 1);
  rq_excess excess[MAX_SIDE * MAX_SIDE] = {0};
  rq_packer packer;
  rq_start_packer(&packer, conv, first, rq_min_size(conv->out_channels - first, RQ_CHANNEL_GROUP));
  for (size_t k = 0; k < depth; k += RQ_DEPTH_GROUP) {
    int16_t taps[3][3][RQ_DEPTH_GROUP_WEIGHTS], column[3][RQ_DEPTH_GROUP_WEIGHTS],
        weights[RQ_DEPTH_GROUP_WEIGHTS];
    for (size_t tap = 0; tap < 9; tap++)
      rq_read_depth_group(&packer, tap * depth + k, rq_min_size(depth - k, RQ_DEPTH_GROUP), 0,
                          taps[tap / 3][tap % 3]);
    for (size_t x = 0, point = 0; x < side; x++) {
      for (size_t y = 0; y < 3; y++) combine(e->method->g[x], taps[y], column[y]);
      for (size_t y = 0; y < side; y++, point++) {
        combine(e->method->g[y], column, weights);
        rq_write_words(weights,
                       (int16_t *)(points + point * stride + sizeof(rq_gemm_start)) + k * RQ_CHANNEL_GROUP,
                       &excess[point]);
      }
    }
  }
  for (size_t point = 0; point < side * side; point++) {
    rq_gemm_start *start = (rq_gemm_start *)(points + point * stride);
    *start = (rq_gemm_start){0};
    for (size_t c = 0; is_paired(e) && c < RQ_CHANNEL_GROUP; c++)
      start->bias[c] = rq_less_excess(0, &excess[point], c);
  }
  int64_t bias[RQ_CHANNEL_GROUP];
  rq_finish_packer(&packer, rq_staging_for(conv, e->kernel).padding, e->cpu, &head->epilogue, bias);
  for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) head->bias[c] = rq_wrap32(bias[c]);
}

static void pack(const rq_conv_plan *plan, void *packed) {
  rq_assert_can_pack(plan, packed);
  const rq_conv *conv = &plan->conv;
  const engine *e = (const engine *)plan->engine;
  for (size_t i = 0; i < rq_group_panels(conv); i++)
    pack_panel(conv, e, i * RQ_CHANNEL_GROUP, (panel *)((char *)packed + i * panel_bytes(conv, e->method)));
}

/* Where the parts of one thread's scratch begin, in bytes. */
typedef struct {
  size_t staged, inputs, terms, offsets, products, sums, end;
  size_t point_values, tile_values; /* strides within `inputs` */
} scratch_map;

static size_t take(size_t *end, size_t bytes) {
  const size_t begin = *end;
  *end += rq_size_aligned(bytes);
  return begin;
}

static scratch_map map_scratch(const rq_conv *conv, const engine *e) {
  const size_t points = points_of(e->method), m = e->method->m, line = RQ_CHANNEL_GROUP * sizeof(int32_t);
  const size_t tiles = e->grid.rows.patch * e->grid.cols.patch * conv->rows.dilation * conv->cols.dilation;
  scratch_map map = {.point_values = rq_round_up(conv->in_channels, RQ_CHANNEL_GROUP)};
  map.tile_values =
      points * map.point_values + RQ_ALIGNMENT / sizeof(int16_t); /* spreads tiles over cache sets */
  map.staged = take(&map.end, rq_staged_values(&e->grid) * sizeof(int16_t) + RQ_STAGING_SLACK);
  map.inputs = take(&map.end, tiles * map.tile_values * sizeof(int16_t));
  map.terms = take(&map.end, points * RQ_GEMM_MAX_ROWS * sizeof(int32_t));
  map.offsets = take(&map.end, points * depth_groups_of(conv) * sizeof(uint32_t));
  /* An odd number of lines for each point keeps the points out of one cache set. */
  map.products = take(&map.end, points * (tiles | 1) * line);
  map.sums = take(&map.end, tiles * m * m * line);
  return map;
}

typedef struct {
  const engine *engine;
  const rq_conv *conv;
  const rq_conv_buffers *buffers;
  scratch_map map;
} job;

/* One thread's current patch. */
typedef struct {
  const job *job;
  char *scratch;
  rq_grid_patch patch;
  size_t tiles, width; /* of the patch's sums, in pixels */
  const char *rows[RQ_GEMM_MAX_ROWS];
  uint32_t corners[RQ_GEMM_MAX_ROWS]; /* each tile's first pixel among the sums */
} task;

static rq_gemm_rows rows_at(const task *t, size_t point) {
  const size_t depth_groups = depth_groups_of(t->job->conv);
  const uint32_t *offsets = (const uint32_t *)(t->scratch + t->job->map.offsets) + point * depth_groups;
  const int32_t *terms = (const int32_t *)(t->scratch + t->job->map.terms) + point * RQ_GEMM_MAX_ROWS;
  return (rq_gemm_rows){t->rows,      offsets,      t->tiles,
                        depth_groups, depth_groups, is_paired(t->job->engine) ? terms : NULL};
}

static void list_offsets(const task *t) {
  const job *j = t->job;
  uint32_t *next = (uint32_t *)(t->scratch + j->map.offsets);
  for (size_t point = 0; point < points_of(j->engine->method); point++)
    for (size_t k = 0; k < j->conv->in_channels; k += RQ_DEPTH_GROUP)
      *next++ = (uint32_t)((point * j->map.point_values + k) * sizeof(int16_t));
}

static void transform_inputs(task *t) {
  const job *j = t->job;
  const rq_grid *grid = &j->engine->grid;
  const size_t dy = (size_t)j->conv->rows.dilation, dx = (size_t)j->conv->cols.dilation,
               pitch = rq_staged_pitch(grid);
  const size_t height = (t->patch.rows.end - t->patch.rows.begin) * grid->rows.stride;
  const rq_staging staging = rq_staging_for(j->conv, j->engine->kernel);
  const rq_tile_strides strides = {dy * pitch, dx * grid->channels, j->map.point_values};
  int16_t *staged = (int16_t *)(t->scratch + j->map.staged),
          *inputs = (int16_t *)(t->scratch + j->map.inputs);
  rq_stage_patch(grid, &t->patch, &staging, j->buffers->input, staged);

  t->width = (t->patch.cols.end - t->patch.cols.begin) * grid->cols.stride;
  t->tiles = 0;
  for (size_t top = 0; top < height; top += grid->rows.stride) {
    for (size_t left = 0; left < t->width; left += grid->cols.stride) {
      for (size_t y = top; y < top + dy; y++) {
        for (size_t x = left; x < left + dx; x++, inputs += j->map.tile_values) {
          j->engine->method->input(staged + y * pitch + x * grid->channels, j->map.point_values, &strides,
                                   inputs);
          assert(t->tiles < RQ_GEMM_MAX_ROWS);
          t->rows[t->tiles] = (const char *)inputs;
          t->corners[t->tiles++] = (uint32_t)(y * t->width + x);
        }
      }
    }
  }
  for (size_t point = 0; is_paired(j->engine) && point < points_of(j->engine->method); point++) {
    const rq_gemm_rows a = rows_at(t, point);
    j->engine->kernel->row_terms(&a, (int32_t *)(t->scratch + j->map.terms) + point * RQ_GEMM_MAX_ROWS);
  }
}

static void write_outputs(const task *t, const rq_epilogue *epilogue, const int32_t *sums, size_t first,
                          size_t cols) {
  const rq_conv *conv = t->job->conv;
  const rq_grid *grid = &t->job->engine->grid;
  const size_t size = rq_dtype_size(conv->output_type), stride = conv->out_channels * size;
  const size_t height = (size_t)conv->rows.out, width = (size_t)conv->cols.out;
  const size_t top = t->patch.rows.begin * grid->rows.stride, left = t->patch.cols.begin * grid->cols.stride;
  const size_t lines = rq_min_size(t->patch.rows.end * grid->rows.stride, height) - top;
  const size_t together = t->width == width && left == 0 ? lines : 1;
  rq_epilogue_fn *finish = rq_choose_epilogue(t->job->engine->cpu);
  for (size_t y = 0; y < lines; y += together) {
    char *out =
        (char *)t->job->buffers->output + ((t->patch.image * height + top + y) * width + left) * stride;
    finish(epilogue, sums + y * t->width * RQ_CHANNEL_GROUP, together * rq_min_size(t->width, width - left),
           cols, out + first * size, stride);
  }
}

static void compute_panel(const task *t, size_t index) {
  const job *j = t->job;
  const rq_conv *conv = j->conv;
  const transform *method = j->engine->method;
  const panel *head = (const panel *)((const char *)j->buffers->packed + index * panel_bytes(conv, method));
  const size_t first = index * RQ_CHANNEL_GROUP,
               cols = rq_min_size(conv->out_channels - first, RQ_CHANNEL_GROUP);
  const rq_tile_strides strides = {conv->rows.dilation * t->width * RQ_CHANNEL_GROUP,
                                   (size_t)conv->cols.dilation * RQ_CHANNEL_GROUP,
                                   (t->tiles | 1) * RQ_CHANNEL_GROUP};
  int32_t *products = (int32_t *)(t->scratch + j->map.products),
          *sums = (int32_t *)(t->scratch + j->map.sums);
  for (size_t point = 0; point < points_of(method); point++) {
    const rq_gemm_start *start =
        (const rq_gemm_start *)((const char *)(head + 1) + point * point_bytes(conv));
    const rq_gemm_panels w = {start, (const char *)(start + 1), cols, 0};
    const rq_gemm_rows a = rows_at(t, point);
    j->engine->kernel->multiply(&a, &w, products + point * strides.point);
  }
  for (size_t i = 0; i < t->tiles; i++)
    method->output(products + i * RQ_CHANNEL_GROUP, head->bias, &strides,
                   sums + (size_t)t->corners[i] * RQ_CHANNEL_GROUP);
  write_outputs(t, &head->epilogue, sums, first, cols);
}

static void run_tasks(const void *context, size_t begin, size_t end, size_t thread) {
  const job *j = context;
  task t = {.job = j, .scratch = (char *)j->buffers->scratch + thread * j->map.end};
  list_offsets(&t);
  for (size_t i = begin; i < end; i++) {
    rq_interval panels;
    const size_t patch = rq_task_of(&j->engine->tasks, i, &panels);
    if (i == begin || panels.begin == 0) {
      t.patch = rq_grid_patch_at(&j->engine->grid, patch);
      transform_inputs(&t);
    }
    for (size_t index = panels.begin; index < panels.end; index++) compute_panel(&t, index);
  }
}

static void run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  rq_assert_can_run(plan, buffers);
  const engine *e = (const engine *)plan->engine;
  const job j = {e, &plan->conv, buffers, map_scratch(&plan->conv, e)};
  rq_run_tasks(&e->tasks, buffers->pool, run_tasks, &j);
}

static bool suits(const rq_window *window) {
  return window->kernel == 3 && window->stride == 1 && window->dilation <= MAX_DILATION;
}

/* Whether no input can overflow the transformed weights, or the bits of the result that are recovered. */
static bool is_exact(const rq_conv *conv, const transform *method) {
  const int32_t largest_weight = conv->weight_type == RQ_INT8 && !conv->weight_zero_points ? 128 : 255;
  const double largest_sum = 9.0 * (double)conv->in_channels * largest_weight * 128;
  return largest_weight <= method->largest_weight && largest_sum < (1 << (method->result_bits - 1));
}

/* The window that slides from one square of tiles to the next. */
static rq_window tile_window(const rq_window *window, size_t m) {
  const int32_t stride = (int32_t)m * window->dilation;
  return (rq_window){window->in, (window->out - 1) / stride + 1, stride + 2 * window->dilation, stride, 1,
                     window->pad};
}

/* Rough times for one image, to choose by. Weights beyond the cache come from memory for every image. */
static double product_cycles(const rq_conv *conv, const rq_gemm_kernel *kernel, double rows, double taps) {
  const double weights = taps * (double)conv->in_channels * (double)rq_round_up(conv->out_channels, 8);
  return weights * (rows / (double)kernel->rate + (double)rq_dtype_size(kernel->weight_type) / 8);
}

static double cycles(const rq_conv *conv, const transform *method, const rq_gemm_kernel *kernel) {
  const double tiles = (double)tile_window(&conv->rows, method->m).out * conv->rows.dilation *
                       tile_window(&conv->cols, method->m).out * conv->cols.dilation;
  const double transforms = method->input_cycles * (double)rq_divide_up(conv->in_channels, RQ_CHANNEL_GROUP) +
                            method->output_cycles * (double)rq_group_panels(conv);
  return tiles * transforms + product_cycles(conv, kernel, tiles, (double)points_of(method));
}

static const transform *choose_method(const rq_conv *conv, rq_cpu cpu, const rq_gemm_kernel *kernel) {
  const double pixels = (double)conv->rows.out * conv->cols.out;
  const rq_gemm_shape direct = {SIZE_MAX, 9 * conv->in_channels, conv->out_channels};
  double least = 0.9 * product_cycles(conv, rq_choose_gemm(cpu, direct, RQ_GEMM_BYTES), pixels, 9);
  const transform *best = NULL;
  for (const transform *candidate = methods; candidate->name; candidate++) {
    if (!rq_cpu_allows(cpu, candidate->needs) || !is_exact(conv, candidate)) continue;
    const double time = cycles(conv, candidate, kernel);
    if (time < least) {
      least = time;
      best = candidate;
    }
  }
  return best;
}

/* Few tiles at a time stay in the first-level cache; many make better use of each weight. */
static void divide_work(engine *e, const rq_conv *conv, size_t threads) {
  rq_grid_axis *rows = &e->grid.rows, *cols = &e->grid.cols;
  const size_t weights = rq_conv_weight_count(conv);
  const size_t tiles = weights <= 9 * 32 * 32 ? 16 : weights <= 9 * 64 * 64 ? 32 : RQ_GEMM_MAX_ROWS;
  const size_t positions = tiles / (size_t)(conv->rows.dilation * conv->cols.dilation);
  cols->patch = rq_divide_up(cols->positions, rq_divide_up(cols->positions, positions));
  rows->patch = rq_divide_up(rows->positions, rq_divide_up(rows->positions, positions / cols->patch));

  const size_t work = rq_size_product(conv->batch * conv->rows.out * conv->cols.out, weights);
  e->tasks = rq_divide_into_tasks(rq_grid_patches(&e->grid), rq_group_panels(conv),
                                  rq_useful_threads(threads, work / 2, e->kernel));
}

bool rq_plan_integer_winograd(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  const rq_conv *conv = &plan->conv;
  if (conv->kind != RQ_CONV_DENSE || conv->groups > 1 || !suits(&conv->rows) || !suits(&conv->cols))
    return false;
  if (!rq_dtype_in(conv->input_type, RQ_I8 | RQ_U8) || conv->wide_accumulator) return false;
  const rq_gemm_shape point = {SIZE_MAX, conv->in_channels, conv->out_channels};
  engine e = {.cpu = cpu, .kernel = rq_choose_gemm(cpu, point, RQ_GEMM_SMALL_WORDS)};
  e.method = choose_method(conv, cpu, e.kernel);
  if (!e.method) return false;
  rq_conv tiled = *conv;
  tiled.rows = tile_window(&conv->rows, e.method->m);
  tiled.cols = tile_window(&conv->cols, e.method->m);
  if (!rq_make_grid(&tiled, &e.grid)) return false;
  divide_work(&e, conv, threads);

  plan->kernel = e.method->name;
  plan->layout =
      (rq_conv_layout){RQ_ENGINE_INTEGER_WINOGRAD, .variant = e.kernel->variant, .tile_side = e.method->m};
  plan->packed_bytes = rq_size_product(rq_group_panels(conv), panel_bytes(conv, e.method));
  plan->scratch_bytes = map_scratch(conv, &e).end * (e.tasks.threaded ? threads : 1);
  plan->pack = pack;
  plan->run = run;
  memcpy(plan->engine, &e, sizeof e);
  return true;
}
