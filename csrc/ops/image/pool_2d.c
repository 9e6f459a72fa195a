/* AVERAGE_POOL_2D, MAX_POOL_2D and L2_POOL_2D.
 * The average, maximum or root mean square of each window. Cells in the padding do not count. Codes are
 * pooled as they are: the targets ignore a difference between the input's quantization and the output's.
 *
 * [LiteRT internal/reference/integer_ops/pooling.h AveragePool]
 * [LiteRT internal/reference/integer_ops/pooling.h MaxPool] */
#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/inline.h"
#include "kernels/pooling.h"
#include "kernels/values.h"
#include "ops/expect.h"
#include "ops/image/image.h"
#include "ops/options.h"

enum { CELLS_PER_TASK = 1 << 16 };

typedef struct {
  const rq_pooling_kernel *kernel;
  rq_window rows, cols;
  size_t channels;
  float min, max;
  bool separable;    /* a wide window: pools its rows first, for a whole line */
  size_t line_bytes; /* per thread: that line, and an average's sums */
} pool_plan;

static rq_status find_limits(const rq_node *node, const rq_tensor *output, pool_plan *plan) {
  rq_bounds bounds;
  RQ_TRY(rq_fused_bounds(node, &bounds));
  if (output->dtype == RQ_FLOAT32) {
    plan->min = fmaxf(bounds.min, -FLT_MAX);
    plan->max = fminf(bounds.max, FLT_MAX);
    return RQ_OK;
  }
  const bool is_clamped = isfinite(bounds.min) || isfinite(bounds.max);
  if (is_clamped) RQ_TRY(rq_expect_quantized(node, output));
  const bool is_byte_max = node->op->variant == RQ_POOL_MAX && output->dtype != RQ_INT16;
  /* XNNPACK takes no other pool of codes. */
  const rq_target *target = is_byte_max ? node->target : rq_undelegated(node->target);
  const rq_code_range range = rq_activation_range(bounds, output->dtype, is_clamped ? output->scale : 1,
                                                  is_clamped ? output->zero_point : 0, &target->activation);
  plan->min = (float)range.min;
  plan->max = (float)range.max;
  return RQ_OK;
}

static rq_status place_window(const rq_node *node, int32_t in, const char *size, const char *stride,
                              rq_window *window) {
  *window = (rq_window){.in = in,
                        .kernel = rq_option_int(node, size, 0),
                        .stride = rq_option_int(node, stride, 0),
                        .dilation = 1};
  return rq_place_window(node, window);
}

/* A sum of floats must keep its order. A sum of codes must save more than a maximum, as its line is 32 bits
 * wide. */
static bool pays_to_separate(const rq_node *node, const pool_plan *plan) {
  const int64_t rows = plan->rows.kernel, cols = plan->cols.kernel,
                separate = rows * plan->cols.stride + cols;
  if (node->op->variant == RQ_POOL_MAX) return rows * cols / 2 > separate;
  if (node->op->variant != RQ_POOL_AVERAGE || rq_input(node, 0)->dtype == RQ_FLOAT32) return false;
  const bool fills_vectors = plan->channels >= 8; /* else summing each window is slow */
  return plan->cols.out > 1 && rows * cols / (fills_vectors ? 4 : 2) > separate;
}

rq_status rq_pool_2d_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  RQ_TRY(rq_expect_rank(node, input, 4, 4));
  RQ_TRY(rq_expect_same_dtype(node, output, input));
  const int32_t *dims = input->shape.dims;
  pool_plan plan = {.kernel = rq_choose_pooling(node->host->cpu), .channels = (size_t)dims[3]};
  RQ_TRY(place_window(node, dims[1], "filter_height", "stride_h", &plan.rows));
  RQ_TRY(place_window(node, dims[2], "filter_width", "stride_w", &plan.cols));
  RQ_TRY(find_limits(node, output, &plan));
  RQ_TRY(rq_define_output(node, 0, &(rq_shape){4, {dims[0], plan.rows.out, plan.cols.out, dims[3]}}));
  const bool averages = node->op->variant == RQ_POOL_AVERAGE;
  plan.separable = pays_to_separate(node, &plan);
  if ((averages || plan.separable) && output->count) {
    const size_t pixels = plan.separable ? (size_t)plan.cols.in + averages : (size_t)plan.cols.out;
    plan.line_bytes = rq_size_aligned(pixels * plan.channels * sizeof(int32_t));
    rq_need_scratch(node, rq_size_product(plan.line_bytes, rq_pool_threads(node->host->pool)));
  }
  if (node->op->variant != RQ_POOL_L2) node->kernel = plan.kernel->name;
  return rq_store_plan(node, &plan, sizeof plan);
}

static void root_mean_square(const pool_plan *plan, const rq_patches *patches, const float *in, float *out) {
  for (size_t window = 0; window < patches->count; window++) {
    for (size_t channel = 0; channel < patches->channels; channel++) {
      const float *first = in + window * patches->window_stride + channel;
      float sum = 0;
      for (size_t row = 0; row < patches->rows; row++) {
        for (size_t col = 0; col < patches->cols; col++) {
          const float value = first[row * patches->row_stride + col * patches->col_stride];
          sum += value * value;
        }
      }
      *out++ = rq_clamp_float(sqrtf(sum / (float)(patches->rows * patches->cols)), plan->min, plan->max);
    }
  }
}

static void pool_patches(const rq_node *node, const rq_patches *patches, const void *in, void *out,
                         size_t thread) {
  const pool_plan *plan = node->plan;
  if (node->op->variant == RQ_POOL_MAX) {
    plan->kernel->max(patches, in, plan->min, plan->max, out);
  } else if (node->op->variant == RQ_POOL_AVERAGE) {
    void *sums = (char *)rq_scratch(node) + thread * plan->line_bytes;
    plan->kernel->sum(patches, in, sums);
    plan->kernel->divide(patches->dtype, patches->count * patches->channels, sums,
                         (int32_t)(patches->rows * patches->cols), plan->min, plan->max, out);
  } else {
    root_mean_square(plan, patches, in, out);
  }
}

/* The inputs under one output's window; never none. */
typedef struct {
  size_t first, count;
} span;

static span span_of(const rq_window *window, size_t output) {
  const int64_t start = (int64_t)output * window->stride - window->pad, first = rq_max(start, 0);
  return (span){(size_t)first, (size_t)(rq_min(start + window->kernel, window->in) - first)};
}

/* `sign` is 1 or -1, modulo 2^32. Groups of a fixed size are vectorized even at -O2. */
RQ_INLINE void add_column(size_t channels, const uint32_t *column, uint32_t sign, uint32_t *sums) {
  size_t c = 0;
  for (uint32_t group[4]; c + RQ_COUNT_OF(group) <= channels; c += RQ_COUNT_OF(group)) {
    for (size_t i = 0; i < RQ_COUNT_OF(group); i++) group[i] = sums[c + i] + sign * column[c + i];
    memcpy(sums + c, group, sizeof group);
  }
  for (; c < channels; c++) sums[c] += sign * column[c];
}

/* One output row of a wide average of codes: sums each column, then slides the window along those sums. */
static void slide_average(const pool_plan *plan, const rq_patches *columns, const void *in, void *out,
                          uint32_t *column_sums) {
  const size_t channels = plan->channels;
  uint32_t *sums = column_sums + columns->channels;
  plan->kernel->sum(columns, in, column_sums);
  memset(sums, 0, channels * sizeof *sums);
  size_t added = 0, removed = 0;
  for (size_t col = 0; col < (size_t)plan->cols.out; col++) {
    const span cols = span_of(&plan->cols, col);
    for (; added < cols.first + cols.count; added++)
      add_column(channels, column_sums + added * channels, 1, sums);
    for (; removed < cols.first; removed++)
      add_column(channels, column_sums + removed * channels, UINT32_MAX, sums);
    plan->kernel->divide(columns->dtype, channels, sums, (int32_t)(columns->rows * cols.count), plan->min,
                         plan->max, rq_place_at(columns->dtype, out, col * channels));
  }
}

static void pool_rows(const void *context, size_t begin, size_t end, size_t thread) {
  const rq_node *node = context;
  const pool_plan *plan = node->plan;
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  const size_t channels = plan->channels, width = (size_t)plan->cols.out, stride = (size_t)plan->cols.stride;
  rq_patches patches = {input->dtype, channels, .row_stride = (size_t)plan->cols.in * channels,
                        .col_stride = channels, .window_stride = stride * channels};
  for (size_t row = begin; row < end; row++) {
    const span rows = span_of(&plan->rows, row % (size_t)plan->rows.out);
    const size_t top = row / (size_t)plan->rows.out * (size_t)plan->rows.in + rows.first;
    const void *line = rq_value_at(input->dtype, input->data, top * patches.row_stride);
    patches.rows = rows.count;
    if (plan->separable) {
      void *pooled = (char *)rq_scratch(node) + thread * plan->line_bytes;
      const rq_patches columns = {input->dtype,       patches.row_stride, rows.count,
                                  patches.row_stride, .cols = 1,          .count = 1};
      if (node->op->variant == RQ_POOL_AVERAGE) {
        slide_average(plan, &columns, line, rq_place_at(output->dtype, output->data, row * width * channels),
                      pooled);
        continue;
      }
      plan->kernel->max(&columns, line, plan->min, plan->max, pooled);
      line = pooled;
      patches.rows = 1;
    }
    for (size_t col = 0; col < width; col += patches.count) {
      /* Whole windows go together; each that the padding cuts goes alone. */
      const span cols = span_of(&plan->cols, col);
      const size_t room = (size_t)plan->cols.in - cols.first - cols.count;
      patches.cols = cols.count;
      patches.count =
          cols.count == (size_t)plan->cols.kernel ? rq_min_size(room / stride + 1, width - col) : 1;
      pool_patches(node, &patches, rq_value_at(input->dtype, line, cols.first * channels),
                   rq_place_at(output->dtype, output->data, (row * width + col) * channels), thread);
    }
  }
}

rq_status rq_pool_2d_run(const rq_node *node) {
  const pool_plan *plan = node->plan;
  const size_t row_values = (size_t)plan->cols.out * plan->channels;
  const size_t cells = rq_size_product(row_values, (size_t)plan->rows.kernel * (size_t)plan->cols.kernel);
  rq_parallel_for(node->host->pool, rq_output(node, 0)->count / row_values,
                  rq_divide_up(CELLS_PER_TASK, cells), pool_rows, node);
  return RQ_OK;
}
