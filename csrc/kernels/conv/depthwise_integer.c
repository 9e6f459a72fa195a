/* Integer depthwise convolution: cuts the output into tiles for the microkernels of depthwise_kernels.h.
 *
 * Weights are packed less their zero points. The input keeps its own: the bias makes up for it, and padding
 * is the zero point itself. A tile has one owner, and goes through all the channels while its input is in
 * cache. */
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/status.h"
#include "kernels/conv/depthwise.h"
#include "kernels/conv/depthwise_kernels.h"

enum {
  TILE_BYTES = 16 << 10,   /* of cells */
  TILE_WIDTH = 20,         /* in cells; near square, a tile shares the least with its neighbours */
  MAX_WINDOW = 1 << 14,    /* positions, gaps included; a sparser window would mostly fill unused cells */
  GRAIN_PRODUCTS = 1 << 16 /* a few microseconds */
};

/* Fastest first. */
static const struct {
  rq_cpu needs;
  const rq_depthwise_kernel *kernel;
} kernels[] = {
#if RQ_ARCH_X86_64
    {RQ_CPU_AVX512, &rq_depthwise_avx512_quads},
    {RQ_CPU_AVX512, &rq_depthwise_avx512_pairs},
    {RQ_CPU_AVX2, &rq_depthwise_avx2},
#elif RQ_ARCH_ARM64
    {RQ_CPU_NEON, &rq_depthwise_neon_quads},
    {RQ_CPU_NEON, &rq_depthwise_neon_singles},
#endif
    {RQ_CPU_SCALAR, &rq_depthwise_scalar},
};

typedef struct {
  const rq_depthwise_kernel *kernel;
  rq_epilogue_fn *finish;
  rq_cpu cpu;
  size_t cell_taps, row_cells; /* the taps that one cell serves, and the cells in a row of a window */
  size_t block_bytes;
  bool halved;
  size_t lead; /* positions added before each row of a tile, to put its cells on odd ones if halved */
  size_t tile_rows, tile_cols, tiles_down, tiles_across, pitch, grain;
  size_t input_bytes;                                   /* the scratch starts with any copy of the input */
  size_t sums_at, pixels_at, taps_at, bytes_per_thread; /* then come each thread's cells and these */
} depthwise;

static size_t tap_count(const rq_conv *conv) { return (size_t)conv->rows.kernel * conv->cols.kernel; }

static int32_t weight_at(const rq_conv *conv, size_t tap, size_t channel) {
  const int64_t code = rq_load_int(conv->weight_type, conv->weights, tap * conv->out_channels + channel);
  return (int32_t)code - (conv->weight_zero_points ? conv->weight_zero_points[channel] : 0);
}

/* A row's last cell lies at its last tap, so the slots left over are the oldest of its first cell. */
static void pack_weights(const rq_conv *conv, const depthwise *engine, size_t channel,
                         rq_depthwise_block *block) {
  const size_t group = engine->kernel->group, width = conv->cols.kernel, lane = channel % RQ_BLOCK;
  for (size_t kx = 0; kx < width; kx++) {
    const size_t back = width - 1 - kx, slot = lane * group + group - 1 - back % engine->cell_taps;
    const size_t col = engine->row_cells - 1 - back / engine->cell_taps;
    for (size_t ky = 0; ky < (size_t)conv->rows.kernel; ky++) {
      const int32_t weight = weight_at(conv, ky * width + kx, channel);
      if (block->wide)
        ((int16_t *)block->weights)[(ky * width + kx) * RQ_BLOCK + lane] = (int16_t)weight;
      else
        rq_store_int(group == 4 ? RQ_INT8 : RQ_INT16, block->weights + ky * engine->row_cells + col, slot,
                     weight);
    }
  }
}

static void pack_block(const rq_conv *conv, const depthwise *engine, size_t first, size_t count,
                       rq_depthwise_block *block) {
  const int64_t zero_point = conv->input_zero_point;
  const uint64_t reach =
      rq_max(rq_dtype_max(conv->input_type) - zero_point, zero_point - rq_dtype_min(conv->input_type));
  const int64_t origin = zero_point + (conv->input_type == RQ_INT8 ? engine->kernel->int8_offset : 0);
  const uint64_t limit = (uint64_t)1 << 31;
  int64_t biases[RQ_BLOCK], totals[RQ_BLOCK] = {0};
  uint64_t bound = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t magnitude = 0;
    for (size_t tap = 0; tap < tap_count(conv); tap++) {
      const int32_t weight = weight_at(conv, tap, first + i);
      totals[i] += weight;
      magnitude += abs(weight);
    }
    biases[i] = conv->bias ? ((const int64_t *)conv->bias)[first + i] : 0;
    const uint64_t most = (biases[i] < 0 ? -(uint64_t)biases[i] : (uint64_t)biases[i]) + magnitude * reach;
    if (most > bound) bound = most;
  }
  block->wide = conv->wide_accumulator && bound >= limit;
  if (bound >= limit) bound = block->wide ? UINT64_MAX : limit;
  rq_pack_epilogue(&block->epilogue, &conv->requant, conv->output_type, first, count, bound, engine->cpu);
  for (size_t i = 0; i < count; i++) {
    if (block->wide)
      block->wide_bias[i] = biases[i];
    else
      block->bias[i] = rq_wrap32(rq_wrap32(biases[i]) - totals[i] * origin);
    pack_weights(conv, engine, first + i, block);
  }
}

/* From the last block to the first, so that each learns how far its run goes. */
static void pack(const rq_conv_plan *plan, void *packed) {
  const rq_conv *conv = &plan->conv;
  const depthwise *engine = (const depthwise *)plan->engine;
  const bool bytes = rq_dtype_size(conv->input_type) == 1 && rq_dtype_size(conv->output_type) == 1;
  const rq_depthwise_block *next = NULL;
  memset(packed, 0, plan->packed_bytes);
  for (size_t b = rq_divide_up(conv->out_channels, RQ_BLOCK); b-- > 0;) {
    rq_depthwise_block *block = (void *)((char *)packed + b * engine->block_bytes);
    const size_t count = rq_min_size(conv->out_channels - b * RQ_BLOCK, RQ_BLOCK);
    pack_block(conv, engine, b * RQ_BLOCK, count, block);
    const rq_scaling scaling = block->epilogue.scaling;
    if (bytes && engine->kernel->fused_scalings >> scaling & 1 && count % engine->kernel->fused_multiple == 0)
      block->fused_channels = count + (next && next->epilogue.scaling == scaling ? next->fused_channels : 0);
    next = block;
  }
}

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
  return (rq_depthwise_span){before, inside, size - before - inside};
}

static void list_taps(const rq_conv *conv, const depthwise *engine, const rq_cell *cells, const char **taps) {
  const size_t step = engine->cell_taps * conv->cols.dilation,
               last = engine->lead + extent(&conv->cols, 1) - 1;
  for (size_t ky = 0; ky < (size_t)conv->rows.kernel; ky++)
    for (size_t back = engine->row_cells; back-- > 0;)
      *taps++ = (const char *)(cells + ky * conv->rows.dilation * engine->pitch +
                               ((last - back * step) >> engine->halved));
}

static void list_pixels(const rq_conv *conv, const depthwise *engine, region r, rq_depthwise_pixel *pixels) {
  const size_t across = (conv->cols.stride >> engine->halved) * sizeof(rq_cell);
  const size_t down = conv->rows.stride * engine->pitch * sizeof(rq_cell);
  const size_t pixel_bytes = conv->out_channels * rq_dtype_size(conv->output_type), width = conv->cols.out;
  size_t count = 0;
  for (size_t y = 0; y < r.rows; y++)
    for (size_t x = 0; x < r.cols; x++)
      pixels[count++] = (rq_depthwise_pixel){y * down + x * across, (y * width + x) * pixel_bytes};
  for (; count % RQ_DEPTHWISE_PIXELS; count++) pixels[count] = pixels[count - 1];
}

/* The 64-bit sums of a wide block at one pixel, from the input itself. */
static void sum_wide(const job *j, const rq_depthwise_block *block, size_t channel, size_t count, region at,
                     int64_t *sums) {
  const rq_conv *conv = j->conv;
  const int16_t *weights = (const int16_t *)block->weights;
  memcpy(sums, block->wide_bias, sizeof block->wide_bias);
  for (size_t ky = 0; ky < (size_t)conv->rows.kernel; ky++) {
    for (size_t kx = 0; kx < (size_t)conv->cols.kernel; kx++, weights += RQ_BLOCK) {
      const size_t y = at.row * conv->rows.stride - conv->rows.pad + ky * conv->rows.dilation;
      const size_t x = at.col * conv->cols.stride - conv->cols.pad + kx * conv->cols.dilation;
      if (y >= (size_t)conv->rows.in || x >= (size_t)conv->cols.in) continue; /* negatives have wrapped */
      const size_t first =
          ((at.image * conv->rows.in + y) * conv->cols.in + x) * conv->out_channels + channel;
      for (size_t i = 0; i < count; i++) {
        const int64_t input = rq_load_int(conv->input_type, j->input, first + i) - conv->input_zero_point;
        sums[i] = (int64_t)((uint64_t)sums[i] + (uint64_t)(input * weights[i]));
      }
    }
  }
}

/* A block that no fused kernel takes: its sums go through memory. */
static void run_block(const job *j, const rq_depthwise_tile *tile, region r, const rq_depthwise_block *block,
                      size_t channel, size_t count, void *sums) {
  const size_t size = rq_dtype_size(j->conv->output_type), pixel_bytes = j->conv->out_channels * size;
  if (!block->wide) j->engine->kernel->sum(tile, block, channel, count, sums);
  const size_t lines = r.cols == (size_t)j->conv->cols.out && !block->wide ? 1 : r.rows;
  for (size_t y = 0; y < lines; y++) {
    char *output = tile->output + y * j->conv->cols.out * pixel_bytes + channel * size;
    if (block->wide) {
      for (size_t x = 0; x < r.cols; x++)
        sum_wide(j, block, channel, count, (region){r.image, r.row + y, r.col + x, 1, 1},
                 (int64_t *)sums + x * RQ_BLOCK);
      rq_finish_wide(&block->epilogue, sums, r.cols, count, output, pixel_bytes);
    } else {
      j->engine->finish(&block->epilogue, (int32_t *)sums + y * r.cols * RQ_BLOCK,
                        lines == 1 ? r.rows * r.cols : r.cols, count, output, pixel_bytes);
    }
  }
}

static void run_tile(const job *j, rq_depthwise_tile *tile, region r, void *sums) {
  const rq_conv *conv = j->conv;
  const size_t channels = conv->out_channels;
  size_t y, x;
  tile->rows = span_of(&conv->rows, r.row, r.rows, &y);
  tile->cols = span_of(&conv->cols, r.col, r.cols, &x);
  tile->cols.before += j->engine->lead;
  tile->input = j->input + (r.image * conv->rows.in + y) * tile->row_bytes + x * tile->pixel_bytes;
  tile->pixel_count = r.rows * r.cols;
  tile->output = (char *)j->buffers->output + ((r.image * conv->rows.out + r.row) * conv->cols.out + r.col) *
                                                  channels * rq_dtype_size(conv->output_type);
  j->engine->kernel->pad(tile);
  for (size_t c = 0, count; c < channels; c += count) {
    const rq_depthwise_block *block =
        (const void *)((const char *)j->buffers->packed + c / RQ_BLOCK * tile->block_bytes);
    count = block->fused_channels ? block->fused_channels : rq_min_size(channels - c, RQ_BLOCK);
    if (block->fused_channels)
      j->engine->kernel->fuse(tile, block, c, count);
    else
      run_block(j, tile, r, block, c, count, sums);
  }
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
  rq_depthwise_pixel *pixels = (void *)(scratch + engine->pixels_at);
  const char **taps = (void *)(scratch + engine->taps_at);
  int16_t padding[RQ_BLOCK];
  for (size_t i = 0; i < RQ_BLOCK; i++) rq_store_int(conv->input_type, padding, i, conv->input_zero_point);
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
      .tap_count = conv->rows.kernel * engine->row_cells,
      .pixels = pixels,
      .block_bytes = engine->block_bytes,
  };
  region listed = {0};
  for (size_t i = begin; i < end; i++) {
    const region r = region_of(conv, engine, i);
    if (r.rows != listed.rows || r.cols != listed.cols) list_pixels(conv, engine, listed = r, pixels);
    run_tile(j, &tile, r, scratch + engine->sums_at);
  }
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

static bool has_weight_zero_points(const rq_conv *conv) {
  for (size_t c = 0; conv->weight_zero_points && c < conv->out_channels; c++)
    if (conv->weight_zero_points[c]) return true;
  return false;
}

static const rq_depthwise_kernel *choose_kernel(const rq_conv *conv, rq_cpu cpu) {
  const bool symmetric = !has_weight_zero_points(conv);
  if (conv->weight_type == RQ_INT16 && !symmetric) return NULL; /* the differences need 17 bits */
  const bool quads = symmetric && conv->input_type == RQ_INT8 && conv->weight_type == RQ_INT8;
  for (size_t i = 0; i < RQ_COUNT_OF(kernels); i++)
    if (rq_cpu_allows(cpu, kernels[i].needs) && (quads || kernels[i].kernel->group != 4))
      return kernels[i].kernel;
  return NULL;
}

/* How many tiles of at most `cells` cells the axis takes. A tile is at least two windows long. */
static size_t count_tiles(const rq_window *window, size_t cells) {
  const size_t reach = extent(window, 1);
  return rq_divide_up(window->out, (rq_max_size(cells, 2 * reach) - reach) / window->stride + 1);
}

static void plan_tiles(const rq_conv *conv, size_t threads, depthwise *engine) {
  const size_t cells = TILE_BYTES / sizeof(rq_cell), rows = conv->rows.out, cols = conv->cols.out;
  const size_t width = rq_max_size(TILE_WIDTH, cells / extent(&conv->rows, rows));
  engine->tile_cols = rq_divide_up(cols, count_tiles(&conv->cols, width << engine->halved));
  engine->tiles_across = rq_divide_up(cols, engine->tile_cols);
  engine->pitch = (engine->lead + extent(&conv->cols, engine->tile_cols)) >> engine->halved;

  /* Threads share by rows, as the layers around this one do. */
  const size_t weights = rq_conv_weight_count(conv), products = rq_size_product(rows * cols, weights);
  const size_t sharers =
      rq_min_size(rq_divide_up(threads, conv->batch), rq_divide_up(products, GRAIN_PRODUCTS));
  engine->tile_rows =
      rq_divide_up(rows, rq_round_up(count_tiles(&conv->rows, cells / engine->pitch), sharers));
  engine->tiles_down = rq_divide_up(rows, engine->tile_rows);
  engine->grain = GRAIN_PRODUCTS / rq_size_product(engine->tile_rows * engine->tile_cols, weights);
}

static void plan_scratch(const rq_conv *conv, depthwise *engine) {
  /* Kernels read whole blocks of channels, so other counts need a copy of the input with room after it. */
  engine->input_bytes = rq_depthwise_input_bytes(conv);
  if (conv->out_channels % RQ_BLOCK)
    engine->input_bytes =
        rq_size_aligned(rq_size_sum(rq_max_size(engine->input_bytes, input_size(conv)), RQ_ALIGNMENT));

  const size_t pixels = rq_round_up(engine->tile_rows * engine->tile_cols, RQ_DEPTHWISE_PIXELS);
  const size_t sums = rq_max_size(pixels * sizeof(int32_t), engine->tile_cols * sizeof(int64_t)) * RQ_BLOCK;
  engine->sums_at = extent(&conv->rows, engine->tile_rows) * engine->pitch * sizeof(rq_cell);
  engine->pixels_at = engine->sums_at + sums;
  engine->taps_at = engine->pixels_at + pixels * sizeof(rq_depthwise_pixel);
  engine->bytes_per_thread =
      rq_size_aligned(engine->taps_at + conv->rows.kernel * engine->row_cells * sizeof(char *));
}

bool rq_plan_integer_depthwise(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  const rq_conv *conv = &plan->conv;
  const rq_depthwise_kernel *kernel = choose_kernel(conv, cpu);
  if (!kernel || rq_size_product(extent(&conv->rows, 1), extent(&conv->cols, 1)) > MAX_WINDOW) return false;

  depthwise engine = {.kernel = kernel, .finish = rq_choose_epilogue(cpu), .cpu = cpu};
  engine.cell_taps = conv->cols.dilation == 1 ? kernel->group : 1;
  engine.row_cells = rq_divide_up(conv->cols.kernel, engine.cell_taps);
  engine.halved = engine.cell_taps > 1 && conv->cols.stride % 2 == 0;
  engine.lead = engine.halved ? conv->cols.kernel % 2 : 0;
  const size_t wide_bytes = conv->wide_accumulator ? tap_count(conv) * RQ_BLOCK * sizeof(int16_t) : 0;
  engine.block_bytes =
      sizeof(rq_depthwise_block) +
      rq_max_size(conv->rows.kernel * engine.row_cells * sizeof(rq_cell), rq_size_aligned(wide_bytes));
  plan_tiles(conv, threads, &engine);
  plan_scratch(conv, &engine);

  _Static_assert(sizeof engine <= sizeof plan->engine, "the plan holds the engine");
  memcpy(plan->engine, &engine, sizeof engine);
  plan->kernel = kernel->name;
  plan->layout = 0x44000000U + (uint32_t)(kernel->group << 12 | engine.cell_taps << 8) + cpu;
  plan->packed_bytes = rq_size_product(rq_divide_up(conv->out_channels, RQ_BLOCK), engine.block_bytes);
  plan->scratch_bytes = rq_size_sum(engine.input_bytes, threads * engine.bytes_per_thread);
  plan->pack = pack;
  plan->run = run;
  return true;
}
