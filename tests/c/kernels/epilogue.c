/* Checks requantization, of 32-bit and of 64-bit sums. */
#include "kernels/epilogue.h"

#include <math.h>

#include "base/dtype.h"
#include "checker.h"
#include "conv_problem.h"
#include "kernels/loops.h"
#include "kernels/values.h"

/* Roundings differ only next to the sums at which the result changes, so most sums are put there. */
static int32_t telling_sum(double real, int32_t codes, int64_t bound) {
  const int32_t min = (int32_t)-bound, max = (int32_t)rq_min(bound, INT32_MAX);
  if (check_one_in(16)) return check_one_in(2) ? min : max;
  if (check_one_in(8) || real == 0) return (int32_t)check_int(min, max);
  const int32_t edge = rq_saturate32(round(((double)check_int(-codes, codes) + 0.5) / real));
  return rq_clamp(edge + check_int(-2, 2), min, max);
}

CHECK(epilogue) {
  const rq_dtype type = check_one_in(8) ? RQ_INT32 : check_code_type();
  const size_t rows = check_size(400),
               cols = check_one_in(2) ? RQ_CHANNEL_GROUP : check_size(RQ_CHANNEL_GROUP);
  const size_t size = rq_dtype_size(type), stride = cols + (size_t)check_int(0, 2);
  const int64_t bound = (int64_t)1 << (check_one_in(2) ? 31 : check_int(8, 30));
  const rq_requant requant = check_requant(type, cols, exp2(check_real(4, size == 1 ? 22 : 30)));
  rq_epilogue *epilogue = check_aligned_buffer(sizeof *epilogue);
  rq_pack_epilogue(epilogue, &requant, type, 0, cols, (uint64_t)bound, cpu);
  check_describe("%zux%zu %s, rounding %d by method %d", rows, cols, rq_dtype_name(type), requant.rounding,
                 epilogue->scaling);

  const size_t count = (rows - 1) * stride + cols;
  int32_t *sums = check_aligned_buffer(rows * RQ_CHANNEL_GROUP * sizeof *sums);
  void *expected = check_buffer(count * size), *actual = check_buffer(count * size);
  for (size_t i = 0; i < count; i++) rq_store_int(type, expected, i, rq_load_int(type, actual, i));
  for (size_t r = 0; r < rows; r++) {
    for (size_t c = 0; c < cols; c++) {
      sums[r * RQ_CHANNEL_GROUP + c] =
          telling_sum(requant.multipliers[c].real, size == 1 ? 260 : 66000, bound);
      rq_store_int(type, expected, r * stride + c,
                   rq_requantize(sums[r * RQ_CHANNEL_GROUP + c], &requant, c));
    }
  }
  const size_t at_once = check_one_in(2) ? rows : 1; /* a lone row has a path of its own */
  for (size_t r = 0; r < rows; r += at_once)
    TIME_KERNEL(rq_choose_epilogue(cpu)(epilogue, sums + r * RQ_CHANNEL_GROUP, at_once, cols,
                                        rq_place_at(type, actual, r * stride), stride * size));
  return check_equal(type, expected, actual, count);
}

/* Totals are a bias and two digits. Some lie next to a change of the result,
 * and some are large enough to wrap. */
CHECK(epilogue_wide) {
  const size_t rows = check_size(40),
               cols = check_one_in(2) ? RQ_CHANNEL_GROUP : check_size(RQ_CHANNEL_GROUP);
  rq_requant requant = check_requant(RQ_INT16, cols, exp2(check_real(10, 44)));
  if (!check_one_in(4)) requant.rounding = RQ_ROUND_WIDE, requant.tail_from = 0;
  check_describe("%zux%zu, rounding %d", rows, cols, requant.rounding);
  rq_epilogue *epilogue = check_aligned_buffer(sizeof *epilogue);
  rq_pack_epilogue(epilogue, &requant, RQ_INT16, 0, cols, UINT64_MAX, cpu);

  int64_t bias[RQ_CHANNEL_GROUP] = {0}, *totals = check_aligned_buffer(rows * sizeof bias);
  for (size_t c = 0; c < cols; c++) {
    const rq_multiplier m = requant.multipliers[c];
    const double factor = ldexp(rq_wide_mantissa(m) + !m.mantissa, m.exponent - 15);
    bias[c] = check_one_in(8) ? check_int(-(1LL << 60), 1LL << 60)
                              : llround(((double)check_int(-40000, 40000) + 0.5) / factor);
  }
  int32_t *low = check_values(RQ_INT32, rows * RQ_CHANNEL_GROUP),
          *high = check_values(RQ_INT32, rows * RQ_CHANNEL_GROUP);
  for (size_t i = 0; i < rows * RQ_CHANNEL_GROUP; i++)
    if (check_one_in(2)) low[i] = (int32_t)check_int(-2, 2), high[i] = 0;
  int16_t *expected = check_buffer(rows * cols * sizeof *expected),
          *actual = check_buffer(rows * cols * sizeof *actual);
  for (size_t r = 0; r < rows; r++)
    for (size_t c = 0, i = r * RQ_CHANNEL_GROUP; c < cols; c++, i++)
      expected[r * cols + c] = (int16_t)rq_requantize(bias[c] + low[i] + 256LL * high[i], &requant, c);

  const rq_loops *loops = rq_choose_loops(cpu);
  TIME_KERNEL(loops->add_parts(bias, low, 0, rows, totals));
  TIME_KERNEL(loops->add_parts(NULL, high, 8, rows, totals));
  TIME_KERNEL(loops->finish_wide(epilogue, totals, rows, cols, actual, cols * sizeof *actual));
  return check_equal(RQ_INT16, expected, actual, rows * cols);
}
