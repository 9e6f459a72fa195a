/* Integer 3x3 depthwise sums at stride 1 or 2, straight from the input.
 *
 * The multiplier is the scarce unit, so widening is free if it runs beside the products instead of before
 * them, and nine taps can be five products instead of six. Each turn of the loop takes two columns of three
 * rows: the upper two rows pair up within each column, and the third across the columns. It completes the
 * windows that end in those columns and begins the next ones. */
#include "kernels/avx2/depthwise.h"

#include "kernels/contract.h"

/* The weights of 8 channels, paired as the inputs are. */
typedef struct {
  __m256i upper[3];                                 /* rows 0 and 1 of each column */
  __m256i none_col_0, cols_12, cols_01, col_2_none; /* row 2 */
  vector bias;
} paired_filter;

/* Sums for the windows that end in the first and second column of a pair. Stride 2 has only the second. */
typedef struct {
  vector first[2], second[2];
} windows;

/* Three input rows at the next column inside the input. A row of padding has a stride of 0. */
typedef struct {
  const char *pixel[3];
  size_t stride[3];
} cursor;

RQ_INLINE __m256i pair(__m256i low, __m256i high) { return _mm256_blend_epi16(low, high, 0xaa); }
RQ_INLINE __m256i down(__m256i x) { return _mm256_srli_epi32(x, 16); }
RQ_INLINE __m256i up(__m256i x) { return _mm256_slli_epi32(x, 16); }

/* In the filter, each row has the cells (0, column 0) and (column 1, column 2). */
RQ_INLINE paired_filter pair_filter(const rq_depthwise_filter *filter, size_t half) {
  __m256i w[6];
  for (size_t i = 0; i < 6; i++) w[i] = ((const __m256i *)(filter->weights + i))[half];
  return (paired_filter){{pair(down(w[0]), w[2]), pair(w[1], up(w[3])), pair(down(w[1]), w[3])},
                         w[4],
                         w[5],
                         pair(down(w[4]), up(w[5])),
                         down(w[5]),
                         load_sums(filter->bias + half * LANES)};
}

RQ_INLINE void read_column(cursor *at, bool inside, const void *padding, rq_dtype type, __m256i column[3]) {
  RQ_UNROLLED
  for (size_t y = 0; y < 3; y++) {
    column[y] = widen(inside ? at->pixel[y] : padding, type);
    if (inside) at->pixel[y] += at->stride[y];
  }
}

RQ_INLINE __m256i interleave(__m256i a, __m256i b, size_t half) {
  return half ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
}

RQ_INLINE vector dot(__m256i x, __m256i w) { return (vector)_mm256_madd_epi16(x, w); }

/* What each copy of the loops is compiled for. */
typedef struct {
  rq_dtype type;
  size_t stride, halves;
} variant;

/* Takes columns x and x + 1, which may be padding only if `edge`. The first pair of a row completes no
 * window. */
RQ_INLINE void take_columns(const rq_depthwise_patch *patch, const paired_filter f[2], cursor *at, size_t x,
                            bool edge, windows *open, int32_t *out, variant v) {
  __m256i a[3], b[3];
  read_column(at, !edge || x - patch->cols.before < patch->cols.inside, patch->padding, v.type, a);
  read_column(at, !edge || x + 1 - patch->cols.before < patch->cols.inside, patch->padding, v.type, b);
  RQ_UNROLLED
  for (size_t h = 0; h < v.halves; h++) {
    const __m256i left = interleave(a[0], a[1], h), right = interleave(b[0], b[1], h);
    const __m256i bottom = interleave(a[2], b[2], h);
    const vector first = open->first[h] + dot(left, f[h].upper[2]) + dot(bottom, f[h].col_2_none);
    const vector second =
        open->second[h] + dot(left, f[h].upper[1]) + dot(right, f[h].upper[2]) + dot(bottom, f[h].cols_12);
    if (x && v.stride == 1) store_sums(out + h * LANES, first);
    if (x) store_sums(out + (v.stride == 1 ? RQ_CHANNEL_GROUP : 0) + h * LANES, second);
    open->first[h] =
        f[h].bias + dot(left, f[h].upper[0]) + dot(right, f[h].upper[1]) + dot(bottom, f[h].cols_01);
    open->second[h] = f[h].bias + dot(right, f[h].upper[0]) + dot(bottom, f[h].none_col_0);
  }
}

RQ_INLINE void sum_rows(const rq_depthwise_patch *given, const paired_filter f[2], size_t channel,
                        int32_t *sums, variant v) {
  const rq_depthwise_patch patch = *given; /* a copy that no store can alias */
  const size_t end = patch.cols.before + patch.cols.inside, width = end + patch.cols.after;
  const size_t unpadded_end = patch.cols.before > 2 ? 0 : end, advance = 2 / v.stride * RQ_CHANNEL_GROUP;
  const char *input = patch.input + channel * (v.type == RQ_INT16 ? 2 : 1);
  for (size_t row = 0; row < patch.rows.outputs; row++) {
    cursor at;
    RQ_UNROLLED
    for (size_t i = 0; i < 3; i++) {
      const size_t y = row * v.stride + i - patch.rows.before; /* wraps in the padding above */
      at.pixel[i] = y < patch.rows.inside ? input + y * patch.row_bytes : patch.padding;
      at.stride[i] = y < patch.rows.inside ? patch.pixel_bytes : 0;
    }
    windows open = {0};
    int32_t *out = sums + row * patch.cols.outputs * RQ_CHANNEL_GROUP;

    size_t x = 2;
    take_columns(&patch, f, &at, 0, true, &open, out, v);
    for (; x + 2 <= unpadded_end; x += 2, out += advance)
      take_columns(&patch, f, &at, x, false, &open, out, v);
    for (; x < width; x += 2, out += advance) take_columns(&patch, f, &at, x, true, &open, out, v);
  }
}

RQ_INLINE void sum_type(const rq_depthwise_patch *patch, const paired_filter f[2], size_t channel,
                        size_t count, int32_t *sums, rq_dtype type) {
  if (patch->halved)
    sum_rows(patch, f, channel, sums, (variant){type, 2, 2});
  else if (count > LANES)
    sum_rows(patch, f, channel, sums, (variant){type, 1, 2});
  else
    sum_rows(patch, f, channel, sums, (variant){type, 1, 1});
}

static void sum(const rq_depthwise_patch *patch, const rq_depthwise_filter *filter, size_t channel,
                size_t count, int32_t *sums) {
  assert(count >= 1 && count <= RQ_CHANNEL_GROUP && rq_is_aligned(filter) && rq_is_aligned(sums));
  const paired_filter f[2] = {pair_filter(filter, 0), pair_filter(filter, 1)};
  switch (patch->input_type) {
    case RQ_INT8: sum_type(patch, f, channel, count, sums, RQ_INT8); break;
    case RQ_UINT8: sum_type(patch, f, channel, count, sums, RQ_UINT8); break;
    default: sum_type(patch, f, channel, count, sums, RQ_INT16); break;
  }
}

const rq_depthwise_kernel rq_depthwise_avx2_3x3 = {
    .name = "depthwise_avx2_3x3",
    .cell_pixels = CELL_PIXELS,
    .int8_offset = 128,
    .sum = sum,
};
