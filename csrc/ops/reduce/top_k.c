/* TOPK_V2: the k greatest values of each row and their positions, greatest first,
 * and of equals the earliest. */
#include <inttypes.h>
#include <string.h>

#include "kernels/ranking.h"
#include "kernels/values.h"
#include "ops/expect.h"
#include "ops/reduce/reduce.h"

enum { VALUES, POSITIONS };

rq_status rq_top_k_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *wanted = rq_input(node, 1),
                  *positions = rq_output(node, POSITIONS);
  RQ_TRY(rq_expect_rank(node, input, 1, RQ_MAX_RANK));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, VALUES), input));
  RQ_TRY(rq_expect_dtype(node, positions, RQ_I16 | RQ_INDICES));
  RQ_TRY(rq_expect_dtype(node, wanted, RQ_I16 | RQ_INDICES));
  RQ_TRY(rq_expect_count(node, wanted, 1));
  RQ_TRY(rq_need_value(node, wanted));
  const int64_t k = rq_load_int(wanted->dtype, wanted->data, 0);
  const int32_t length = rq_extent_from_end(&input->shape, 0);
  if (k < 0 || k > length)
    return rq_invalid(node, wanted, "k is %" PRId64 "; it must be from 0 to the row's length, %d", k, length);
  if (length - 1 > rq_dtype_max(positions->dtype))
    return rq_invalid(node, positions, "its type cannot count through a row of %d values", length);
  if (input->count) rq_need_scratch(node, (size_t)length * sizeof(rq_candidate));
  rq_shape shape = input->shape;
  shape.dims[shape.rank - 1] = (int32_t)k;
  RQ_TRY(rq_define_output(node, VALUES, &shape));
  return rq_define_output(node, POSITIONS, &shape);
}

rq_status rq_top_k_run(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *values = rq_output(node, VALUES);
  const rq_tensor *positions = rq_output(node, POSITIONS);
  const rq_dtype dtype = input->dtype;
  const size_t length = (size_t)rq_extent_from_end(&input->shape, 0),
               k = (size_t)rq_extent_from_end(&values->shape, 0);
  for (size_t row = 0; row < input->count / length; row++) {
    const void *in = rq_value_at(dtype, input->data, row * length);
    rq_ranking ranking = {rq_scratch(node), length};
    for (size_t i = 0; i < length; i++) {
      const int64_t key =
          dtype == RQ_FLOAT32 ? rq_float_key(((const float *)in)[i]) : rq_load_int(dtype, in, i);
      ranking.candidates[i] = (rq_candidate){key, (int32_t)i};
    }
    rq_rank(&ranking);
    for (size_t i = row * k; i < (row + 1) * k; i++) {
      const int32_t best = rq_take_best(&ranking);
      rq_store_int(positions->dtype, positions->data, i, best);
      memcpy(rq_place_at(dtype, values->data, i), rq_value_at(dtype, in, (size_t)best), rq_dtype_size(dtype));
    }
  }
  return RQ_OK;
}
