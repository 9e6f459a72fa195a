/* Picking elements by index, and filling around a strided copy. */
#include "kernels/copy.h"

#include "checker.h"

CHECK(copy_picks) {
  (void)cpu;
  const size_t element = check_size(40), extent = check_size(20), count = check_size(30);
  const uint8_t *from = check_values(RQ_UINT8, extent * element);
  uint8_t *expected = check_buffer(count * element), *actual = check_buffer(count * element);
  int32_t *picks = check_buffer(count * sizeof *picks);
  for (size_t i = 0; i < count; i++) picks[i] = (int32_t)check_int(0, (int64_t)extent - 1);
  for (size_t i = 0; i < count * element; i++)
    expected[i] = from[(size_t)picks[i / element] * element + i % element];
  check_describe("%zu of %zu elements of %zu bytes", count, extent, element);
  TIME_KERNEL(rq_copy_picks(element, count, picks, from, actual));
  return check_equal(RQ_UINT8, expected, actual, count * element);
}

CHECK(copy_padded) {
  (void)cpu;
  const size_t rows = check_size(4), cols = check_size(9), channels = check_size(80);
  const size_t pixel = channels + (size_t)check_int(0, 150), line = pixel * (cols + (size_t)check_int(0, 2));
  const uint16_t *from = check_values(RQ_UINT16, rows * cols * channels),
                 padding = (uint16_t)check_int(0, UINT16_MAX);
  uint16_t *expected = check_buffer(rows * line * 2), *actual = check_buffer(rows * line * 2);
  for (size_t i = 0; i < rows * line; i++) {
    const size_t col = i % line / pixel, channel = i % pixel;
    expected[i] =
        col < cols && channel < channels ? from[(i / line * cols + col) * channels + channel] : padding;
  }
  rq_copy copy = {.element = 2};
  rq_copy_add_axis(&copy, rows, (ptrdiff_t)(cols * channels), (ptrdiff_t)line);
  rq_copy_add_axis(&copy, cols, (ptrdiff_t)channels, (ptrdiff_t)pixel);
  rq_copy_add_axis(&copy, channels, 1, 1);
  rq_copy_finish(&copy);
  check_describe("%zu x %zu x %zu in lines of %zu and pixels of %zu", rows, cols, channels, line, pixel);
  TIME_KERNEL(rq_copy_strided(&copy, from, actual, NULL));
  TIME_KERNEL(rq_fill_around(&copy, actual, rows * line * 2, &padding, 2));
  return check_equal(RQ_UINT16, expected, actual, rows * line);
}
