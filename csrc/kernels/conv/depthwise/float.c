/* Float32 depthwise convolution, straight from the input. Each output row is cut into runs of pixels that
 * have the same taps inside the input, so padding is neither stored nor multiplied.
 *
 * A few channels leave most of a vector empty. But at a stride of 1, several adjacent pixels are just one
 * pixel with that many times the channels, whose weights repeat. They are folded until they fill vectors. */
#include <string.h>

#include "kernels/conv/depthwise/multiplier.h"
#include "kernels/conv/engines.h"
#include "kernels/conv/float/microkernels.h"

enum { GRAIN_PRODUCTS = 1 << 15 };

/* The packed form is a row of biases, then a row of weights per tap, each `row_size` floats long. */
typedef struct {
  const rq_float_kernels *kernels;
  size_t fold; /* pixels; each row holds its channels this many times */
  size_t row_size;
} float_depthwise;

typedef struct {
  const rq_conv *conv;
  const float_depthwise *engine;
  const float *packed, *input;
  float *output;
} job;

static void pack(const rq_conv_plan *plan, void *packed) {
  rq_assert_can_pack(plan, packed);
  const rq_conv *conv = &plan->conv;
  const float_depthwise *engine = (const float_depthwise *)plan->engine;
  const size_t channels = conv->out_channels;
  memset(packed, 0, plan->packed_bytes);
  for (size_t copy = 0; copy < engine->fold; copy++) {
    float *to = (float *)packed + copy * channels;
    if (conv->bias) memcpy(to, conv->bias, channels * sizeof(float));
    for (size_t tap = 0; tap < (size_t)conv->rows.kernel * conv->cols.kernel; tap++)
      memcpy(to + (tap + 1) * engine->row_size, (const float *)conv->weights + tap * channels,
             channels * sizeof(float));
  }
}

/* The taps of one output that fall inside the input, and the position under the first. */
typedef struct {
  size_t first, count, position;
} taps;

static taps taps_inside(const rq_window *window, size_t out) {
  const int64_t origin = (int64_t)out * window->stride - window->pad;
  const int64_t first = rq_divide_up(rq_max(-origin, 0), window->dilation);
  const int64_t end = rq_min(rq_divide_up(rq_max(window->in - origin, 0), window->dilation), window->kernel);
  return first < end ? (taps){first, end - first, origin + first * window->dilation} : (taps){0};
}

/* How many outputs from `out` on have all their taps inside the input, given that `out` has. */
static size_t whole_windows(const rq_window *window, size_t out, size_t position) {
  const size_t room = window->in - 1 - position - (size_t)(window->kernel - 1) * window->dilation;
  return rq_min_size(room / window->stride + 1, window->out - out);
}

/* Computes as many of the run's pixels as fold, and moves it past them. */
static void run_folded(const float_depthwise *engine, rq_float_depthwise_run *run) {
  rq_float_depthwise_run folded = *run;
  folded.pixels /= engine->fold;
  folded.pixel_stride = folded.channels = run->channels * engine->fold;
  engine->kernels->depthwise(&folded);
  run->pixels -= folded.pixels * engine->fold;
  run->input += folded.pixels * folded.channels;
  run->output += folded.pixels * folded.channels;
}

/* Dilated windows that share input rows are `dilation` outputs apart. Taking them one after another keeps
 * those rows in the cache. */
static size_t nth_row(const rq_window *rows, size_t n) {
  const size_t gap = rows->dilation, per_pass = rows->out / gap;
  if (gap == 1 || n >= per_pass * gap) return n;
  return n % per_pass * gap + n / per_pass;
}

static void run_rows(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const job *j = context;
  const rq_window *rows = &j->conv->rows, *cols = &j->conv->cols;
  const size_t channels = j->conv->out_channels, row_size = j->engine->row_size;
  rq_float_depthwise_run run = {
      .channels = channels,
      .pixel_stride = cols->stride * channels,
      .tap_row_stride = (size_t)rows->dilation * cols->in * channels,
      .tap_col_stride = cols->dilation * channels,
      .bias = j->packed,
      .weight_row_stride = cols->kernel * row_size,
      .weight_col_stride = row_size,
      .min = j->conv->float_min,
      .max = j->conv->float_max,
  };
  for (size_t line = begin; line < end; line++) {
    const size_t image = line / rows->out, y = nth_row(rows, line % rows->out);
    const taps down = taps_inside(rows, y);
    const float *input_row = j->input + (image * rows->in + down.position) * cols->in * channels;
    run.tap_rows = down.count;
    for (size_t x = 0; x < (size_t)cols->out;) {
      const taps across = taps_inside(cols, x);
      run.pixels = across.count == (size_t)cols->kernel ? whole_windows(cols, x, across.position) : 1;
      run.tap_cols = across.count;
      run.input = input_row + across.position * channels;
      run.weights = j->packed + (1 + down.first * cols->kernel + across.first) * row_size;
      run.output = j->output + ((image * rows->out + y) * cols->out + x) * channels;
      x += run.pixels;
      if (j->engine->fold > 1 && run.pixels >= j->engine->fold) run_folded(j->engine, &run);
      j->engine->kernels->depthwise(&run);
    }
  }
}

static void run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  rq_assert_can_run(plan, buffers);
  const rq_conv *conv = &plan->conv;
  const job j = {conv, (const float_depthwise *)plan->engine, buffers->packed,
                 rq_depthwise_input(conv, buffers), buffers->output};
  const size_t grain = GRAIN_PRODUCTS / rq_size_product(rq_conv_weight_count(conv), conv->cols.out);
  rq_parallel_for(buffers->pool, conv->batch * conv->rows.out, grain, run_rows, &j);
}

static size_t choose_fold(const rq_conv *conv, size_t lanes) {
  size_t fold = 1;
  if (conv->cols.stride == 1 && conv->out_channels < 2 * lanes)
    while (fold * conv->out_channels % lanes) fold *= 2;
  return fold;
}

bool rq_plan_float_depthwise(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  (void)threads;
  const rq_conv *conv = &plan->conv;
  const rq_float_kernels *kernels = rq_choose_float_kernels(cpu);
  if (!kernels || conv->kind != RQ_CONV_DEPTHWISE || conv->input_type != RQ_FLOAT32) return false;
  rq_turn_column(&plan->conv);
  const size_t fold = choose_fold(conv, kernels->lanes);
  const float_depthwise engine = {kernels, fold, rq_round_up(fold * conv->out_channels, kernels->lanes)};
  memcpy(plan->engine, &engine, sizeof engine);
  plan->kernel = kernels->depthwise_name;
  plan->layout = (rq_conv_layout){RQ_ENGINE_FLOAT_DEPTHWISE, .variant = fold, .panel_width = kernels->lanes};
  plan->packed_bytes = (1 + (size_t)conv->rows.kernel * conv->cols.kernel) * engine.row_size * sizeof(float);
  plan->scratch_bytes = rq_depthwise_input_bytes(conv);
  plan->pack = pack;
  plan->run = run;
  return true;
}
