/* The integer GEMM microkernels, on AVX-512.
 *
 * VNNI sums four products of bytes, or two of words, into each lane. A panel is one vector wide, and a tile
 * of up to 24 vectors is as tall as its width allows. */
#include "kernels/conv/integer/microkernels.h"

#include <immintrin.h>
#include <string.h>

#include "kernels/inline.h"

enum { MAX_HEIGHT = 8, SHORT = 3 };

/* Accumulators of type __m512i cost GCC a register copy in each turn of a loop. */
typedef int32_t lanes __attribute__((vector_size(64)));

static __mmask64 first_bytes(size_t count) { return ((__mmask64)1 << count) - 1; }

void rq_flip_avx512(const void *from, size_t count, uint8_t flip, void *to) {
  const __m512i flips = _mm512_set1_epi8((char)flip);
  const char *in = from;
  char *out = to;
  for (; count >= 64; count -= 64, in += 64, out += 64)
    _mm512_storeu_si512(out, _mm512_xor_si512(_mm512_loadu_si512(in), flips));
  const __mmask64 rest = first_bytes(count);
  if (rest) _mm512_mask_storeu_epi8(out, rest, _mm512_xor_si512(_mm512_maskz_loadu_epi8(rest, in), flips));
}

RQ_INLINE __m512i add_bytes(__m512i sums, __m512i bytes) {
  return _mm512_add_epi32(sums, _mm512_sad_epu8(bytes, _mm512_setzero_si512()));
}

/* Four rows at a time share one reduction, the second of each pair in the odd lanes. */
void rq_row_sums_avx512(const rq_gemm_rows *a, int32_t *terms) {
  const size_t whole = a->run_depth_groups / 16;
  const __mmask64 rest = first_bytes(a->run_depth_groups % 16 * RQ_DEPTH_GROUP);
  for (size_t r = 0; r < a->count; r += 4) {
    const char *rows[4];
    __m512i sums[4];
    for (size_t i = 0; i < 4; i++) {
      rows[i] = a->rows[rq_min_size(r + i, a->count - 1)];
      sums[i] = _mm512_setzero_si512();
    }
    for (size_t s = 0; s < a->depth_groups; s += a->run_depth_groups) {
      size_t at = a->offsets[s];
      for (size_t k = 0; k < whole; k++, at += 64)
        for (size_t i = 0; i < 4; i++) sums[i] = add_bytes(sums[i], _mm512_loadu_si512(rows[i] + at));
      if (!rest) continue;
      for (size_t i = 0; i < 4; i++)
        sums[i] = add_bytes(sums[i], _mm512_maskz_loadu_epi8(rest, rows[i] + at));
    }
    const __m512i first = _mm512_or_si512(sums[0], _mm512_slli_epi64(sums[1], 32));
    const __m512i last = _mm512_or_si512(sums[2], _mm512_slli_epi64(sums[3], 32));
    const __m512i four =
        _mm512_add_epi32(_mm512_unpacklo_epi64(first, last), _mm512_unpackhi_epi64(first, last));
    const __m256i half = _mm256_add_epi32(_mm512_castsi512_si256(four), _mm512_extracti64x4_epi64(four, 1));
    _mm_storeu_si128((__m128i *)(terms + r),
                     _mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1)));
  }
}

/* Adds 4 bytes of each row, at `at`, times one vector of each panel. */
RQ_INLINE void multiply_add(lanes acc[][RQ_GEMM_MAX_PANELS], const char *const *rows, size_t at,
                            const char *weights, size_t stride, size_t height, size_t width, bool words) {
  __m512i w[RQ_GEMM_MAX_PANELS];
  for (size_t j = 0; j < width; j++) w[j] = _mm512_load_si512(weights + j * stride);
  RQ_UNROLLED
  for (size_t i = 0; i < height; i++) {
    int32_t four;
    memcpy(&four, rows[i] + at, sizeof four);
    const __m512i values = _mm512_set1_epi32(four);
    for (size_t j = 0; j < width; j++)
      acc[i][j] = (lanes)(words ? _mm512_dpwssd_epi32((__m512i)acc[i][j], values, w[j])
                                : _mm512_dpbusd_epi32((__m512i)acc[i][j], values, w[j]));
  }
}

/* `height` rows from row `r` on, by `width` panels. */
RQ_INLINE void tile(const rq_gemm_rows *a, const rq_gemm_panels *w, size_t r, int32_t *sums, size_t height,
                    size_t width, bool words) {
  const char *rows[MAX_HEIGHT], *weights = w->weights;
  lanes acc[MAX_HEIGHT][RQ_GEMM_MAX_PANELS];
  RQ_UNROLLED
  for (size_t i = 0; i < height; i++) {
    rows[i] = a->rows[r + i];
    for (size_t j = 0; j < width; j++) acc[i][j] = (lanes)_mm512_load_si512(rq_gemm_start_of(w, j)->bias);
  }
  /* The tiles in turn fetch the panels that follow these, one each. */
  const size_t ahead = (width + r / height % width) * w->stride;
  const uint32_t *offset = a->offsets, *end = offset + a->depth_groups;
  do {
    if (width > 1) __builtin_prefetch(weights + ahead, 0, 2);
    multiply_add(acc, rows, *offset, weights, w->stride, height, width, words);
    if (words) multiply_add(acc, rows, (size_t)*offset + 4, weights + 64, w->stride, height, width, words);
    weights += words ? 128 : 64;
  } while (++offset < end);
  for (size_t j = 0; j < width; j++) {
    int32_t *to = sums + (j * a->count + r) * RQ_CHANNEL_GROUP;
    RQ_UNROLLED
    for (size_t i = 0; i < height; i++) _mm512_store_si512(to + i * RQ_CHANNEL_GROUP, (__m512i)acc[i][j]);
  }
}

/* A short tile waits on the latency of its few sums and takes almost as long as a tall one. So the last tile
 * moves back over rows that are done, where that saves another. */
RQ_INLINE void tiles(rq_gemm_rows a, rq_gemm_panels w, int32_t *sums, size_t height, size_t width,
                     bool words) {
  size_t r = 0;
  for (; a.count >= height && r + SHORT < a.count; r += height)
    tile(&a, &w, rq_min_size(r, a.count - height), sums, height, width, words);
  for (; a.count >= SHORT && r + 1 < a.count; r += SHORT)
    tile(&a, &w, rq_min_size(r, a.count - SHORT), sums, SHORT, width, words);
  for (; r < a.count; r++) tile(&a, &w, r, sums, 1, width, words);
}

RQ_INLINE void multiply(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums, bool words) {
  switch (rq_divide_up(w->cols, RQ_CHANNEL_GROUP)) {
    case 1: tiles(*a, *w, sums, 8, 1, words); break;
    case 2: tiles(*a, *w, sums, 8, 2, words); break;
    case 3: tiles(*a, *w, sums, 8, 3, words); break;
    default: tiles(*a, *w, sums, 6, 4, words); break;
  }
}

static void add_terms(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  for (size_t panel = 0; panel * RQ_CHANNEL_GROUP < w->cols; panel++) {
    const __m512i factors = _mm512_load_si512(rq_gemm_start_of(w, panel)->term_factor);
    for (size_t r = 0, count = a->count; r < count; r++, sums += RQ_CHANNEL_GROUP)
      _mm512_store_si512(sums, _mm512_add_epi32(_mm512_load_si512(sums),
                                                _mm512_mullo_epi32(factors, _mm512_set1_epi32(a->terms[r]))));
  }
}

void rq_gemm_int8_avx512(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  multiply(a, w, sums, false);
  if (a->terms) add_terms(a, w, sums);
}

void rq_gemm_int16_avx512(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  multiply(a, w, sums, true);
}
