/* Data movement: reshape, transpose, slices, pads, and moves between space and the batch or the depth.
 * Lists with fewer than four entries are for the last axes. */
#include "hexagon/executor/operators.h"
#include "hexagon/executor/remap.h"

/* The inputs of most of these operators: a shape, a permutation, pads or a block size follows the tensor. */
enum { X, PARAMETER, X_RANGE };

/* Those of the others. */
enum { SLICE_BEGIN = X + 1, SLICE_SIZE, SLICE_RANGE };
enum { BEGIN = X + 1, END, STRIDES, BEGIN_MASK, END_MASK, SHRINK_MASK, STRIDED_RANGE };
enum { PAD_RANGE = X + 1, PADS = PAD_RANGE + 2 };
enum { BATCH_MARGINS = PARAMETER + 1, BATCH_RANGE };

/* One extent may be -1, for whatever is left. */
static rq_status prepare_reshape(rq_nn_node *node) {
  const rq_nn_tensor *x = node->inputs[X];
  const size_t count = rq_nn_count(x->shape);
  if (!x->bytes || x->bytes % count) return rq_nn_fail(node, "the input has no data for its shape");
  rq_nn_shape shape = {{1, 1, 1, 1}};
  RQ_TRY(rq_nn_read_per_axis(node, PARAMETER, shape.dims));
  for (int axis = 0; axis < RQ_NN_RANK; axis++) {
    if (shape.dims[axis] != -1) continue;
    shape.dims[axis] = 1;
    shape.dims[axis] = (int32_t)(count / rq_max_size(rq_nn_count(shape), 1));
    break;
  }
  RQ_TRY(rq_nn_define(node, 0, shape, x->bytes / count));
  if (rq_nn_count(shape) != count) return rq_nn_fail(node, "the new shape does not hold %zu values", count);
  rq_nn_pass_through(node);
  return RQ_OK;
}

static rq_status prepare_transpose(rq_nn_node *node) {
  int32_t order[RQ_NN_RANK] = {0, 1, 2, 3};
  RQ_TRY(rq_nn_read_per_axis(node, PARAMETER, order));
  const int32_t rank = (int32_t)rq_nn_count(node->inputs[PARAMETER]->shape), unlisted = RQ_NN_RANK - rank;
  rq_nn_shape shape = node->inputs[X]->shape;
  unsigned seen = 0;
  for (int axis = unlisted; axis < RQ_NN_RANK; axis++) {
    if (order[axis] < 0 || order[axis] >= rank || seen & 1u << order[axis])
      return rq_nn_fail(node, "the axes are not a permutation");
    seen |= 1u << order[axis];
    order[axis] += unlisted;
    shape.dims[axis] = node->inputs[X]->shape.dims[order[axis]];
  }
  rq_nn_remap *remap;
  RQ_TRY(rq_nn_start_remap(node, shape, X_RANGE, false, &remap));
  for (int axis = 0; axis < RQ_NN_RANK; axis++)
    for (int32_t i = 0; i < shape.dims[axis]; i++) remap->offsets[axis][i] = i * remap->strides[order[axis]];
  rq_nn_finish_remap(remap);
  return RQ_OK;
}

static rq_status plan_slice(rq_nn_node *node, const int32_t *first, const int32_t *stride, rq_nn_shape shape,
                            size_t range) {
  for (int axis = 0; axis < RQ_NN_RANK; axis++) {
    const int32_t extent = node->inputs[X]->shape.dims[axis];
    const int64_t last = first[axis] + ((int64_t)shape.dims[axis] - 1) * stride[axis];
    if (shape.dims[axis] < 1 || rq_min(first[axis], last) < 0 || rq_max(first[axis], last) >= extent)
      return rq_nn_fail(node, "the slice is empty or leaves the input on axis %d", axis);
  }
  rq_nn_remap *remap;
  RQ_TRY(rq_nn_start_remap(node, shape, range, false, &remap));
  for (int axis = 0; axis < RQ_NN_RANK; axis++) rq_nn_remap_linearly(remap, axis, first[axis], stride[axis]);
  rq_nn_finish_remap(remap);
  return RQ_OK;
}

/* A size of -1 reaches the end. */
static rq_status prepare_slice(rq_nn_node *node) {
  int32_t first[RQ_NN_RANK] = {0};
  rq_nn_shape shape = node->inputs[X]->shape;
  RQ_TRY(rq_nn_read_per_axis(node, SLICE_BEGIN, first));
  RQ_TRY(rq_nn_read_per_axis(node, SLICE_SIZE, shape.dims));
  for (int axis = 0; axis < RQ_NN_RANK; axis++)
    if (shape.dims[axis] == -1)
      shape.dims[axis] = rq_nn_extent((int64_t)node->inputs[X]->shape.dims[axis] - first[axis]);
  return plan_slice(node, first, (const int32_t[]){1, 1, 1, 1}, shape, SLICE_RANGE);
}

/* Unlike TensorFlow's, that of nnlib's ops/src/op_stridedslice.c does not clip an index past the end. */
static rq_status prepare_strided_slice(rq_nn_node *node) {
  const int32_t *x = node->inputs[X]->shape.dims;
  int32_t first[RQ_NN_RANK] = {0}, stride[RQ_NN_RANK] = {1, 1, 1, 1}, begin_mask, end_mask, shrink_mask;
  rq_nn_shape end = node->inputs[X]->shape, shape;
  RQ_TRY(rq_nn_read_per_axis(node, BEGIN, first));
  RQ_TRY(rq_nn_read_per_axis(node, END, end.dims));
  RQ_TRY(rq_nn_read_per_axis(node, STRIDES, stride));
  RQ_TRY(rq_nn_read_ints(node, BEGIN_MASK, 1, &begin_mask));
  RQ_TRY(rq_nn_read_ints(node, END_MASK, 1, &end_mask));
  RQ_TRY(rq_nn_read_ints(node, SHRINK_MASK, 1, &shrink_mask));
  for (int axis = 0; axis < RQ_NN_RANK; axis++) {
    shape.dims[axis] = 1;
    if (first[axis] < 0) first[axis] = rq_clamp(first[axis] + x[axis], 0, INT32_MAX);
    if (shrink_mask >> axis & 1) continue;
    if (!stride[axis]) return rq_nn_fail(node, "the stride on axis %d is 0", axis);
    const bool backwards = stride[axis] < 0;
    int64_t stop = end.dims[axis] < 0 ? rq_max(end.dims[axis] + x[axis], -1) : end.dims[axis];
    if (begin_mask >> axis & 1) first[axis] = backwards ? x[axis] - 1 : 0;
    if (end_mask >> axis & 1) stop = backwards ? -1 : x[axis];
    const size_t distance = (size_t)rq_max(backwards ? first[axis] - stop : stop - first[axis], 0);
    const size_t magnitude = (size_t)(backwards ? -(int64_t)stride[axis] : stride[axis]);
    shape.dims[axis] = rq_nn_extent((int64_t)rq_divide_up(distance, magnitude));
  }
  RQ_TRY(plan_slice(node, first, stride, shape, STRIDED_RANGE));

  rq_nn_shape shrunk = {{1, 1, 1, 1}};
  for (int axis = DEPTH, kept = DEPTH; axis >= BATCH; axis--)
    if (!(shrink_mask >> axis & 1)) shrunk.dims[kept--] = shape.dims[axis];
  return rq_nn_define(node, 0, shrunk, 1);
}

/* Reads [before, after] for each of the last axes, and gives the padded shape. */
static rq_status read_pads(const rq_nn_node *node, size_t input, int32_t pads[RQ_NN_RANK][2],
                           rq_nn_shape *shape) {
  const size_t rank = rq_clamp((int64_t)rq_nn_count(node->inputs[input]->shape) / 2, 1, RQ_NN_RANK);
  RQ_TRY(rq_nn_read_ints(node, input, 2 * rank, pads[RQ_NN_RANK - rank]));
  for (int axis = 0; axis < RQ_NN_RANK; axis++) {
    if (pads[axis][0] < 0 || pads[axis][1] < 0) return rq_nn_fail(node, "a pad on axis %d is negative", axis);
    shape->dims[axis] =
        rq_nn_extent((int64_t)node->inputs[X]->shape.dims[axis] + pads[axis][0] + pads[axis][1]);
  }
  return RQ_OK;
}

static rq_status prepare_pad(rq_nn_node *node) {
  int32_t pads[RQ_NN_RANK][2] = {{0}};
  rq_nn_shape shape;
  rq_nn_remap *remap;
  RQ_TRY(read_pads(node, PADS, pads, &shape));
  RQ_TRY(rq_nn_start_remap(node, shape, PAD_RANGE, true, &remap));
  for (int axis = 0; axis < RQ_NN_RANK; axis++) rq_nn_remap_linearly(remap, axis, pads[axis][0], 1);
  rq_nn_finish_remap(remap);
  return RQ_OK;
}

static rq_status prepare_mirror_pad(rq_nn_node *node) {
  if (node->padding != RQ_NN_PADDING_REFLECT && node->padding != RQ_NN_PADDING_SYMMETRIC)
    return rq_nn_fail(node, "padding %u is not a mirror", node->padding);
  const int32_t skip = node->padding == RQ_NN_PADDING_REFLECT ? 1 : 0; /* the edge itself */
  int32_t pads[RQ_NN_RANK][2] = {{0}};
  rq_nn_shape shape;
  rq_nn_remap *remap;
  RQ_TRY(read_pads(node, PARAMETER, pads, &shape));
  RQ_TRY(rq_nn_start_remap(node, shape, X_RANGE, false, &remap));
  for (int axis = 0; axis < RQ_NN_RANK; axis++) {
    const int32_t extent = node->inputs[X]->shape.dims[axis];
    if (rq_max(pads[axis][0], pads[axis][1]) > extent - skip)
      return rq_nn_fail(node, "a pad on axis %d is longer than what it mirrors", axis);
    for (int32_t i = 0; i < shape.dims[axis]; i++) {
      const int32_t at = i - pads[axis][0];
      const int32_t source = at < 0 ? skip - 1 - at : at < extent ? at : extent - 1 - skip - (at - extent);
      remap->offsets[axis][i] = source * remap->strides[axis];
    }
  }
  rq_nn_finish_remap(remap);
  return RQ_OK;
}

static rq_status read_block(const rq_nn_node *node, int32_t block[RQ_NN_RANK]) {
  const bool square = rq_nn_count(node->inputs[PARAMETER]->shape) == 1;
  RQ_TRY(rq_nn_read_ints(node, PARAMETER, square ? 1 : 2, &block[HEIGHT]));
  if (square) block[WIDTH] = block[HEIGHT];
  if (block[HEIGHT] < 1 || block[WIDTH] < 1 || (int64_t)block[HEIGHT] * block[WIDTH] > RQ_NN_MAX_BYTES)
    return rq_nn_fail(node, "a block of %d by %d is out of range", block[HEIGHT], block[WIDTH]);
  return RQ_OK;
}

/* Moves blocks of pixels between the spatial axes and `axis`, the batch or the depth, in which the position
 * within the block counts for most. The spatial side is walked. `margins` are its [before, after] per axis.
 */
static rq_status plan_blocks(rq_nn_node *node, int axis, bool from_space, const int32_t *margins,
                             size_t range) {
  int32_t block[RQ_NN_RANK];
  RQ_TRY(read_block(node, block));
  const int32_t area = block[HEIGHT] * block[WIDTH];
  rq_nn_shape shape = node->inputs[X]->shape;
  for (int at = HEIGHT; at <= WIDTH; at++) {
    const int64_t before = margins[2 * (at - HEIGHT)], after = margins[2 * (at - HEIGHT) + 1];
    const int64_t whole = from_space ? shape.dims[at] + before + after : (int64_t)shape.dims[at] * block[at];
    if (before < 0 || after < 0 || whole > INT32_MAX || (int32_t)whole % block[at])
      return rq_nn_fail(node, "axis %d with its margins is not a whole number of blocks", at);
    shape.dims[at] = from_space ? (int32_t)whole / block[at] : rq_nn_extent(whole - before - after);
  }
  if (!from_space && shape.dims[axis] % area)
    return rq_nn_fail(node, "an extent of %d is not a whole number of blocks", shape.dims[axis]);
  shape.dims[axis] = from_space ? rq_nn_extent((int64_t)shape.dims[axis] * area) : shape.dims[axis] / area;

  rq_nn_remap *remap;
  RQ_TRY(rq_nn_start_remap(node, shape, range, from_space, &remap));
  const int32_t col_stride = remap->walked.dims[axis] * remap->strides[axis];
  for (int at = HEIGHT; at <= WIDTH; at++)
    for (int32_t i = 0; i < remap->walked.dims[at]; i++) {
      const int32_t position = i + margins[2 * (at - HEIGHT)];
      remap->offsets[at][i] = position / block[at] * remap->strides[at] +
                              position % block[at] * (at == HEIGHT ? block[WIDTH] : 1) * col_stride;
    }
  rq_nn_finish_remap(remap);
  return RQ_OK;
}

static rq_status prepare_space_and_batch(rq_nn_node *node) {
  int32_t margins[4];
  RQ_TRY(rq_nn_read_ints(node, BATCH_MARGINS, 4, margins));
  return plan_blocks(node, BATCH, node->op == RQ_NN_SPACE_TO_BATCH, margins, BATCH_RANGE);
}

static rq_status prepare_space_and_depth(rq_nn_node *node) {
  return plan_blocks(node, DEPTH, node->op == RQ_NN_SPACE_TO_DEPTH, (const int32_t[4]){0}, X_RANGE);
}

const rq_nn_operator rq_nn_reshape = {
    prepare_reshape, NULL, .inputs = {[X] = ANY_DATA, [PARAMETER] = CONST_VALUES}, .outputs = DATA_ONLY};
const rq_nn_operator rq_nn_transpose = {
    prepare_transpose, rq_nn_run_remap,
    .inputs = {[X] = CODES, [PARAMETER] = CONST_VALUES, [X_RANGE] = RANGE}};
const rq_nn_operator rq_nn_slice = {
    prepare_slice, rq_nn_run_remap,
    .inputs = {
        [X] = CODES, [SLICE_BEGIN] = CONST_VALUES, [SLICE_SIZE] = CONST_VALUES, [SLICE_RANGE] = RANGE}};
const rq_nn_operator rq_nn_strided_slice = {prepare_strided_slice, rq_nn_run_remap,
                                            .inputs = {[X] = CODES,
                                                       [BEGIN] = CONST_VALUES,
                                                       [END] = CONST_VALUES,
                                                       [STRIDES] = CONST_VALUES,
                                                       [BEGIN_MASK] = CONST_VALUES,
                                                       [END_MASK] = CONST_VALUES,
                                                       [SHRINK_MASK] = CONST_VALUES,
                                                       [STRIDED_RANGE] = RANGE}};
const rq_nn_operator rq_nn_pad = {prepare_pad, rq_nn_run_remap,
                                  .inputs = {[X] = CODES, [PAD_RANGE] = RANGE, [PADS] = CONST_VALUES}};
const rq_nn_operator rq_nn_mirror_pad = {
    prepare_mirror_pad, rq_nn_run_remap,
    .inputs = {[X] = CODES, [PARAMETER] = CONST_VALUES, [X_RANGE] = RANGE}};
const rq_nn_operator rq_nn_space_and_batch = {
    prepare_space_and_batch, rq_nn_run_remap,
    .inputs = {
        [X] = CODES, [PARAMETER] = CONST_VALUES, [BATCH_MARGINS] = CONST_VALUES, [BATCH_RANGE] = RANGE}};
const rq_nn_operator rq_nn_space_and_depth = {
    prepare_space_and_depth, rq_nn_run_remap,
    .inputs = {[X] = CODES, [PARAMETER] = CONST_VALUES, [X_RANGE] = RANGE}};
