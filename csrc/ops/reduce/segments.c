/* SEGMENT_SUM and the UNSORTED_SEGMENT family combine the slices that share an id. A negative id drops its
 * slice, and a segment without slices holds the value that the combination starts from. */
#include <float.h>

#include "kernels/copy.h"
#include "ops/expect.h"
#include "ops/reduce/reduce.h"

enum { DATA, IDS, SEGMENTS };

/* The ids are sorted, so the last one tells how many segments there are. */
rq_status rq_segment_sum_prepare(rq_node *node) {
  const rq_tensor *data = rq_input(node, DATA), *ids = rq_input(node, IDS);
  RQ_TRY(rq_expect_rank(node, data, 1, RQ_MAX_RANK));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), data));
  RQ_TRY(rq_expect_dtype(node, ids, RQ_I32));
  RQ_TRY(rq_expect_shape(node, ids, &(rq_shape){1, {data->shape.dims[0]}}));
  RQ_TRY(rq_need_value(node, ids));
  int64_t last = -1;
  for (size_t i = 0; i < ids->count; i++) {
    const int32_t id = ((const int32_t *)ids->data)[i];
    if (id < rq_max(last, 0))
      return rq_invalid(node, ids, "id %zu is %d, but ids must be sorted and not negative", i, id);
    last = id;
  }
  rq_shape shape = {0};
  RQ_TRY(rq_append_axis(node, &shape, last + 1));
  RQ_TRY(rq_append_axes(node, &shape, &data->shape, 1, data->shape.rank));
  return rq_define_output(node, 0, &shape);
}

rq_status rq_unsorted_segment_prepare(rq_node *node) {
  const rq_tensor *data = rq_input(node, DATA), *ids = rq_input(node, IDS);
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), data));
  RQ_TRY(rq_expect_dtype(node, ids, RQ_I32));
  RQ_TRY(rq_expect_rank(node, ids, 0, data->shape.rank));
  rq_shape leading = {0}, shape = {0};
  RQ_TRY(rq_append_axes(node, &leading, &data->shape, 0, ids->shape.rank));
  RQ_TRY(rq_expect_shape(node, ids, &leading));
  int64_t segments;
  RQ_TRY(rq_read_int(node, rq_input(node, SEGMENTS), &segments));
  RQ_TRY(rq_append_axis(node, &shape, segments));
  RQ_TRY(rq_append_axes(node, &shape, &data->shape, ids->shape.rank, data->shape.rank));
  return rq_define_output(node, 0, &shape);
}

static float combine_floats(int kind, float a, float b) {
  switch (kind) {
    case RQ_SEGMENT_SUM: return a + b;
    case RQ_SEGMENT_PROD: return a * b;
    case RQ_SEGMENT_MAX: return a < b ? b : a;
    default: return b < a ? b : a;
  }
}

static int32_t combine_integers(int kind, int64_t a, int64_t b) {
  switch (kind) {
    case RQ_SEGMENT_SUM: return rq_wrap32(a + b);
    case RQ_SEGMENT_PROD: return rq_wrap32(a * b);
    case RQ_SEGMENT_MAX: return (int32_t)rq_max(a, b);
    default: return (int32_t)rq_min(a, b);
  }
}

static void start_segments(int kind, const rq_tensor *output) {
  static const float floats[] = {
      [RQ_SEGMENT_PROD] = 1, [RQ_SEGMENT_MAX] = -FLT_MAX, [RQ_SEGMENT_MIN] = FLT_MAX};
  static const int32_t integers[] = {
      [RQ_SEGMENT_PROD] = 1, [RQ_SEGMENT_MAX] = INT32_MIN, [RQ_SEGMENT_MIN] = INT32_MAX};
  const void *start = output->dtype == RQ_FLOAT32 ? (const void *)&floats[kind] : &integers[kind];
  rq_fill(output->data, rq_bytes(output), start, rq_dtype_size(output->dtype));
}

rq_status rq_segments_run(const rq_node *node) {
  const rq_tensor *data = rq_input(node, DATA), *ids = rq_input(node, IDS), *output = rq_output(node, 0);
  const int kind = node->op->variant;
  const int32_t segments = output->shape.dims[0];
  const size_t width = output->count / (size_t)segments;
  float *floats = output->data;
  int32_t *integers = output->data;
  start_segments(kind, output);
  for (size_t slice = 0; slice < ids->count; slice++) {
    const int32_t id = ((const int32_t *)ids->data)[slice];
    if (id >= segments) return rq_bad_data(node, ids, "id %d is not below the %d segments", id, segments);
    if (id < 0) continue;
    for (size_t from = slice * width, to = (size_t)id * width; from < (slice + 1) * width; from++, to++) {
      if (data->dtype == RQ_FLOAT32)
        floats[to] = combine_floats(kind, floats[to], ((const float *)data->data)[from]);
      else
        integers[to] = combine_integers(kind, integers[to], ((const int32_t *)data->data)[from]);
    }
  }
  return RQ_OK;
}
