/* The integer GEMM microkernels, on AVX2.
 *
 * Its product of bytes (vpmaddubsw) saturates, so two kernels multiply int16 pairs, and the third keeps the
 * signs apart. Each takes four instructions for 32 products. */
#include "kernels/conv/integer/microkernels.h"

#include "kernels/avx2/requant.h"

enum { TILE_ROWS = 4, DEPTH_GROUP_BYTES = 128, PREFETCH_STRIDE = 32 };

/* Accumulators of type __m256i cost GCC a register copy in each turn of a loop. */
typedef uint32_t lanes __attribute__((vector_size(32)));

void rq_widen_avx2(const void *from, size_t count, uint8_t flip, void *to) {
  if (count < 16) {
    rq_widen_scalar(from, count, flip, to);
    return;
  }
  const __m128i flips = _mm_set1_epi8((char)flip);
  for (size_t next = 0; next < count; next += 16) {
    const size_t i = rq_min_size(next, count - 16);
    const __m128i bytes = _mm_loadu_si128((const __m128i *)((const char *)from + i));
    _mm256_storeu_si256((__m256i *)((int16_t *)to + i), _mm256_cvtepi8_epi16(_mm_xor_si128(bytes, flips)));
  }
}

RQ_INLINE __m256i term_of(__m256i values) { return _mm256_madd_epi16(values, _mm256_srli_epi64(values, 32)); }

void rq_pair_terms_avx2(const rq_gemm_rows *a, int32_t *terms) {
  const size_t whole = a->run_depth_groups / 4, rest = a->run_depth_groups % 4;
  const __m256i rest_mask =
      _mm256_cmpgt_epi64(_mm256_set1_epi64x((int64_t)rest), _mm256_setr_epi64x(0, 1, 2, 3));
  for (size_t r = 0; r < a->count; r += 4, terms += 4) {
    const char *rows[4];
    __m256i sums[4];
    for (size_t i = 0; i < 4; i++) {
      rows[i] = a->rows[rq_min_size(r + i, a->count - 1)];
      sums[i] = _mm256_setzero_si256();
    }
    for (size_t s = 0; s < a->depth_groups; s += a->run_depth_groups) {
      size_t at = a->offsets[s];
      for (size_t k = 0; k < whole; k++, at += sizeof(__m256i))
        for (size_t i = 0; i < 4; i++)
          sums[i] = _mm256_add_epi32(sums[i], term_of(rq_avx2_load(rows[i] + at)));
      if (!rest) continue;
      for (size_t i = 0; i < 4; i++)
        sums[i] = _mm256_add_epi32(sums[i], term_of(_mm256_and_si256(rq_avx2_load(rows[i] + at), rest_mask)));
    }
    const __m256i four =
        _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]), _mm256_hadd_epi32(sums[2], sums[3]));
    _mm_storeu_si128((__m128i *)terms,
                     _mm_add_epi32(_mm256_castsi256_si128(four), _mm256_extracti128_si256(four, 1)));
  }
}

/* One load. Short of registers, GCC splits the intrinsic into a load and a shuffle. */
RQ_INLINE __m256i broadcast_lane(const char *values) {
  __m256i copies;
  __asm__("vpbroadcastd %1, %0" : "=x"(copies) : "m"(*(const char(*)[4])values));
  return copies;
}

/* Adds now: left to itself, GCC gathers the products first and runs out of registers. */
RQ_INLINE lanes accumulate(lanes sum, __m256i a, __m256i b) {
  sum += (lanes)_mm256_madd_epi16(a, b);
  __asm__ volatile("" : "+x"(sum));
  return sum;
}

/* What each copy of the loop is compiled for: `height` rows by `width` vectors of 8 channels. */
typedef struct {
  size_t height, width;
  rq_gemm_variant variant;
  bool one_run; /* the depth lies together, which spares the loop a load that all its others wait for */
} form;

RQ_INLINE void add_words(lanes acc[][2], const char *const *rows, ptrdiff_t at, const __m256i *weights,
                         form f) {
  for (size_t i = 0; i < f.height; i++) {
    const __m256i a01 = broadcast_lane(rows[i] + at), a23 = broadcast_lane(rows[i] + at + 4);
    for (size_t j = 0; j < f.width; j++) {
      const __m256i w01 = weights[j], w23 = weights[2 + j];
      acc[i][j] = f.variant == RQ_GEMM_PAIRED
                      ? accumulate(acc[i][j], _mm256_add_epi16(a01, w23), _mm256_add_epi16(a23, w01))
                      : accumulate(accumulate(acc[i][j], a01, w01), a23, w23);
    }
  }
}

RQ_INLINE void add_bytes(lanes acc[][2], const char *const *rows, ptrdiff_t at, const __m256i *weights,
                         form f) {
  for (size_t i = 0; i < f.height; i++) {
    const __m256i values = broadcast_lane(rows[i] + at);
    for (size_t j = 0; j < f.width; j++) {
      const __m256i pairs = _mm256_maddubs_epi16(weights[j], _mm256_xor_si256(values, weights[2 + j]));
      acc[i][j] = accumulate(acc[i][j], pairs, _mm256_set1_epi16(1));
    }
  }
}

RQ_INLINE void tile(const rq_gemm_rows *a, const rq_gemm_panels *w, size_t r, int32_t *sums, form f) {
  const bool bytes = f.variant == RQ_GEMM_SIGNS_APART, paired = f.variant == RQ_GEMM_PAIRED;
  const ptrdiff_t step = RQ_DEPTH_GROUP * (bytes ? 1 : 2), length = (ptrdiff_t)a->depth_groups * step;
  const char *rows[TILE_ROWS];
  lanes acc[TILE_ROWS][2];
  for (size_t i = 0; i < f.height; i++) {
    rows[i] = a->rows[r + i] + (f.one_run ? a->offsets[0] + length : 0);
    for (size_t j = 0; j < f.width; j++)
      acc[i][j] = (lanes)rq_avx2_load(w->start->bias + 8 * j) - (uint32_t)(paired ? a->terms[r + i] : 0);
  }
  const __m256i *weights = (const __m256i *)w->weights;
  /* Four tiles in turn fetch the next panel, which follows this one, a quarter each. */
  const char *ahead =
      w->weights + a->depth_groups * (DEPTH_GROUP_BYTES + (r / TILE_ROWS % 4 + 1) * PREFETCH_STRIDE);
  const uint32_t *offset = a->offsets;
  ptrdiff_t at = -length; /* counts up to 0, so that it needs no comparison */
  do {
    __asm__("" : "+r"(at)); /* or GCC would keep a pointer for each use */
    if (bytes)
      add_bytes(acc, rows, f.one_run ? at : *offset++, weights, f);
    else
      add_words(acc, rows, f.one_run ? at : *offset++, weights, f);
    _mm_prefetch(ahead + at * (PREFETCH_STRIDE / step), _MM_HINT_T1);
    weights += 4;
  } while (at += step);
  for (size_t i = 0; i < f.height; i++)
    for (size_t j = 0; j < f.width; j++)
      _mm256_store_si256((__m256i *)(sums + (r + i) * RQ_CHANNEL_GROUP) + j, (__m256i)acc[i][j]);
}

RQ_INLINE void tiles(rq_gemm_rows a, rq_gemm_panels w, int32_t *sums, size_t width, rq_gemm_variant variant) {
  size_t r = 0;
  if (a.run_depth_groups == a.depth_groups)
    for (; r + TILE_ROWS <= a.count; r += TILE_ROWS)
      tile(&a, &w, r, sums, (form){TILE_ROWS, width, variant, true});
  for (; r + TILE_ROWS <= a.count; r += TILE_ROWS)
    tile(&a, &w, r, sums, (form){TILE_ROWS, width, variant, false});
  for (; r < a.count; r++) tile(&a, &w, r, sums, (form){1, width, variant, false});
}

RQ_INLINE void multiply(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums,
                        rq_gemm_variant variant) {
  assert(variant != RQ_GEMM_PAIRED || a->terms);
  rq_assert_gemm(a, w, sums);
  if (w->cols > 8)
    tiles(*a, *w, sums, 2, variant);
  else
    tiles(*a, *w, sums, 1, variant);
}

void rq_gemm_signs_avx2(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  multiply(a, w, sums, RQ_GEMM_SIGNS_APART);
}

void rq_gemm_paired_avx2(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  multiply(a, w, sums, RQ_GEMM_PAIRED);
}

void rq_gemm_int16_avx2(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  multiply(a, w, sums, RQ_GEMM_PLAIN);
}
