#include "kernels/epilogue.h"

#include <math.h>

#include "base/dtype.h"
#include "checker.h"
#include "conv_problem.h"

/* Roundings differ only next to the sums at which the result steps, so most sums are put there. */
static int32_t telling_sum(double real, int32_t codes, int64_t bound) {
  const int32_t min = (int32_t)-bound, max = (int32_t)rq_min(bound, INT32_MAX);
  if (check_one_in(16)) return check_one_in(2) ? min : max;
  if (check_one_in(8) || real == 0) return (int32_t)check_int(min, max);
  const int32_t step = rq_saturate32(round(((double)check_int(-codes, codes) + 0.5) / real));
  return rq_clamp(step + check_int(-2, 2), min, max);
}

CHECK(epilogue) {
  const rq_dtype type = check_one_in(8) ? RQ_INT32 : check_code_type();
  const size_t rows = check_size(400), cols = check_one_in(2) ? RQ_BLOCK : check_size(RQ_BLOCK);
  const size_t size = rq_dtype_size(type), stride = cols + (size_t)check_int(0, 2);
  const int64_t bound = (int64_t)1 << (check_one_in(2) ? 31 : check_int(8, 30));
  const rq_requant requant = check_requant(type, cols, exp2(check_real(4, size == 1 ? 22 : 30)));
  rq_epilogue *block = check_aligned_buffer(sizeof *block);
  rq_pack_epilogue(block, &requant, type, 0, cols, (uint64_t)bound, cpu);
  check_describe("%zux%zu %s, rounding %d by method %d", rows, cols, rq_dtype_name(type), requant.rounding,
                 block->scaling);

  const size_t count = (rows - 1) * stride + cols;
  int32_t *sums = check_aligned_buffer(rows * RQ_BLOCK * sizeof *sums);
  void *expected = check_buffer(count * size), *actual = check_buffer(count * size);
  for (size_t i = 0; i < count; i++) rq_store_int(type, expected, i, rq_load_int(type, actual, i));
  for (size_t r = 0; r < rows; r++) {
    for (size_t c = 0; c < cols; c++) {
      sums[r * RQ_BLOCK + c] = telling_sum(requant.multipliers[c].real, size == 1 ? 260 : 66000, bound);
      rq_store_int(type, expected, r * stride + c, rq_requantize(sums[r * RQ_BLOCK + c], &requant, c));
    }
  }
  rq_choose_epilogue(cpu)(block, sums, rows, cols, actual, stride * size);
  return check_equal(type, expected, actual, count);
}
