/* RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR. Codes are resized as they are, whatever the output's
 * quantization. Where each output lies in the input is worked out once, in the target's own precision.
 *
 * [LiteRT internal/reference/resize_bilinear.h ComputeInterpolationValues]
 * [LiteRT internal/reference/resize_bilinear.h ComputeInterpolationValuesInteger]
 * [LiteRT internal/reference/resize_nearest_neighbor.h GetNearestNeighbor] */
#include <math.h>
#include <string.h>

#include "kernels/bilinear.h"
#include "kernels/copy.h"
#include "kernels/values.h"
#include "ops/expect.h"
#include "ops/image/image.h"
#include "ops/options.h"
#include "quant/rescale.h"

enum { IMAGE, SIZE };
enum { VALUES_PER_TASK = 1 << 15 };

typedef struct {
  int32_t in, out;
  bool align_corners, half_pixel_centers;
} axis;

typedef struct {
  const rq_bilinear_kernel *kernel;
  rq_bilinear bilinear;
  const rq_tap *rows, *cols;
  int32_t *nearest_cols;
} resize_plan;

typedef rq_tap tap_fn(const axis *along, int32_t output);

/* Aligned corners map the gaps between cells onto each other, rather than the cells. */
static int32_t cells_left_out(const axis *along) { return along->align_corners && along->out > 1; }

static float float_spacing(const axis *along) {
  return (float)(along->in - cells_left_out(along)) / (float)(along->out - cells_left_out(along));
}

/* Rounded spacings can add up to a position past the end, where the targets read outside the row. */
static int32_t cell(const axis *along, double whole) {
  return rq_clamp(rq_saturate32(whole), 0, along->in - 1);
}

static rq_tap nearest_tap(const axis *along, int32_t output) {
  const float position = ((float)output + (along->half_pixel_centers ? 0.5F : 0)) * float_spacing(along);
  return (rq_tap){.low = cell(along, along->align_corners ? roundf(position) : floorf(position))};
}

static rq_tap nearest_q16_tap(const axis *along, int32_t output) {
  const int64_t spacing = ((int64_t)along->in << 16) / along->out + 1;
  return (rq_tap){.low = cell(along, (double)(output * spacing >> 16))};
}

static rq_tap tap_at(const axis *along, float position) {
  const int32_t low = cell(along, floorf(position));
  return (rq_tap){low, cell(along, ceilf(position)), .fraction = fminf(position - (float)low, 1)};
}

static rq_tap float_tap(const axis *along, int32_t output) {
  const float half = along->half_pixel_centers ? 0.5F : 0;
  return tap_at(along, ((float)output + half) * float_spacing(along) - half);
}

static rq_tap fused_tap(const axis *along, int32_t output) {
  const float half = along->half_pixel_centers ? 0.5F : 0;
  return tap_at(along, fmaf((float)output + half, float_spacing(along), -half));
}

static rq_tap q10_tap(const axis *along, int32_t output) {
  const int64_t in = along->in - cells_left_out(along), out = along->out - cells_left_out(along);
  const int64_t spacing = (1024 * in + out / 2) / out;
  const int64_t position = rq_max(output * spacing + (along->half_pixel_centers ? spacing / 2 - 512 : 0), 0);
  const int32_t low = cell(along, (double)(position >> 10));
  return (rq_tap){low, cell(along, low + 1.0), .weight = (int32_t)(position & 1023)};
}

static rq_tap q11_tap(const axis *along, int32_t output) {
  const float spacing = float_spacing(along), offset = along->half_pixel_centers ? 0.5F * spacing - 0.5F : 0;
  const float position = fmaxf((float)output * spacing + offset, 0), whole = floorf(position);
  return (rq_tap){cell(along, whole), cell(along, whole + 1.0),
                  .weight = (int32_t)rintf((position - whole) * 2048)};
}

static rq_status place_taps(rq_node *node, int dimension, tap_fn *tap, const rq_tap **placed) {
  const axis along = {rq_input(node, IMAGE)->shape.dims[dimension], rq_output(node, 0)->shape.dims[dimension],
                      rq_option_flag(node, "align_corners"), rq_option_flag(node, "half_pixel_centers")};
  rq_tap *taps = rq_plan_memory(node, (size_t)along.out, sizeof *taps);
  if (!taps) return RQ_NO_MEMORY;
  for (int32_t i = 0; i < along.out; i++) taps[i] = tap(&along, i);
  *placed = taps;
  return RQ_OK;
}

static rq_status prepare_resize(rq_node *node, tap_fn *tap, resize_plan *plan) {
  const rq_tensor *image = rq_input(node, IMAGE), *size = rq_input(node, SIZE);
  int64_t extents[2];
  RQ_TRY(rq_expect_rank(node, image, 4, 4));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), image));
  RQ_TRY(rq_expect_count(node, size, 2));
  RQ_TRY(rq_read_ints(node, size, 2, extents));
  rq_shape shape = {1, {image->shape.dims[0]}};
  for (int i = 0; i < 2; i++) {
    if (extents[i] < 1) return rq_invalid(node, size, "the new height and width must be at least 1");
    RQ_TRY(rq_append_axis(node, &shape, extents[i]));
  }
  RQ_TRY(rq_append_axis(node, &shape, image->shape.dims[3]));
  RQ_TRY(rq_define_output(node, 0, &shape));
  if (!rq_output(node, 0)->count) return RQ_OK;
  if (!image->count) return rq_invalid(node, image, "it has no pixels to resize");
  RQ_TRY(place_taps(node, 1, tap, &plan->rows));
  return place_taps(node, 2, tap, &plan->cols);
}

static tap_fn *choose_nearest(const rq_node *node, bool half_pixel_centers) {
  const bool in_q16 = rq_dtype_in(rq_input(node, IMAGE)->dtype, node->target->image.nearest_in_q16) &&
                      !rq_option_flag(node, "align_corners") && !half_pixel_centers;
  return in_q16 ? nearest_q16_tap : nearest_tap;
}

rq_status rq_resize_nearest_prepare(rq_node *node) {
  resize_plan plan = {0};
  RQ_TRY(prepare_resize(node, choose_nearest(node, rq_option_flag(node, "half_pixel_centers")), &plan));
  const size_t width = plan.cols ? (size_t)rq_output(node, 0)->shape.dims[2] : 0;
  plan.nearest_cols = rq_plan_memory(node, width, sizeof *plan.nearest_cols);
  if (!plan.nearest_cols) return RQ_NO_MEMORY;
  for (size_t x = 0; x < width; x++) plan.nearest_cols[x] = plan.cols[x].low;
  return rq_store_plan(node, &plan, sizeof plan);
}

bool rq_half_pixels_matter(const rq_node *node) {
  const rq_tensor *image = rq_input(node, IMAGE), *output = rq_output(node, 0);
  if (!rq_option_flag(node, "half_pixel_centers") || image->shape.rank != 4 || output->shape.rank != 4 ||
      !image->count || !output->count)
    return false;
  tap_fn *const plain_tap = choose_nearest(node, false);
  for (int dimension = 1; dimension <= 2; dimension++) {
    const axis centred = {image->shape.dims[dimension], output->shape.dims[dimension],
                          rq_option_flag(node, "align_corners"), true};
    const axis plain = {centred.in, centred.out, centred.align_corners, false};
    for (int32_t i = 0; i < centred.out; i++)
      if (nearest_tap(&centred, i).low != plain_tap(&plain, i).low) return true;
  }
  return false;
}

static rq_bilinear_method choose_method(const rq_node *node) {
  const rq_image_rules *rules = &node->target->image;
  const rq_dtype dtype = rq_input(node, IMAGE)->dtype;
  if (rules->bilinear_q11 && rq_dtype_in(dtype, RQ_I8 | RQ_U8) && rq_input(node, SIZE)->origin == RQ_CONSTANT)
    return RQ_BILINEAR_Q11;
  if (rq_dtype_in(dtype, RQ_I8 | RQ_I16)) return RQ_BILINEAR_Q10;
  if (dtype != RQ_UINT8 || !rules->bilinear_by_corner) return RQ_BILINEAR_FLOAT;
  return node->target->fuses_multiply_adds ? RQ_BILINEAR_FUSED : RQ_BILINEAR_BY_CORNER;
}

rq_status rq_resize_bilinear_prepare(rq_node *node) {
  const rq_tensor *image = rq_input(node, IMAGE), *output = rq_output(node, 0);
  if (rq_option_flag(node, "align_corners") && rq_option_flag(node, "half_pixel_centers"))
    return rq_invalid(node, NULL, "align_corners and half_pixel_centers cannot both be set");
  const rq_bilinear_method method = choose_method(node);
  static tap_fn *const taps[] = {[RQ_BILINEAR_FLOAT] = float_tap,
                                 [RQ_BILINEAR_BY_CORNER] = float_tap,
                                 [RQ_BILINEAR_FUSED] = fused_tap,
                                 [RQ_BILINEAR_Q10] = q10_tap,
                                 [RQ_BILINEAR_Q11] = q11_tap};
  resize_plan plan = {.kernel = rq_choose_bilinear(node->host->cpu)};
  RQ_TRY(prepare_resize(node, taps[method], &plan));
  plan.bilinear = (rq_bilinear){.method = method,
                                .dtype = image->dtype,
                                .channels = (size_t)image->shape.dims[3],
                                .in_width = (size_t)image->shape.dims[2],
                                .out_width = (size_t)output->shape.dims[2],
                                .cols = plan.cols};
  if (output->count)
    rq_need_scratch(node, rq_bilinear_scratch(&plan.bilinear) * rq_pool_threads(node->host->pool));
  node->kernel = plan.kernel->name;
  return rq_store_plan(node, &plan, sizeof plan);
}

static void *row_at(const rq_tensor *tensor, size_t image, size_t y) {
  const size_t row = image * (size_t)tensor->shape.dims[1] + y;
  return rq_place_at(tensor->dtype, tensor->data, row * rq_count_between(&tensor->shape, 2, 4));
}

static void interpolate_rows(const void *context, size_t begin, size_t end, size_t thread) {
  const rq_node *node = context;
  const resize_plan *plan = node->plan;
  const rq_tensor *input = rq_input(node, IMAGE), *output = rq_output(node, 0);
  const size_t height = (size_t)output->shape.dims[1];
  void *scratch = (char *)rq_scratch(node) + thread * rq_bilinear_scratch(&plan->bilinear);
  for (size_t row = begin; row < end; row++) {
    const size_t image = row / height, y = row % height;
    const rq_tap tap = plan->rows[y];
    plan->kernel->row(&plan->bilinear, tap, row_at(input, image, (size_t)tap.low),
                      row_at(input, image, (size_t)tap.high), row_at(output, image, y), scratch);
  }
}

static void repeat_rows(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const rq_node *node = context;
  const resize_plan *plan = node->plan;
  const rq_tensor *input = rq_input(node, IMAGE), *output = rq_output(node, 0);
  const size_t height = (size_t)output->shape.dims[1], width = (size_t)output->shape.dims[2];
  const size_t pixel = (size_t)output->shape.dims[3] * rq_dtype_size(output->dtype);
  for (size_t row = begin; row < end; row++) {
    const size_t image = row / height, y = row % height;
    const char *from = row_at(input, image, (size_t)plan->rows[y].low);
    char *to = row_at(output, image, y);
    if (row > begin && y && plan->rows[y].low == plan->rows[y - 1].low)
      memcpy(to, to - width * pixel, width * pixel);
    else
      rq_copy_picks(pixel, width, plan->nearest_cols, from, to);
  }
}

rq_status rq_resize_run(const rq_node *node) {
  const rq_shape *shape = &rq_output(node, 0)->shape;
  const resize_plan *plan = node->plan;
  rq_parallel_for(node->host->pool, rq_count_between(shape, 0, 2),
                  rq_divide_up(VALUES_PER_TASK, rq_count_between(shape, 2, 4)),
                  plan->kernel ? interpolate_rows : repeat_rows, node);
  return RQ_OK;
}
