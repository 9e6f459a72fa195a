/* Checks bilinear interpolation. */
#include "kernels/bilinear.h"

#include "base/dtype.h"
#include "checker.h"

/* Multiples of an eighth put many results on ties. */
static rq_tap draw_tap(rq_bilinear_method method, size_t extent) {
  const double fraction = check_one_in(2) ? (double)check_int(0, 8) / 8 : check_real(0, 1);
  rq_tap tap = {(int32_t)check_int(0, (int64_t)extent - 1), (int32_t)check_int(0, (int64_t)extent - 1),
                .fraction = (float)fraction};
  if (method == RQ_BILINEAR_Q10 || method == RQ_BILINEAR_Q11)
    tap.weight = (int32_t)(fraction * (1 << rq_weight_bits(method)));
  return tap;
}

CHECK(bilinear_row) {
  static const rq_bilinear forms[] = {
      {RQ_BILINEAR_FLOAT, RQ_FLOAT32}, {RQ_BILINEAR_FLOAT, RQ_UINT8}, {RQ_BILINEAR_BY_CORNER, RQ_UINT8},
      {RQ_BILINEAR_Q10, RQ_INT8},      {RQ_BILINEAR_Q10, RQ_INT16},   {RQ_BILINEAR_Q11, RQ_INT8},
      {RQ_BILINEAR_Q11, RQ_UINT8},     {RQ_BILINEAR_FUSED, RQ_UINT8},
  };
  rq_bilinear bilinear = forms[check_int(0, RQ_COUNT_OF(forms) - 1)];
  bilinear.channels = check_size(35);
  bilinear.in_width = check_size(9);
  bilinear.out_width = check_size(20);
  check_describe("%s by method %d, %zu channels, width %zu to %zu", rq_dtype_name(bilinear.dtype),
                 bilinear.method, bilinear.channels, bilinear.in_width, bilinear.out_width);
  rq_tap *cols = check_buffer(bilinear.out_width * sizeof *cols);
  for (size_t x = 0; x < bilinear.out_width; x++) cols[x] = draw_tap(bilinear.method, bilinear.in_width);
  bilinear.cols = cols;

  const rq_tap row = draw_tap(bilinear.method, 2);
  const void *top = check_values(bilinear.dtype, bilinear.in_width * bilinear.channels);
  const void *bottom = check_values(bilinear.dtype, bilinear.in_width * bilinear.channels);
  const size_t count = bilinear.out_width * bilinear.channels, bytes = count * rq_dtype_size(bilinear.dtype);
  void *expected = check_buffer(bytes), *actual = check_buffer(bytes);
  void *scratch = check_aligned_buffer(rq_bilinear_scratch(&bilinear));
  TIME_REFERENCE(rq_bilinear_ref(&bilinear, row, top, bottom, expected, NULL));
  TIME_KERNEL(rq_choose_bilinear(cpu)->row(&bilinear, row, top, bottom, actual, scratch));
  return check_equal(bilinear.dtype, expected, actual, count);
}
