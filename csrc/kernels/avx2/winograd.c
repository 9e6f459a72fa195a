/* The input and output transforms of integer Winograd convolution, on AVX2. */
#include "kernels/conv/integer/winograd_transforms.h"

#include "kernels/avx2/requant.h"

typedef int16_t inputs __attribute__((vector_size(32)));
typedef uint32_t sums8 __attribute__((vector_size(32)));
typedef int32_t signed_sums8 __attribute__((vector_size(32)));

enum { MAX_SIDE = 6 };
static const uint32_t INVERSE_OF_9 = 0x38e38e39;

/* y = B x */
RQ_INLINE void spread(const inputs *x, inputs *y, size_t m) {
  if (m == 2) {
    y[0] = x[0] - x[2];
    y[1] = x[1] + x[2];
    y[2] = x[2] - x[1];
    y[3] = x[3] - x[1];
    return;
  }
  const inputs even1 = x[4] - 4 * x[2], odd1 = x[3] - 4 * x[1], even2 = x[4] - x[2], odd2 = x[3] - x[1];
  y[0] = 4 * (x[0] - x[2]) + even2;
  y[1] = even1 + odd1;
  y[2] = even1 - odd1;
  y[3] = even2 + 2 * odd2;
  y[4] = even2 - 2 * odd2;
  y[5] = x[5] - x[3] - 4 * odd2;
}

RQ_INLINE void tile_input(const int16_t *input, size_t channels, rq_tile_strides strides, int16_t *points,
                          size_t m) {
  const size_t side = m + 2;
  for (size_t c = 0; c < channels; c += RQ_CHANNEL_GROUP) {
    inputs x[MAX_SIDE], y[MAX_SIDE], lines[MAX_SIDE][MAX_SIDE];
    const int16_t *from = input + c;
    for (size_t i = 0; i < side; i++, from += strides.line) {
      for (size_t j = 0; j < side; j++) x[j] = (inputs)rq_avx2_load(from + j * strides.column);
      spread(x, lines[i], m);
    }
    int16_t *to = points + c;
    for (size_t j = 0; j < side; j++) {
      for (size_t i = 0; i < side; i++) x[i] = lines[i][j];
      spread(x, y, m);
      for (size_t i = 0; i < side; i++, to += strides.point) _mm256_store_si256((__m256i *)to, (__m256i)y[i]);
    }
  }
}

/* y = A x. For m = 4 the last point makes up for a factor of 4 that did not fit its weights. */
RQ_INLINE void collect(const sums8 *x, sums8 *y, size_t m) {
  const sums8 even1 = x[1] + x[2], odd1 = x[1] - x[2];
  if (m == 2) {
    y[0] = even1 + x[0];
    y[1] = odd1 + x[3];
    return;
  }
  const sums8 even2 = x[3] + x[4], odd2 = (x[3] - x[4]) << 1;
  y[0] = even1 + even2 + x[0];
  y[1] = odd1 + odd2;
  y[2] = even1 + (even2 << 2);
  y[3] = odd1 + ((odd2 + x[5]) << 2);
}

RQ_INLINE sums8 unscale(sums8 x, size_t m) {
  return (sums8)(m == 2 ? (signed_sums8)x >> 2 : (signed_sums8)(x * INVERSE_OF_9) >> 6);
}

RQ_INLINE void tile_output(const int32_t *points, const int32_t *bias, rq_tile_strides strides, int32_t *sums,
                           size_t m) {
  const size_t side = m + 2;
  for (size_t c = 0; c < RQ_CHANNEL_GROUP; c += 8) {
    sums8 x[MAX_SIDE], y[MAX_SIDE], columns[MAX_SIDE][MAX_SIDE];
    const int32_t *from = points + c;
    for (size_t j = 0; j < side; j++) {
      for (size_t i = 0; i < side; i++, from += strides.point) x[i] = (sums8)rq_avx2_load(from);
      collect(x, columns[j], m);
    }
    const sums8 offset = (sums8)rq_avx2_load(bias + c);
    int32_t *to = sums + c;
    for (size_t i = 0; i < m; i++, to += strides.line) {
      for (size_t j = 0; j < side; j++) x[j] = columns[j][i];
      collect(x, y, m);
      for (size_t j = 0; j < m; j++)
        _mm256_store_si256((__m256i *)(to + j * strides.column), (__m256i)(unscale(y[j], m) + offset));
    }
  }
}

void rq_tile_input2_avx2(const int16_t *input, size_t channels, const rq_tile_strides *strides,
                         int16_t *points) {
  tile_input(input, channels, *strides, points, 2);
}

void rq_tile_input4_avx2(const int16_t *input, size_t channels, const rq_tile_strides *strides,
                         int16_t *points) {
  tile_input(input, channels, *strides, points, 4);
}

void rq_tile_output2_avx2(const int32_t *points, const int32_t *bias, const rq_tile_strides *strides,
                          int32_t *sums) {
  tile_output(points, bias, *strides, sums, 2);
}

void rq_tile_output4_avx2(const int32_t *points, const int32_t *bias, const rq_tile_strides *strides,
                          int32_t *sums) {
  tile_output(points, bias, *strides, sums, 4);
}
