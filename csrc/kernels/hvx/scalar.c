/* The microkernels in plain C: the specification of the HVX ones, in loops that a compiler can vectorize. */
#include <assert.h>
#include <string.h>

#include "kernels/hvx/microkernels.h"
#include "quant/rescale.h"

static uint8_t to_code(int32_t x) { return x < 0 ? 0 : x > 255 ? 255 : x; }

static void lookup(const uint8_t *table, size_t count, const uint8_t *in, uint8_t *out) {
  assert(count > 0);
  for (size_t i = 0; i < count; i++) out[i] = table[in[i]];
}

static void add(size_t count, const uint8_t *a, const uint8_t *b, const rq_hvx_sum *sum, uint8_t *out) {
  assert(count > 0 && rq_hvx_is_sum(sum));
  const rq_hvx_sum s = *sum;
  for (size_t i = 0; i < count; i++)
    out[i] = to_code((int32_t)((uint32_t)(a[i] * s.a_scale + b[i] * s.b_scale) + s.bias) >> s.shift);
}

static void requantize(size_t count, const int32_t *in, const rq_hvx_gain *gain, uint8_t *out) {
  assert(count > 0 && rq_hvx_is_gain(gain));
  const rq_hvx_gain g = *gain;
  const int64_t half = ((int64_t)1 << g.shift) >> 1;
  for (size_t i = 0; i < count; i++) {
    const int32_t x = rq_clamp((int64_t)in[i] + g.before, INT32_MIN, INT32_MAX);
    out[i] = rq_clamp(((rq_high_multiply(x, g.mantissa) + half) >> g.shift) + g.after, 0, 255);
  }
}

static void max_pool(const rq_patches *patches, const void *in, float min, float max, void *out) {
  assert(patches->dtype == RQ_UINT8 && min == 0 && max == 255);
  (void)min, (void)max;
  const rq_patches p = *patches;
  uint8_t *greatest = memset(out, 0, p.count * p.channels);
  for (size_t i = 0; i < p.count; i++, greatest += p.channels)
    for (size_t row = 0; row < p.rows; row++)
      for (size_t col = 0; col < p.cols; col++) {
        const uint8_t *pixel = rq_hvx_pixel(&p, in, i, row, col);
        for (size_t c = 0; c < p.channels; c++) greatest[c] = pixel[c] > greatest[c] ? pixel[c] : greatest[c];
      }
}

static void sum_pool(const rq_patches *patches, const void *in, void *out) {
  assert(patches->dtype == RQ_UINT8);
  const rq_patches p = *patches;
  uint32_t *sums = memset(out, 0, p.count * p.channels * sizeof *sums);
  for (size_t i = 0; i < p.count; i++, sums += p.channels)
    for (size_t row = 0; row < p.rows; row++)
      for (size_t col = 0; col < p.cols; col++) {
        const uint8_t *pixel = rq_hvx_pixel(&p, in, i, row, col);
        for (size_t c = 0; c < p.channels; c++) sums[c] += pixel[c];
      }
}

static uint8_t finish(int32_t biased_sum, const rq_hvx_channels *channels, size_t c) {
  return to_code(rq_high_multiply(rq_wrapping_shift(biased_sum, channels->shift[c]), channels->mantissa[c]));
}

static void gemm_sums(const rq_hvx_tile *tile, const rq_hvx_panel *panel, int32_t *out) {
  assert(rq_hvx_is_tile(tile));
  for (size_t r = 0; r < RQ_HVX_TILE_ROWS; r++)
    for (size_t c = 0; c < RQ_HVX_WORDS; c++) {
      uint32_t sum = (uint32_t)tile->offsets[r] + panel->channels.bias[c];
      for (size_t g = 0; g < tile->depth_groups; g++)
        for (size_t i = 0; i < 4; i++) sum += tile->rows[r][4 * g + i] * panel->weights[g][c][i];
      out[r * RQ_HVX_WORDS + c] = (int32_t)sum;
    }
}

static void gemm(const rq_hvx_tile *tile, const rq_hvx_panel *panel, uint8_t *out) {
  int32_t sums[RQ_HVX_TILE_ROWS * RQ_HVX_WORDS];
  gemm_sums(tile, panel, sums);
  for (size_t i = 0; i < sizeof sums / sizeof *sums; i++)
    out[i] = finish(sums[i], &panel->channels, i % RQ_HVX_WORDS);
}

static void depthwise(size_t taps, const uint8_t *const *pixels, size_t first, size_t count,
                      const rq_hvx_filter *filter, uint8_t *out) {
  assert(taps > 0 && count > 0 && count <= RQ_HVX_BYTES);
  for (size_t c = 0; c < count; c++) {
    const rq_hvx_channels *channels = &filter->channels[c / RQ_HVX_WORDS];
    uint32_t sum = channels->bias[c % RQ_HVX_WORDS];
    for (size_t tap = 0; tap < taps; tap++) sum += pixels[tap][first + c] * filter->weights[tap][c];
    out[c] = finish((int32_t)sum, channels, c % RQ_HVX_WORDS);
  }
}

const rq_hvx_kernels rq_hvx_scalar_kernels = {
    "scalar", lookup, add, requantize, max_pool, sum_pool, gemm, gemm_sums, depthwise,
};
