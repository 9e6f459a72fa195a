/* Checks arg-max and arg-min. */
#include "kernels/arg_max.h"

#include <math.h>

#include "base/dtype.h"
#include "checker.h"

CHECK(arg_max_runs) {
  rq_arg_max search = {(rq_dtype[]){RQ_FLOAT32, RQ_INT8, RQ_UINT8, RQ_INT16}[check_int(0, 3)],
                       .count = check_size(40), .length = check_size(100), .least = check_one_in(2)};
  const bool abreast = check_one_in(2);
  search.run_stride = abreast ? 1 : search.length + (size_t)check_int(0, 1);
  search.stride = abreast ? search.count + (size_t)check_int(0, 1) : 1;
  check_describe("%s, %zu runs of %zu, stride %zu", rq_dtype_name(search.dtype), search.count, search.length,
                 search.stride);
  const size_t last = (search.count - 1) * search.run_stride + (search.length - 1) * search.stride;
  void *in = check_values(search.dtype, last + 1);
  if (search.dtype == RQ_FLOAT32) ((float *)in)[check_one_in(2) ? 0 : check_int(0, (int64_t)last)] = NAN;
  int32_t *expected = check_buffer(search.count * sizeof(int32_t));
  int32_t *actual = check_buffer(search.count * sizeof(int32_t));
  TIME_REFERENCE(rq_arg_max_ref(&search, in, expected));
  TIME_KERNEL(rq_choose_arg_max(cpu)->search(&search, in, actual));
  return check_equal(RQ_INT32, expected, actual, search.count);
}
