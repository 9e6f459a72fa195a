#include "hexagon/executor/remap.h"

#include <string.h>

rq_status rq_nn_start_remap(rq_nn_node *node, rq_nn_shape shape, size_t range, bool scatter,
                            rq_nn_remap **remap) {
  RQ_TRY(rq_nn_define_codes(node, shape, rq_nn_range_at(node, range)));
  rq_nn_remap *plan = *remap = rq_nn_new_plan(node, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  const rq_nn_shape other = scatter ? shape : node->inputs[0]->shape;
  plan->walked = scatter ? node->inputs[0]->shape : shape;
  plan->scatter = scatter;
  plan->fill = rq_nn_quantize(0, rq_nn_range_at(node, range));
  for (int axis = 0; axis < RQ_NN_RANK; axis++) {
    plan->strides[axis] = (int32_t)rq_nn_span(other, axis + 1, RQ_NN_RANK);
    plan->offsets[axis] = rq_region_alloc(&node->memory, plan->walked.dims[axis], sizeof(int32_t));
    if (!plan->offsets[axis]) return RQ_NO_MEMORY;
    if (plan->walked.dims[axis] <= other.dims[axis]) rq_nn_remap_linearly(plan, axis, 0, 1);
  }
  return RQ_OK;
}

void rq_nn_remap_linearly(rq_nn_remap *remap, int axis, int32_t first, int32_t stride) {
  for (int32_t i = 0; i < remap->walked.dims[axis]; i++)
    remap->offsets[axis][i] = (first + i * stride) * remap->strides[axis];
}

static size_t common_divisor(size_t a, size_t b) {
  while (b) {
    const size_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

/* A run divides the depth, and every index at which the offsets jump. */
void rq_nn_finish_remap(rq_nn_remap *remap) {
  const int32_t *offsets = remap->offsets[DEPTH];
  remap->run = remap->walked.dims[DEPTH];
  for (int32_t i = 1; i < remap->walked.dims[DEPTH]; i++)
    if (offsets[i] != offsets[i - 1] + 1) remap->run = common_divisor(i, remap->run);
}

static void move_pixel(const rq_nn_remap *remap, uint8_t *walked, uint8_t *other) {
  const int32_t *offsets = remap->offsets[DEPTH];
  const size_t depth = remap->walked.dims[DEPTH], run = remap->run;
  if (remap->scatter)
    for (size_t c = 0; c < depth; c += run) memcpy(other + offsets[c], walked + c, run);
  else if (run == 1)
    for (size_t c = 0; c < depth; c++) walked[c] = other[offsets[c]];
  else
    for (size_t c = 0; c < depth; c += run) memcpy(walked + c, other + offsets[c], run);
}

rq_status rq_nn_run_remap(const rq_nn_node *node) {
  const rq_nn_remap *remap = node->plan;
  const int32_t *dims = remap->walked.dims;
  uint8_t *in = node->inputs[0]->data, *out = node->outputs[0].data;
  uint8_t *walked = remap->scatter ? in : out, *other = remap->scatter ? out : in;
  if (remap->scatter) memset(out, remap->fill, node->outputs[0].bytes);
  for (int32_t b = 0; b < dims[BATCH]; b++)
    for (int32_t y = 0; y < dims[HEIGHT]; y++) {
      uint8_t *line = other + remap->offsets[BATCH][b] + remap->offsets[HEIGHT][y];
      for (int32_t x = 0; x < dims[WIDTH]; x++, walked += dims[DEPTH])
        move_pixel(remap, walked, line + remap->offsets[WIDTH][x]);
    }
  return RQ_OK;
}
