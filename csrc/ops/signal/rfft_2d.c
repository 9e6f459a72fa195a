/* RFFT2D: the Fourier transform over the last two axes, cropped or padded with 0 to powers of two. Real input
 * makes the upper half of each row redundant, so that is left out. Computes in double, as LiteRT does. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ops/expect.h"
#include "ops/signal/signal.h"

enum { SIGNAL, LENGTHS };

typedef struct {
  double re, im;
} number;

typedef struct {
  size_t height, width, bins;
  size_t circle;       /* the longer of height and width */
  const number *roots; /* exp(-2 pi i k / circle), for k from 0 to circle / 2 */
} rfft_plan;

rq_status rq_rfft_2d_prepare(rq_node *node) {
  const rq_tensor *signal = rq_input(node, SIGNAL), *given = rq_input(node, LENGTHS);
  RQ_TRY(rq_expect_rank(node, signal, 2, RQ_MAX_RANK));
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_C64));
  RQ_TRY(rq_expect_count(node, given, 2));
  int64_t lengths[2];
  RQ_TRY(rq_read_ints(node, given, 2, lengths));
  for (int i = 0; i < 2; i++)
    if (lengths[i] < 1 || (lengths[i] & (lengths[i] - 1)))
      return rq_invalid(node, given, "the length %" PRId64 " is not a power of two", lengths[i]);
  rq_shape shape = {0};
  RQ_TRY(rq_append_axes(node, &shape, &signal->shape, 0, signal->shape.rank - 2));
  RQ_TRY(rq_append_axis(node, &shape, lengths[0]));
  RQ_TRY(rq_append_axis(node, &shape, lengths[1] / 2 + 1));
  RQ_TRY(rq_define_output(node, 0, &shape));
  if (!rq_output(node, 0)->count) return RQ_OK;

  const size_t height = (size_t)lengths[0], width = (size_t)lengths[1], circle = rq_max_size(height, width);
  number *roots = rq_plan_memory(node, circle / 2 + 1, sizeof *roots);
  if (!roots) return RQ_NO_MEMORY;
  const double angle = -2 * acos(-1) / (double)circle;
  for (size_t k = 0; k <= circle / 2; k++)
    roots[k] = (number){cos(angle * (double)k), sin(angle * (double)k)};
  const rfft_plan plan = {height, width, width / 2 + 1, circle, roots};
  rq_need_scratch(node, (height + 1) * plan.bins * sizeof(number));
  return rq_store_plan(node, &plan, sizeof plan);
}

static number times(number a, number b) {
  return (number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* Transforms `count` numbers that lie `stride` apart, in place: bit reversal, then radix-2 butterflies. */
static void transform(const rfft_plan *plan, number *x, size_t count, size_t stride) {
  for (size_t i = 1, reversed = 0; i < count; i++) {
    size_t bit = count / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i >= reversed) continue;
    const number kept = x[i * stride];
    x[i * stride] = x[reversed * stride];
    x[reversed * stride] = kept;
  }
  for (size_t half = 1, turn = plan->circle / 2; half < count; half *= 2, turn /= 2)
    for (size_t first = 0; first < count; first += 2 * half)
      for (size_t k = 0; k < half; k++) {
        number *low = &x[(first + k) * stride], *high = low + half * stride;
        const number a = *low, b = times(*high, plan->roots[k * turn]);
        *low = (number){a.re + b.re, a.im + b.im};
        *high = (number){a.re - b.re, a.im - b.im};
      }
}

/* A real row costs a transform of half its length, with the even samples as real parts and the odd ones as
 * imaginary parts. Their two spectra are the symmetric and the antisymmetric part of the result. */
static void transform_row(const rfft_plan *plan, const float *samples, size_t count, number *work,
                          number *spectrum) {
  const size_t half = plan->width / 2, turn = plan->circle / plan->width;
  for (size_t k = 0; k <= half; k++)
    work[k] = (number){2 * k < count ? samples[2 * k] : 0, 2 * k + 1 < count ? samples[2 * k + 1] : 0};
  transform(plan, work, half, 1);
  work[half] = work[0];
  for (size_t k = 0; k <= half; k++) {
    const number a = work[k], b = work[half - k];
    const number odd = times((number){a.im + b.im, b.re - a.re}, plan->roots[k * turn]);
    spectrum[k] = (number){(a.re + b.re + odd.re) / 2, (a.im - b.im + odd.im) / 2};
  }
}

rq_status rq_rfft_2d_run(const rq_node *node) {
  const rfft_plan *plan = node->plan;
  const rq_tensor *signal = rq_input(node, SIGNAL), *output = rq_output(node, 0);
  const size_t rows = (size_t)rq_extent_from_end(&signal->shape, 1);
  const size_t columns = (size_t)rq_extent_from_end(&signal->shape, 0), area = plan->height * plan->bins;
  const size_t used_rows = columns ? rq_min_size(rows, plan->height) : 0;
  number *spectrum = rq_scratch(node), *work = spectrum + area;
  float *out = output->data;
  for (size_t plane = 0; plane < output->count / area; plane++) {
    for (size_t y = 0; y < used_rows; y++)
      transform_row(plan, (const float *)signal->data + (plane * rows + y) * columns,
                    rq_min_size(columns, plan->width), work, spectrum + y * plan->bins);
    memset(spectrum + used_rows * plan->bins, 0, (area - used_rows * plan->bins) * sizeof(number));
    for (size_t x = 0; plan->height > 1 && x < plan->bins; x++)
      transform(plan, spectrum + x, plan->height, plan->bins);
    for (size_t i = 0; i < area; i++) {
      *out++ = (float)spectrum[i].re;
      *out++ = (float)spectrum[i].im;
    }
  }
  return RQ_OK;
}
