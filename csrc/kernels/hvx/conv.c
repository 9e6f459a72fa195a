/* 8-bit convolution for the Hexagon DSP: im2col and a GEMM, one tile of output pixels at a time, and a
 * direct depthwise convolution. These are the portable loops and the weight packing around the
 * microkernels.
 *
 * A tap outside the input reads the input's zero point, so every output has the same number of terms, and
 * what the zero points add to them goes into the bias. Only weight_zero_point * sum(input) is left to the
 * run. */
#include "kernels/hvx/conv.h"

#include <assert.h>
#include <string.h>

static const rq_hvx_kernels *kernels_of(const rq_conv_plan *plan) {
  return (const rq_hvx_kernels *)plan->engine;
}
_Static_assert(sizeof(rq_hvx_kernels) <= sizeof((rq_conv_plan *)0)->engine, "the plan holds its kernels");

static size_t taps_of(const rq_conv *conv) { return (size_t)conv->rows.kernel * conv->cols.kernel; }
static size_t depth_groups_of(const rq_conv *conv) {
  return rq_divide_up(taps_of(conv) * conv->in_channels, 4);
}

static size_t panel_bytes(const rq_conv *conv) {
  return rq_size_sum(sizeof(rq_hvx_panel), rq_size_product(depth_groups_of(conv), RQ_HVX_BYTES));
}

static size_t filter_bytes(const rq_conv *conv) {
  return rq_size_sum(sizeof(rq_hvx_filter), rq_size_product(taps_of(conv), RQ_HVX_BYTES * sizeof(int16_t)));
}

/* `weight_sum` is over the channel's weights less their zero point. */
static void pack_channel(const rq_conv *conv, size_t c, uint32_t weight_sum, rq_hvx_channels *channels) {
  assert(conv->weight_zero_points[c] == conv->weight_zero_points[0]);
  const size_t lane = c % RQ_HVX_WORDS;
  const uint32_t bias = conv->bias ? (uint32_t)((const int64_t *)conv->bias)[c] : 0;
  channels->bias[lane] = (int32_t)(bias - weight_sum * conv->input_zero_point);
  if (!conv->requant.multipliers) return;
  assert(rq_hvx_is_multiplier(conv->requant.multipliers[c].mantissa, conv->requant.multipliers[c].exponent));
  channels->shift[lane] = conv->requant.multipliers[c].exponent;
  channels->mantissa[lane] = conv->requant.multipliers[c].mantissa;
}

static void pack_panels(const rq_conv_plan *plan, void *packed) {
  const rq_conv *conv = &plan->conv;
  const size_t depth = taps_of(conv) * conv->in_channels,
               stride = conv->weights_by_row ? conv->out_channels : 1;
  memset(packed, 0, plan->packed_bytes);
  for (size_t c = 0; c < conv->out_channels; c++) {
    rq_hvx_panel *panel = (rq_hvx_panel *)((char *)packed + c / RQ_HVX_WORDS * panel_bytes(conv));
    const uint8_t *weights = (const uint8_t *)conv->weights + (conv->weights_by_row ? c : c * depth);
    uint32_t sum = 0;
    for (size_t i = 0; i < depth; i++)
      sum += panel->weights[i / 4][c % RQ_HVX_WORDS][i % 4] = weights[i * stride];
    pack_channel(conv, c, sum - (uint32_t)depth * conv->weight_zero_points[0], &panel->channels);
  }
}

static void pack_filters(const rq_conv_plan *plan, void *packed) {
  const rq_conv *conv = &plan->conv;
  const uint8_t *weights = conv->weights;
  memset(packed, 0, plan->packed_bytes);
  for (size_t c = 0; c < conv->out_channels; c++) {
    rq_hvx_filter *filter = (rq_hvx_filter *)((char *)packed + c / RQ_HVX_BYTES * filter_bytes(conv));
    const size_t lane = c % RQ_HVX_BYTES;
    uint32_t sum = 0;
    for (size_t tap = 0; tap < taps_of(conv); tap++)
      sum += filter->weights[tap][lane] = weights[tap * conv->out_channels + c] - conv->weight_zero_points[0];
    pack_channel(conv, c, sum, &filter->channels[lane / RQ_HVX_WORDS]);
  }
}

typedef struct {
  int32_t image, row, col;
} position;

static void advance(const rq_conv *conv, position *at) {
  if (++at->col < conv->cols.out) return;
  at->col = 0;
  if (++at->row < conv->rows.out) return;
  at->row = 0;
  at->image++;
}

/* The input index that tap `k` connects to output index `out`, or -1. */
static inline int32_t tap_source(const rq_conv *conv, const rq_window *window, int32_t out, int32_t k) {
  int32_t in;
  if (conv->kind == RQ_CONV_TRANSPOSED) {
    const int32_t origin = out + window->pad - k;
    in = origin % window->stride ? -1 : origin / window->stride;
  } else {
    in = out * window->stride - window->pad + k * window->dilation;
  }
  return in >= 0 && in < window->in ? in : -1;
}

/* Points each tap of the output at `at` to its input pixel, or to `outside`. */
static void find_pixels(const rq_conv *conv, const uint8_t *input, position at, const uint8_t *outside,
                        const uint8_t **pixels) {
  for (int32_t ky = 0; ky < conv->rows.kernel; ky++) {
    const int32_t y = tap_source(conv, &conv->rows, at.row, ky);
    const size_t first = ((size_t)at.image * conv->rows.in + y) * conv->cols.in;
    for (int32_t kx = 0; kx < conv->cols.kernel; kx++) {
      const int32_t x = y < 0 ? -1 : tap_source(conv, &conv->cols, at.col, kx);
      *pixels++ = x < 0 ? outside : input + (first + x) * conv->in_channels;
    }
  }
}

/* Scratch holds a pointer for each tap, one pixel of zero points, and room to copy pixels to. */
typedef struct {
  const uint8_t **pixels;
  uint8_t *outside, *copies;
} workspace;

static size_t pointer_bytes(const rq_conv *conv) { return rq_size_product(taps_of(conv), sizeof(uint8_t *)); }

static workspace lay_out(const rq_conv *conv, void *scratch) {
  uint8_t *outside = (uint8_t *)scratch + pointer_bytes(conv);
  memset(outside, conv->input_zero_point, conv->in_channels);
  return (workspace){scratch, outside, outside + rq_round_up(conv->in_channels, 4)};
}

/* The taps' pixels as one row of whole, aligned depth groups: in place if they are that already, else in
 * `copy`. */
static const uint8_t *join_pixels(const rq_conv *conv, const uint8_t *const *pixels, uint8_t *copy) {
  const size_t taps = taps_of(conv), depth = conv->in_channels;
  if (taps == 1 && ((uintptr_t)pixels[0] | depth) % 4 == 0) return pixels[0];
  for (size_t tap = 0; tap < taps; tap++) memcpy(copy + tap * depth, pixels[tap], depth);
  for (size_t i = taps * depth; i % 4; i++) copy[i] = 0;
  return copy;
}

static uint32_t sum_of(const uint8_t *row, size_t depth_groups) {
  uint32_t sum = 0;
  for (const uint8_t *end = row + 4 * depth_groups; row < end; row += 4)
    sum += row[0] + row[1] + row[2] + row[3];
  return sum;
}

/* Multiplies a tile by every panel, and keeps the first `rows` rows. */
static void run_tile(const rq_conv_plan *plan, const rq_hvx_tile *tile, const char *panel, size_t rows,
                     char *out) {
  const rq_conv *conv = &plan->conv;
  const size_t size = conv->output_type == RQ_INT32 ? sizeof(int32_t) : 1, stride = panel_bytes(conv);
  alignas(RQ_HVX_BYTES) int32_t results[RQ_HVX_TILE_ROWS * RQ_HVX_WORDS];
  for (size_t c = 0; c < conv->out_channels; c += RQ_HVX_WORDS, panel += stride) {
    if (size == 1)
      kernels_of(plan)->gemm(tile, (const rq_hvx_panel *)panel, (uint8_t *)results);
    else
      kernels_of(plan)->gemm_sums(tile, (const rq_hvx_panel *)panel, results);
    for (size_t r = 0; r < rows; r++)
      memcpy(out + (r * conv->out_channels + c) * size, (const char *)results + r * RQ_HVX_WORDS * size,
             rq_min_size(conv->out_channels - c, RQ_HVX_WORDS) * size);
  }
}

static void run_gemm(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  const rq_conv *conv = &plan->conv;
  const workspace work = lay_out(conv, buffers->scratch);
  const size_t outputs = conv->batch * conv->rows.out * conv->cols.out;
  const size_t output_bytes = conv->out_channels * (conv->output_type == RQ_INT32 ? sizeof(int32_t) : 1);
  rq_hvx_tile tile = {.depth_groups = depth_groups_of(conv)};
  position at = {0};
  for (size_t first = 0; first < outputs; first += RQ_HVX_TILE_ROWS) {
    const size_t rows = rq_min_size(outputs - first, RQ_HVX_TILE_ROWS);
    for (size_t r = 0; r < rows; r++, advance(conv, &at)) {
      find_pixels(conv, buffers->input, at, work.outside, work.pixels);
      tile.rows[r] = join_pixels(conv, work.pixels, work.copies + r * 4 * tile.depth_groups);
      tile.offsets[r] = (int32_t)(0 - sum_of(tile.rows[r], tile.depth_groups) * conv->weight_zero_points[0]);
    }
    for (size_t r = rows; r < RQ_HVX_TILE_ROWS; r++) tile.rows[r] = tile.rows[0];
    run_tile(plan, &tile, buffers->packed, rows, (char *)buffers->output + first * output_bytes);
  }
}

/* Gives each output channel its own copy of its input channel. */
static void repeat_channels(const rq_conv *conv, const workspace *work) {
  const size_t multiplier = conv->out_channels / conv->in_channels;
  for (size_t tap = 0; tap < taps_of(conv); tap++) {
    uint8_t *copy = work->copies + tap * conv->out_channels;
    for (size_t c = 0; c < conv->in_channels; c++)
      memset(copy + c * multiplier, work->pixels[tap][c], multiplier);
    work->pixels[tap] = copy;
  }
}

static void run_depthwise(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  const rq_conv *conv = &plan->conv;
  const workspace work = lay_out(conv, buffers->scratch);
  const size_t channels = conv->out_channels, stride = filter_bytes(conv);
  uint8_t *out = buffers->output;
  for (position at = {0}; (size_t)at.image < conv->batch; advance(conv, &at), out += channels) {
    find_pixels(conv, buffers->input, at, work.outside, work.pixels);
    if (channels != conv->in_channels) repeat_channels(conv, &work);
    const char *filter = buffers->packed;
    for (size_t c = 0; c < channels; c += RQ_HVX_BYTES, filter += stride)
      kernels_of(plan)->depthwise(taps_of(conv), work.pixels, c, rq_min_size(channels - c, RQ_HVX_BYTES),
                                  (const rq_hvx_filter *)filter, out + c);
  }
}

void rq_hvx_plan_conv(const rq_conv *conv, const rq_hvx_kernels *kernels, rq_conv_plan *plan) {
  assert(conv->input_type == RQ_UINT8 && conv->weight_type == RQ_UINT8);
  assert(conv->groups == (conv->kind == RQ_CONV_DEPTHWISE ? conv->in_channels : 1));
  assert(conv->output_type == RQ_INT32
             ? conv->kind != RQ_CONV_DEPTHWISE
             : conv->output_type == RQ_UINT8 && conv->requant.rounding == RQ_ROUND_TWICE);
  *plan = (rq_conv_plan){.conv = *conv, .kernel = kernels->name};
  memcpy(plan->engine, kernels, sizeof *kernels);
  size_t copy_bytes;
  if (conv->kind == RQ_CONV_DEPTHWISE) {
    plan->packed_bytes = rq_size_product(rq_divide_up(conv->out_channels, RQ_HVX_BYTES), filter_bytes(conv));
    plan->pack = pack_filters;
    plan->run = run_depthwise;
    copy_bytes = rq_conv_weight_count(conv);
  } else {
    plan->packed_bytes = rq_size_product(rq_divide_up(conv->out_channels, RQ_HVX_WORDS), panel_bytes(conv));
    plan->pack = pack_panels;
    plan->run = run_gemm;
    copy_bytes = rq_size_product(depth_groups_of(conv), 4 * RQ_HVX_TILE_ROWS);
  }
  plan->scratch_bytes =
      rq_size_sum(rq_size_sum(pointer_bytes(conv), copy_bytes), rq_round_up(conv->in_channels, 4));
}
