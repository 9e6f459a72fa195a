/* Portable arg-max and arg-min. */
#include "kernels/arg_max.h"

#include <assert.h>

#include "base/numbers.h"
#include "kernels/inline.h"
#include "kernels/values.h"

/* Packs each code above its position, counted from the end, so that one maximum without
 * branches finds both. */
RQ_INLINE void search_codes(rq_dtype dtype, const rq_arg_max *search, const void *in, int32_t *positions) {
  const int64_t unit = search->least ? -((int64_t)1 << 32) : (int64_t)1 << 32;
  for (size_t run = 0; run < search->count; run++) {
    int64_t best = INT64_MIN;
    for (size_t i = 0; i < search->length; i++)
      best = rq_max(
          best, rq_load_int(dtype, in, run * search->run_stride + i * search->stride) * unit - (int64_t)i);
    positions[run] = rq_wrap32(-best);
  }
}

static void search_floats(const rq_arg_max *search, const float *in, int32_t *positions) {
  const float sign = search->least ? -1 : 1;
  for (size_t run = 0; run < search->count; run++, in += search->run_stride) {
    float best = in[0] * sign;
    int32_t position = 0;
    for (size_t i = 1; i < search->length; i++) {
      const float value = in[i * search->stride] * sign;
      position += ((int32_t)i - position) * (value > best);
      best = value > best ? value : best;
    }
    positions[run] = position;
  }
}

void rq_arg_max_scalar(const rq_arg_max *search, const void *in, int32_t *positions) {
  assert(search->length >= 1);
  switch (search->dtype) {
    case RQ_INT8: search_codes(RQ_INT8, search, in, positions); break;
    case RQ_UINT8: search_codes(RQ_UINT8, search, in, positions); break;
    case RQ_INT16: search_codes(RQ_INT16, search, in, positions); break;
    case RQ_FLOAT32: search_floats(search, in, positions); break;
    default: rq_arg_max_ref(search, in, positions); break;
  }
}
