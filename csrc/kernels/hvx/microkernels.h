/* The microkernels of the Hexagon NN executor, in HVX (the DSP's 128-byte SIMD extension) and in plain C.
 * Both give the same bytes for every input.
 *
 * Codes are uint8, `>>` floors, and int32 sums wrap. Counts are not 0. Buffers are aligned to their type and
 * do not overlap. Nothing is written outside them, and nothing is read outside the aligned vectors that hold
 * them. Needs no C library. */
#ifndef RQ_KERNELS_HVX_MICROKERNELS_H
#define RQ_KERNELS_HVX_MICROKERNELS_H

#include "kernels/lookup.h"
#include "kernels/pooling.h"

enum {
  RQ_HVX_BYTES = 128, /* in a vector */
  RQ_HVX_WORDS = 32,
  RQ_HVX_TILE_ROWS = 4,
};

/* code = clamp((a * a_scale + b * b_scale + bias) >> shift), for shift in [0, 15]. */
typedef struct {
  int16_t a_scale, b_scale;
  int32_t bias, shift;
} rq_hvx_sum;

/* With y = rq_high_multiply(x + before, mantissa), code = clamp(round(y / 2^shift) + after), ties up. The sum
 * with `before` saturates. mantissa is not negative, shift is in [0, 31] and `after` is a code. */
typedef struct {
  int32_t before, mantissa, shift, after;
} rq_hvx_gain;

/* How the sums of RQ_HVX_WORDS channels become codes: clamp(rq_high_multiply((sum + bias) << shift,
 * mantissa)). No mantissa is negative, and shifts are in [0, 31]. */
typedef struct {
  int32_t bias[RQ_HVX_WORDS], shift[RQ_HVX_WORDS], mantissa[RQ_HVX_WORDS];
} rq_hvx_channels;

/* The weights of RQ_HVX_WORDS channels, one depth group of four values at a time. */
typedef struct {
  rq_hvx_channels channels;
  uint8_t weights[][RQ_HVX_WORDS][4];
} rq_hvx_panel;

/* Rows of 4 * `depth_groups` codes, aligned to four bytes. The sums of row r start from offsets[r]. */
typedef struct {
  const uint8_t *rows[RQ_HVX_TILE_ROWS];
  int32_t offsets[RQ_HVX_TILE_ROWS];
  size_t depth_groups;
} rq_hvx_tile;

/* The weights of RQ_HVX_BYTES channels, less their zero point, one tap at a time. */
typedef struct {
  rq_hvx_channels channels[RQ_HVX_BYTES / RQ_HVX_WORDS];
  int16_t weights[][RQ_HVX_BYTES];
} rq_hvx_filter;

typedef struct {
  const char *name;
  rq_lookup_fn *lookup;
  void (*add)(size_t count, const uint8_t *a, const uint8_t *b, const rq_hvx_sum *sum, uint8_t *out);
  void (*requantize)(size_t count, const int32_t *in, const rq_hvx_gain *gain, uint8_t *out);

  /* For uint8 alone, and with a clamp of 0 to 255. */
  rq_pool_max_fn *max_pool;
  rq_pool_sum_fn *sum_pool;

  /* A whole tile times a panel, [RQ_HVX_TILE_ROWS][RQ_HVX_WORDS], as codes or as sums with their bias. */
  void (*gemm)(const rq_hvx_tile *tile, const rq_hvx_panel *panel, uint8_t *out);
  void (*gemm_sums)(const rq_hvx_tile *tile, const rq_hvx_panel *panel, int32_t *out);

  /* Channels [first, first + count) of one output pixel, from the input pixel under each tap, into out[0] and
   * on. count is at most RQ_HVX_BYTES. */
  void (*depthwise)(size_t taps, const uint8_t *const *pixels, size_t first, size_t count,
                    const rq_hvx_filter *filter, uint8_t *out);
} rq_hvx_kernels;

/* The contracts above, for both sets of kernels to assert. */

static inline bool rq_hvx_is_multiplier(int32_t mantissa, int32_t shift) {
  return mantissa >= 0 && shift >= 0 && shift <= 31;
}

static inline bool rq_hvx_is_sum(const rq_hvx_sum *sum) { return sum->shift >= 0 && sum->shift <= 15; }

static inline bool rq_hvx_is_gain(const rq_hvx_gain *gain) {
  return rq_hvx_is_multiplier(gain->mantissa, gain->shift) && gain->after >= 0 && gain->after <= 255;
}

static inline bool rq_hvx_is_tile(const rq_hvx_tile *tile) {
  for (size_t r = 0; r < RQ_HVX_TILE_ROWS; r++)
    if ((uintptr_t)tile->rows[r] % 4) return false;
  return tile->depth_groups > 0;
}

/* The input pixel at `row` and `col` of one pooling window. */
static inline const uint8_t *rq_hvx_pixel(const rq_patches *patches, const uint8_t *in, size_t window,
                                          size_t row, size_t col) {
  return in + window * patches->window_stride + row * patches->row_stride + col * patches->col_stride;
}

extern const rq_hvx_kernels rq_hvx_scalar_kernels;
extern const rq_hvx_kernels rq_hvx_vector_kernels; /* only in a build for Hexagon */

#endif
