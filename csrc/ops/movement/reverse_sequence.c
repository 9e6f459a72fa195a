/* REVERSE_SEQUENCE: reverses the first LENGTHS[b] time steps of each batch item b, and copies the rest. */
#include <string.h>

#include "ops/expect.h"
#include "ops/movement/indices.h"
#include "ops/movement/movement.h"
#include "ops/options.h"

enum { SEQUENCES, LENGTHS };

typedef struct {
  int time_axis, batch_axis;
} sequence_axes;

rq_status rq_reverse_sequence_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, SEQUENCES);
  sequence_axes axes;
  RQ_TRY(rq_expect_dtype(node, rq_input(node, LENGTHS), RQ_I16 | RQ_INDICES));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  RQ_TRY(rq_resolve_axis(node, input, rq_option_int(node, "seq_dim", 0), input->shape.rank, &axes.time_axis));
  RQ_TRY(
      rq_resolve_axis(node, input, rq_option_int(node, "batch_dim", 0), input->shape.rank, &axes.batch_axis));
  if (axes.time_axis == axes.batch_axis)
    return rq_invalid(node, NULL, "seq_dim and batch_dim are both axis %d", axes.time_axis);
  RQ_TRY(rq_expect_count(node, rq_input(node, LENGTHS), (size_t)input->shape.dims[axes.batch_axis]));
  RQ_TRY(rq_define_output(node, 0, &input->shape));
  return rq_store_plan(node, &axes, sizeof axes);
}

rq_status rq_reverse_sequence_run(const rq_node *node) {
  const rq_tensor *input = rq_input(node, SEQUENCES), *lengths = rq_input(node, LENGTHS);
  const sequence_axes *axes = node->plan;
  const size_t time_bytes = rq_bytes_from(input, axes->time_axis + 1),
               batch_bytes = rq_bytes_from(input, axes->batch_axis + 1);
  const size_t slice_bytes = rq_min_size(time_bytes, batch_bytes);
  const int32_t time_steps = input->shape.dims[axes->time_axis];
  for (size_t at = 0; at < rq_bytes(input); at += slice_bytes) {
    const int64_t length = rq_load_int(lengths->dtype, lengths->data, at / batch_bytes % lengths->count);
    if (length < 0 || length > time_steps)
      return rq_bad_data(node, lengths, "length %" PRId64 " is outside [0, %d]", length, time_steps);
    const size_t time = at / time_bytes % time_steps,
                 source = time < (size_t)length ? length - 1 - time : time;
    memcpy((char *)rq_output(node, 0)->data + at,
           (const char *)input->data + (at + (source - time) * time_bytes), slice_bytes);
  }
  return RQ_OK;
}
