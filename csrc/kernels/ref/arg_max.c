/* The reference arg-max and arg-min.
 *
 * [LiteRT internal/reference/arg_min_max.h ArgMinMax] */
#include "kernels/arg_max.h"

#include <assert.h>

#include "kernels/values.h"

static bool is_above(rq_dtype dtype, const void *values, size_t a, size_t b) {
  if (dtype == RQ_FLOAT32) return ((const float *)values)[a] > ((const float *)values)[b];
  return rq_load_int(dtype, values, a) > rq_load_int(dtype, values, b);
}

void rq_arg_max_ref(const rq_arg_max *search, const void *in, int32_t *positions) {
  assert(search->length >= 1);
  for (size_t run = 0; run < search->count; run++) {
    const void *values = rq_value_at(search->dtype, in, run * search->run_stride);
    size_t best = 0;
    for (size_t i = 1; i < search->length; i++) {
      const size_t high = search->least ? best : i, low = search->least ? i : best;
      if (is_above(search->dtype, values, high * search->stride, low * search->stride)) best = i;
    }
    positions[run] = (int32_t)best;
  }
}
