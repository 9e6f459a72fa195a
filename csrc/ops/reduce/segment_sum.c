/* SEGMENT_SUM: adds up the rows that share an id. The ids are sorted; one that is skipped gives zeros. */
#include <string.h>

#include "ops/expect.h"
#include "ops/reduce/reduce.h"

enum { DATA, IDS };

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

rq_status rq_segment_sum_run(const rq_node *node) {
  const rq_tensor *data = rq_input(node, DATA), *ids = rq_input(node, IDS), *output = rq_output(node, 0);
  const size_t width = rq_count_between(&data->shape, 1, data->shape.rank);
  memset(output->data, 0, rq_bytes(output));
  for (size_t row = 0; row < ids->count; row++) {
    const size_t from = row * width, to = (size_t)((const int32_t *)ids->data)[row] * width;
    for (size_t i = 0; i < width; i++) {
      if (data->dtype == RQ_FLOAT32)
        ((float *)output->data)[to + i] += ((const float *)data->data)[from + i];
      else
        ((uint32_t *)output->data)[to + i] += ((const uint32_t *)data->data)[from + i];
    }
  }
  return RQ_OK;
}
