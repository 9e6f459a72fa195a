/* Strided copies, filling around them, and picking elements by index. */
#include "kernels/copy.h"

#include "checker.h"

/* Takes every few values along each axis of an array, and writes them densely with the axes in a new order.
 */
CHECK(copy_permuted) {
  enum { RANK = 4 };
  const size_t element = check_one_in(4) ? check_size(12) : (size_t)1 << check_int(0, 2);
  struct {
    size_t extent, stride;
  } axes[RANK], swapped;
  size_t count = 1, last = 0;
  for (size_t i = RANK, stride = 1; i--;) {
    const size_t step = stride < 2000 && check_one_in(4) ? (size_t)check_int(2, 5) : 1;
    axes[i].extent =
        count > 2000 || check_one_in(2) ? (size_t)check_int(1, 4) : check_size(count > 100 ? 20 : 150);
    axes[i].stride = stride * step;
    stride *= axes[i].extent * step;
    count *= axes[i].extent;
    last += (axes[i].extent - 1) * axes[i].stride;
  }
  for (int64_t swaps = check_int(0, 2); swaps--;) {
    const int64_t i = check_int(0, RANK - 1), j = check_int(0, RANK - 1);
    swapped = axes[i], axes[i] = axes[j], axes[j] = swapped;
  }
  const uint8_t *from = check_values(RQ_UINT8, (last + 1) * element);
  uint8_t *expected = check_buffer(count * element), *actual = check_buffer(count * element);
  for (size_t n = 0; n < count; n++) {
    size_t source = 0;
    for (size_t i = RANK, rest = n; i--; rest /= axes[i].extent)
      source += rest % axes[i].extent * axes[i].stride;
    for (size_t byte = 0; byte < element; byte++)
      expected[n * element + byte] = from[source * element + byte];
  }
  rq_copy copy = {.element = element, .cpu = cpu};
  for (size_t i = 0, after = count; i < RANK; i++) {
    after /= axes[i].extent;
    rq_copy_add_axis(&copy, axes[i].extent, (ptrdiff_t)axes[i].stride, (ptrdiff_t)after);
  }
  rq_copy_finish(&copy);
  check_describe("%zu x %zu x %zu x %zu of %zu bytes", axes[0].extent, axes[1].extent, axes[2].extent,
                 axes[3].extent, element);
  TIME_KERNEL(rq_copy_strided(&copy, from, actual, NULL));
  return check_equal(RQ_UINT8, expected, actual, count * element);
}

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
