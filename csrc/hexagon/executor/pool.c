/* Max and average pooling. Both look only at the part of the window that lies inside the input. The
 * averages follow avgpool_execute in nnlib's ops/src/op_avgpool_d32.c. */
#include "hexagon/executor/operators.h"

enum { X, X_RANGE, WINDOW = X_RANGE + 2, STRIDE };

typedef struct {
  rq_window rows, cols;
  size_t depth, pixels; /* of the output */
} pool_plan;

static rq_status prepare_pool(rq_nn_node *node) {
  const int32_t *x = node->inputs[X]->shape.dims;
  const int32_t *window = node->inputs[WINDOW]->shape.dims, *stride = node->inputs[STRIDE]->shape.dims;
  pool_plan *plan = rq_nn_new_plan(node, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  RQ_TRY(rq_nn_slide(node, x[HEIGHT], window[HEIGHT], stride[HEIGHT], &plan->rows));
  RQ_TRY(rq_nn_slide(node, x[WIDTH], window[WIDTH], stride[WIDTH], &plan->cols));
  plan->depth = x[DEPTH];
  plan->pixels = (size_t)x[BATCH] * plan->rows.out * plan->cols.out;
  const rq_nn_shape shape = {{x[BATCH], plan->rows.out, plan->cols.out, x[DEPTH]}};
  return rq_nn_define_codes(node, shape, rq_nn_range_at(node, X_RANGE));
}

/* The first input position under the window at `out`; `count` gets how many there are. */
static size_t clip(const rq_window *window, size_t out, size_t *count) {
  const int64_t start = (int64_t)out * window->stride - window->pad, first = rq_max(start, 0);
  *count = (size_t)(rq_min(start + window->kernel, window->in) - first);
  return (size_t)first;
}

/* The windows of one shape from output column `col` on; `line` counts the rows of all images. Returns the
 * first one's input. */
static const uint8_t *find_patches(const rq_nn_node *node, size_t line, size_t col, rq_patches *patches) {
  const pool_plan *plan = node->plan;
  const rq_window *rows = &plan->rows, *cols = &plan->cols;
  *patches = (rq_patches){.dtype = RQ_UINT8,
                          .channels = plan->depth,
                          .row_stride = cols->in * plan->depth,
                          .col_stride = plan->depth,
                          .count = 1,
                          .window_stride = rq_min_size(cols->stride, cols->in) * plan->depth};
  const size_t y = line / rows->out * rows->in + clip(rows, line % rows->out, &patches->rows);
  const size_t x = clip(cols, col, &patches->cols);
  if (patches->cols == (size_t)cols->kernel)
    patches->count = rq_min_size((cols->in - x - cols->kernel) / cols->stride + 1, cols->out - col);
  return (const uint8_t *)node->inputs[X]->data + y * patches->row_stride + x * plan->depth;
}

static void run_lines(const rq_nn_node *node, rq_range_fn *work) {
  const pool_plan *plan = node->plan;
  const size_t grain = rq_divide_up(1 << 13, plan->cols.out * plan->depth);
  rq_parallel_for(node->context->pool, plan->pixels / plan->cols.out, grain, work, node);
}

static void max_lines(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const rq_nn_node *node = context;
  const pool_plan *plan = node->plan;
  uint8_t *out = (uint8_t *)node->outputs[0].data + begin * plan->cols.out * plan->depth;
  rq_patches patches;
  for (size_t line = begin; line < end; line++)
    for (size_t col = 0; col < (size_t)plan->cols.out;
         col += patches.count, out += patches.count * plan->depth) {
      const uint8_t *in = find_patches(node, line, col, &patches);
      node->context->kernels.max_pool(&patches, in, 0, 255, out);
    }
}

static rq_status run_max_pool(const rq_nn_node *node) {
  run_lines(node, max_lines);
  return RQ_OK;
}

static bool is_global(const pool_plan *plan) { return plan->rows.out == 1 && plan->cols.out == 1; }

static rq_status prepare_avg_pool(rq_nn_node *node) {
  RQ_TRY(prepare_pool(node));
  const pool_plan *plan = node->plan;
  if (rq_min(plan->rows.kernel, plan->rows.in) * rq_min(plan->cols.kernel, plan->cols.in) > 1 << 21)
    return rq_nn_fail(node, "the window is too large for 32-bit sums");
  if (is_global(plan)) {
    RQ_TRY(rq_nn_check_range(node, rq_nn_range_at(node, X_RANGE)));
    rq_nn_defer_range(node);
  }
  const size_t pixels = is_global(plan) ? plan->pixels : node->context->settings.threads * plan->cols.out;
  return rq_nn_reserve_scratch(node, rq_size_product(pixels, rq_size_product(plan->depth, sizeof(int32_t))));
}

/* The sum is brought to 15 bits, multiplied by a 15-bit reciprocal, and rounded from six fraction bits. */
static void divide(const int32_t *sums, size_t count, uint32_t area, uint8_t *out) {
  const int bits = area > 1 ? 32 - __builtin_clz(area - 1) : 0;
  const int32_t reciprocal = rq_nn_round(rq_nn_power_of_two(14 + bits) / (float)area);
  const int up = bits < 7 ? 7 - bits : 0, down = bits < 7 ? 0 : bits - 7;
  for (size_t c = 0; c < count; c++) {
    const int32_t code = rq_nn_shift(rq_nn_shift(rq_nn_shift(sums[c] << up, down) * reciprocal, 15), 6);
    out[c] = code > 255 ? 255 : code;
  }
}

static void average_lines(const void *context, size_t begin, size_t end, size_t thread) {
  const rq_nn_node *node = context;
  const pool_plan *plan = node->plan;
  int32_t *sums = (int32_t *)node->context->scratch.data + thread * plan->cols.out * plan->depth;
  uint8_t *out = (uint8_t *)node->outputs[0].data + begin * plan->cols.out * plan->depth;
  rq_patches patches;
  for (size_t line = begin; line < end; line++)
    for (size_t col = 0; col < (size_t)plan->cols.out;
         col += patches.count, out += patches.count * plan->depth) {
      const uint8_t *in = find_patches(node, line, col, &patches);
      node->context->kernels.sum_pool(&patches, in, sums);
      divide(sums, patches.count * plan->depth, (uint32_t)(patches.rows * patches.cols), out);
    }
}

/* The range that the averages need, but no narrower than 255 units of a sum. */
static rq_nn_range fit_range(const int32_t *sums, size_t count, float zero, float unit) {
  int32_t least = INT32_MAX, greatest = 0;
  for (size_t i = 0; i < count; i++) {
    least = sums[i] < least ? sums[i] : least;
    greatest = sums[i] > greatest ? sums[i] : greatest;
  }
  rq_nn_range range = {rq_nn_least((float)least - zero, 0) * unit,
                       rq_nn_greatest((float)greatest - zero, 0) * unit};
  range.max = rq_nn_greatest(range.max, range.min + 0.001f);
  const float stretch = rq_nn_greatest(255.1f * unit / (range.max - range.min), 1);
  return rq_nn_widen_for_zero((rq_nn_range){range.min * stretch, range.max * stretch});
}

/* A pool down to one pixel gives its averages a range of their own, so it loses less than the others. Follows
 * nnlib's avgpool_reduce_to_1x1_post_worker_thread. */
static void average_globally(const rq_nn_node *node) {
  const pool_plan *plan = node->plan;
  int32_t *sums = node->context->scratch.data;
  rq_patches patch = {0};
  for (size_t image = 0; image < plan->pixels; image++) {
    const uint8_t *pixels = find_patches(node, image, 0, &patch);
    node->context->kernels.sum_pool(&patch, pixels, sums + image * plan->depth);
  }
  const size_t count = node->outputs[0].bytes;
  const rq_nn_range in = rq_nn_range_at(node, X_RANGE);
  const float unit = (in.max - in.min) / (255.0f * (float)(patch.rows * patch.cols)), zero = -in.min / unit;
  const rq_nn_range range = fit_range(sums, count, zero, unit);
  rq_nn_set_range(node, range);

  /* The gain has 15 bits, and the offset is in halves of a sum's unit. */
  const float gain = unit * rq_nn_codes_per_unit(range);
  const int shift = rq_clamp(-rq_nn_exponent(gain), 0, 31);
  const int64_t scale = rq_nn_saturate16(rq_nn_round(gain * rq_nn_power_of_two(15 + shift)));
  const float actual_gain = (float)(int32_t)scale * rq_nn_power_of_two(-15 - shift);
  const int64_t offset = rq_nn_round(2 * (-range.min * rq_nn_codes_per_unit(range) / actual_gain - zero));
  uint8_t *out = node->outputs[0].data;
  for (size_t i = 0; i < count; i++) {
    const int64_t halves = ((2 * sums[i] + offset) * scale + (1 << 14)) >> (15 + shift);
    out[i] = rq_nn_saturate((halves + 1) >> 1);
  }
}

static rq_status run_avg_pool(const rq_nn_node *node) {
  if (is_global(node->plan))
    average_globally(node);
  else
    run_lines(node, average_lines);
  return RQ_OK;
}

const rq_nn_operator rq_nn_max_pool = {
    prepare_pool, run_max_pool,
    .inputs = {[X] = CODES, [X_RANGE] = RANGE, [WINDOW] = SHAPE_ONLY, [STRIDE] = SHAPE_ONLY}};
const rq_nn_operator rq_nn_avg_pool = {
    prepare_avg_pool, run_avg_pool,
    .inputs = {[X] = CODES, [X_RANGE] = RANGE, [WINDOW] = SHAPE_ONLY, [STRIDE] = SHAPE_ONLY}};
