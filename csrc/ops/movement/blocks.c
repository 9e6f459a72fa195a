/* SPACE_TO_DEPTH, DEPTH_TO_SPACE, SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND.
 * Moving blocks of pixels between the spatial axes and the depth or the batch. Each is a transposition of the
 * image seen as six axes; an image of rank 3 is one column wide. */
#include "ops/movement/movement.h"
#include "ops/movement/moves.h"
#include "ops/options.h"

enum { INPUT, BLOCK_SHAPE, MARGINS };

static rq_status read_block_size(const rq_node *node, int32_t *block) {
  RQ_TRY(rq_expect_rank(node, rq_input(node, INPUT), 4, 4));
  *block = rq_option_int(node, "block_size", 0);
  if (*block >= 1 && *block <= INT16_MAX) return RQ_OK;
  return rq_invalid(node, NULL, "block_size is %d; it must be from 1 to %d", *block, INT16_MAX);
}

static rq_status plan_depth_move(rq_node *node, const int64_t extents[4], rq_shape split) {
  rq_shape shape = {0};
  for (int axis = 0; axis < 4; axis++) RQ_TRY(rq_append_axis(node, &shape, extents[axis]));
  rq_layout from = rq_dense_layout(rq_input(node, INPUT), &split);
  rq_reorder_axes((const int[]){0, 1, 3, 2, 4, 5}, &split, &from);
  return rq_plan_extraction(node, &shape, &split, &from);
}

rq_status rq_space_to_depth_prepare(rq_node *node) {
  const int32_t *in = node->inputs[INPUT]->shape.dims;
  int32_t block;
  RQ_TRY(read_block_size(node, &block));
  if (in[1] % block || in[2] % block)
    return rq_invalid(node, rq_input(node, INPUT), "its height and width must be multiples of %d", block);
  return plan_depth_move(
      node, (const int64_t[]){in[0], in[1] / block, in[2] / block, (int64_t)in[3] * block * block},
      (rq_shape){6, {in[0], in[1] / block, block, in[2] / block, block, in[3]}});
}

rq_status rq_depth_to_space_prepare(rq_node *node) {
  const int32_t *in = node->inputs[INPUT]->shape.dims;
  int32_t block;
  RQ_TRY(read_block_size(node, &block));
  if (in[3] % (block * block))
    return rq_invalid(node, rq_input(node, INPUT), "its depth must be a multiple of %d", block * block);
  const int32_t depth = in[3] / (block * block);
  return plan_depth_move(node,
                         (const int64_t[]){in[0], (int64_t)in[1] * block, (int64_t)in[2] * block, depth},
                         (rq_shape){6, {in[0], in[1], in[2], block, block, depth}});
}

/* The parameters of a batch move, and its input as an image of rank 4. */
typedef struct {
  rq_shape image;
  int64_t block[2], margins[2][2];
} batch_move;

static rq_status read_batch_move(rq_node *node, batch_move *move) {
  const rq_tensor *input = rq_input(node, INPUT);
  const int32_t *in = input->shape.dims;
  RQ_TRY(rq_expect_rank(node, input, 3, 4));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  const size_t spatial = (size_t)input->shape.rank - 2;
  int64_t margins[4] = {0};
  *move = (batch_move){.image = spatial == 2 ? input->shape : (rq_shape){4, {in[0], in[1], 1, in[2]}},
                       .block = {1, 1}};
  RQ_TRY(rq_expect_count(node, rq_input(node, BLOCK_SHAPE), spatial));
  RQ_TRY(rq_expect_count(node, rq_input(node, MARGINS), 2 * spatial));
  RQ_TRY(rq_read_ints(node, rq_input(node, BLOCK_SHAPE), 2, move->block));
  RQ_TRY(rq_read_ints(node, rq_input(node, MARGINS), 4, margins));
  for (size_t i = 0; i < 4; i++) {
    if (move->block[i / 2] < 1 || move->block[i / 2] > INT16_MAX)
      return rq_invalid(node, rq_input(node, BLOCK_SHAPE), "each size must be from 1 to %d", INT16_MAX);
    if (margins[i] < 0 || margins[i] > INT32_MAX)
      return rq_invalid(node, rq_input(node, MARGINS), "a value is negative or too large");
    move->margins[i / 2][i % 2] = margins[i];
  }
  return RQ_OK;
}

/* The image with its margins passes through scratch. Returns where the image without them lies there. */
static rq_status plan_padded_image(rq_node *node, const batch_move *move, const int64_t extents[4],
                                   rq_layout *inner) {
  rq_shape padded = {0};
  for (int axis = 0; axis < 4; axis++) RQ_TRY(rq_append_axis(node, &padded, extents[axis]));
  if (!rq_shape_is_valid(&padded))
    return rq_invalid(node, NULL, "an image of shape %s is too large", rq_shape_text(&padded).text);
  rq_need_scratch(node, rq_shape_count(&padded) * rq_dtype_size(rq_output(node, 0)->dtype));
  *inner = rq_dense_layout(NULL, &padded);
  inner->offset = move->margins[0][0] * inner->strides[1] + move->margins[1][0] * inner->strides[2];
  return rq_plan_moves(node, 2);
}

static rq_status define_image(const rq_node *node, const int64_t extents[4], rq_shape *image) {
  *image = (rq_shape){0};
  for (int axis = 0; axis < 4; axis++) RQ_TRY(rq_append_axis(node, image, extents[axis]));
  const rq_shape narrow = {3, {image->dims[0], image->dims[1], image->dims[3]}};
  return rq_define_output(node, 0, rq_input(node, INPUT)->shape.rank == 3 ? &narrow : image);
}

rq_status rq_space_to_batch_prepare(rq_node *node) {
  batch_move move;
  RQ_TRY(read_batch_move(node, &move));
  const int32_t *in = move.image.dims, block_rows = (int32_t)move.block[0],
                block_cols = (int32_t)move.block[1];
  const int64_t rows = in[1] + move.margins[0][0] + move.margins[0][1],
                cols = in[2] + move.margins[1][0] + move.margins[1][1];
  if (rows % block_rows || cols % block_cols)
    return rq_invalid(node, rq_input(node, INPUT), "its padded size is not a multiple of the block shape");
  rq_shape out;
  rq_layout inner;
  RQ_TRY(define_image(node,
                      (const int64_t[]){(int64_t)in[0] * block_rows * block_cols, rows / block_rows,
                                        cols / block_cols, in[3]},
                      &out));
  if (!rq_output(node, 0)->count) return RQ_OK;
  RQ_TRY(plan_padded_image(node, &move, (const int64_t[]){in[0], rows, cols, in[3]}, &inner));
  const rq_layout input = rq_dense_layout(rq_input(node, INPUT), &move.image);
  rq_add_move(node, &move.image, &input, &inner);

  rq_shape split = {6, {in[0], out.dims[1], block_rows, out.dims[2], block_cols, in[3]}};
  rq_layout from = rq_dense_layout(NULL, &split);
  rq_reorder_axes((const int[]){2, 4, 0, 1, 3, 5}, &split, &from);
  const rq_layout to = rq_dense_layout(rq_output(node, 0), &split);
  rq_add_move(node, &split, &from, &to);
  return RQ_OK;
}

rq_status rq_space_to_batch_run(const rq_node *node) {
  const rq_tensor *output = rq_output(node, 0);
  int64_t zero;
  rq_zero_of(output, &zero);
  rq_fill(rq_scratch(node), rq_bytes(output), &zero, rq_dtype_size(output->dtype));
  return rq_moves_run(node);
}

rq_status rq_batch_to_space_prepare(rq_node *node) {
  batch_move move;
  RQ_TRY(read_batch_move(node, &move));
  const int32_t *in = move.image.dims, block_rows = (int32_t)move.block[0],
                block_cols = (int32_t)move.block[1];
  if (in[0] % (block_rows * block_cols))
    return rq_invalid(node, rq_input(node, INPUT), "its batch must be a multiple of %d",
                      block_rows * block_cols);
  const int32_t batch = in[0] / (block_rows * block_cols);
  const int64_t rows = (int64_t)in[1] * block_rows, cols = (int64_t)in[2] * block_cols;
  rq_shape out;
  rq_layout inner;
  RQ_TRY(define_image(node,
                      (const int64_t[]){batch, rows - move.margins[0][0] - move.margins[0][1],
                                        cols - move.margins[1][0] - move.margins[1][1], in[3]},
                      &out));
  if (!rq_output(node, 0)->count) return RQ_OK;
  RQ_TRY(plan_padded_image(node, &move, (const int64_t[]){batch, rows, cols, in[3]}, &inner));

  rq_shape split = {6, {block_rows, block_cols, batch, in[1], in[2], in[3]}};
  rq_layout from = rq_dense_layout(rq_input(node, INPUT), &split);
  rq_reorder_axes((const int[]){2, 3, 0, 4, 1, 5}, &split, &from);
  const rq_layout padded = rq_dense_layout(NULL, &split), output = rq_dense_layout(rq_output(node, 0), &out);
  rq_add_move(node, &split, &from, &padded);
  rq_add_move(node, &out, &inner, &output);
  return RQ_OK;
}
