/* Resizing images, by the nearest neighbour or bilinearly. They follow resizenear_8_execute in nnlib's
 * ops/src/op_resizenear.c and obtain_scaling_plan in op_resizebilinear_d32.c. */
#include "hexagon/executor/operators.h"
#include "hexagon/executor/remap.h"

enum { X, SIZE, X_RANGE, ALIGN_CORNERS = X_RANGE + 2, HALF_PIXEL_CENTERS };

typedef struct {
  rq_nn_shape shape;
  int32_t align_corners, half_pixel_centers;
} resizing;

static rq_status read_resizing(const rq_nn_node *node, resizing *how) {
  *how = (resizing){.shape = node->inputs[X]->shape};
  RQ_TRY(rq_nn_read_ints(node, SIZE, 2, &how->shape.dims[HEIGHT]));
  if (node->input_count > ALIGN_CORNERS) RQ_TRY(rq_nn_read_ints(node, ALIGN_CORNERS, 1, &how->align_corners));
  if (node->input_count > HALF_PIXEL_CENTERS)
    RQ_TRY(rq_nn_read_ints(node, HALF_PIXEL_CENTERS, 1, &how->half_pixel_centers));
  return RQ_OK;
}

static rq_status prepare_nearest(rq_nn_node *node) {
  resizing how;
  rq_nn_remap *remap;
  RQ_TRY(read_resizing(node, &how));
  RQ_TRY(rq_nn_start_remap(node, how.shape, X_RANGE, false, &remap));
  for (int axis = HEIGHT; axis <= WIDTH; axis++) {
    const int32_t in = node->inputs[X]->shape.dims[axis], out = how.shape.dims[axis];
    const int32_t corner = how.align_corners && out > 1 ? 1 : 0;
    const float scale = (float)(in - corner) / (float)(out - corner);
    for (int32_t i = 0; i < out; i++) {
      const int32_t source = how.align_corners
                                 ? rq_nn_round((float)i * scale)
                                 : rq_nn_truncate(((float)i + (how.half_pixel_centers ? 0.5f : 0)) * scale);
      remap->offsets[axis][i] = rq_clamp(source, 0, in - 1) * remap->strides[axis];
    }
  }
  rq_nn_finish_remap(remap);
  return RQ_OK;
}

/* Rows are blended with a 7-bit fraction and columns with a 15-bit one. */
enum { ROW_BITS = 7, COLUMN_BITS = 15 };

/* The two input positions on either side of an output position, as offsets. */
typedef struct {
  int32_t near, far, fraction;
} blend;

/* Positions advance with 32 fraction bits. */
static void plan_blends(const rq_nn_node *node, const resizing *how, int axis, int bits, blend *blends) {
  const int32_t in = node->inputs[X]->shape.dims[axis], out = how->shape.dims[axis];
  const int32_t stride = (int32_t)rq_nn_span(node->inputs[X]->shape, axis + 1, RQ_NN_RANK);
  const uint32_t corner = how->align_corners && out > 1 ? 1 : 0, intervals = out - corner;
  const uint64_t length = (uint64_t)(in - corner) << 32;
  const int64_t increment = (int64_t)((length + intervals / 2) / intervals);
  int64_t position = (int64_t)1 << (31 - bits);
  if (how->half_pixel_centers) position += ((int64_t)(length / intervals) - ((int64_t)1 << 32)) / 2;
  for (int32_t i = 0; i < out; i++, position += increment) {
    const int32_t whole = rq_clamp(position >> 32, 0, in - 1);
    const bool between = position >= 0 && whole < in - 1;
    blends[i] = (blend){whole * stride, (between ? whole + 1 : whole) * stride,
                        between ? (int32_t)((uint32_t)position >> (32 - bits)) : 0};
  }
}

/* The plan is a blend for each row, then one for each column. */
static rq_status prepare_bilinear(rq_nn_node *node) {
  resizing how;
  RQ_TRY(read_resizing(node, &how));
  if (how.align_corners && how.half_pixel_centers)
    return rq_nn_fail(node, "align_corners and half_pixel_centers exclude each other");
  RQ_TRY(rq_nn_define_codes(node, how.shape, rq_nn_range_at(node, X_RANGE)));
  const size_t rows = how.shape.dims[HEIGHT], cols = how.shape.dims[WIDTH];
  blend *blends = rq_nn_new_plan(node, rq_size_product(rows + cols, sizeof *blends));
  if (!blends) return RQ_NO_MEMORY;
  plan_blends(node, &how, HEIGHT, ROW_BITS, blends);
  plan_blends(node, &how, WIDTH, COLUMN_BITS, blends + rows);
  return rq_nn_reserve_scratch(node, rq_nn_span(node->inputs[X]->shape, WIDTH, RQ_NN_RANK) * sizeof(int16_t));
}

static void blend_rows(const uint8_t *image, blend row, size_t count, int16_t *restrict line) {
  const uint8_t *near = image + row.near, *far = image + row.far;
  for (size_t i = 0; i < count; i++) line[i] = near[i] * (1 << ROW_BITS) + (far[i] - near[i]) * row.fraction;
}

static void blend_columns(const int16_t *line, blend col, size_t depth, uint8_t *restrict out) {
  const int16_t *near = line + col.near, *far = line + col.far, fraction = (int16_t)col.fraction;
  for (size_t c = 0; c < depth; c++)
    out[c] =
        rq_nn_shift(near[c] + rq_nn_shift((int16_t)(far[c] - near[c]) * fraction, COLUMN_BITS), ROW_BITS);
}

static rq_status run_bilinear(const rq_nn_node *node) {
  const rq_nn_shape in = node->inputs[X]->shape;
  const int32_t *dims = node->outputs[0].shape.dims;
  const blend *rows = node->plan, *cols = rows + dims[HEIGHT];
  int16_t *line = node->context->scratch.data;
  uint8_t *out = node->outputs[0].data;
  for (int32_t b = 0; b < dims[BATCH]; b++) {
    const uint8_t *image = (const uint8_t *)node->inputs[X]->data + b * rq_nn_span(in, HEIGHT, RQ_NN_RANK);
    for (int32_t y = 0; y < dims[HEIGHT]; y++) {
      blend_rows(image, rows[y], rq_nn_span(in, WIDTH, RQ_NN_RANK), line);
      for (int32_t x = 0; x < dims[WIDTH]; x++, out += dims[DEPTH])
        blend_columns(line, cols[x], dims[DEPTH], out);
    }
  }
  return RQ_OK;
}

const rq_nn_operator rq_nn_resize_nearest = {prepare_nearest, rq_nn_run_remap,
                                             .inputs = {[X] = CODES,
                                                        [SIZE] = CONST_VALUES,
                                                        [X_RANGE] = RANGE,
                                                        [ALIGN_CORNERS] = CONST_VALUES,
                                                        [HALF_PIXEL_CENTERS] = CONST_VALUES},
                                             .first_optional = ALIGN_CORNERS};
const rq_nn_operator rq_nn_resize_bilinear = {prepare_bilinear, run_bilinear,
                                              .inputs = {[X] = CODES,
                                                         [SIZE] = CONST_VALUES,
                                                         [X_RANGE] = RANGE,
                                                         [ALIGN_CORNERS] = CONST_VALUES,
                                                         [HALF_PIXEL_CENTERS] = CONST_VALUES},
                                              .first_optional = ALIGN_CORNERS};
