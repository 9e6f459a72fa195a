/* The integer GEMM microkernels, on AVX-VNNI.
 *
 * The instructions are those of avx512_vnni/gemm.c, on half the width and in half the registers. A panel is
 * two vectors wide, and six rows of sums, its weights and one input fill the registers. */
#include "kernels/conv/integer/microkernels.h"

#include <immintrin.h>
#include <string.h>

#include "kernels/avx2/lanes.h"

enum { TILE_ROWS = 6, SHORT_ROWS = 3, MAX_SUMS = 2 * TILE_ROWS };

/* Accumulators of type __m256i cost GCC a register copy in each turn of a loop. */
typedef uint32_t lanes __attribute__((vector_size(32)));

void rq_row_sums_avxvnni(const rq_gemm_rows *a, int32_t *terms) {
  const size_t whole = a->run_depth_groups / 8;
  const __m256i ones = _mm256_set1_epi8(1),
                rest_ones = _mm256_and_si256(ones, rq_avx2_first_lanes(a->run_depth_groups % 8));
  for (size_t r = 0; r < a->count; r++) {
    __m256i sums = _mm256_setzero_si256();
    for (size_t s = 0; s < a->depth_groups; s += a->run_depth_groups) {
      const char *values = a->rows[r] + a->offsets[s];
      for (size_t k = 0; k < whole; k++, values += sizeof sums)
        sums = _mm256_dpbusd_avx_epi32(sums, rq_avx2_widen(RQ_INT32, values), ones);
      sums = _mm256_dpbusd_avx_epi32(sums, rq_avx2_widen(RQ_INT32, values), rest_ones);
    }
    terms[r] = _mm256_cvtsi256_si32(rq_avx2_add_across(RQ_INT32, sums));
  }
}

/* A register tile: `height` rows by `width` vectors, which may go on into later panels. */
typedef struct {
  size_t height, width;
  bool words;
} form;

/* Adds 4 bytes of each row, at `at`, times the weights. */
RQ_INLINE void multiply_add(lanes *acc, const char *const *rows, size_t at, const char *weights,
                            size_t stride, form f) {
  RQ_UNROLLED
  for (size_t i = 0; i < f.height * f.width; i++) {
    const size_t j = i % f.width;
    float four; /* whose broadcast is always a plain load */
    memcpy(&four, rows[i / f.width] + at, sizeof four);
    const __m256i values = _mm256_castps_si256(_mm256_set1_ps(four)),
                  w = _mm256_load_si256((const __m256i *)(weights + j / 2 * stride) + j % 2);
    acc[i] = (lanes)(f.words ? _mm256_dpwssd_avx_epi32((__m256i)acc[i], values, w)
                             : _mm256_dpbusd_avx_epi32((__m256i)acc[i], values, w));
  }
}

RQ_INLINE void tile(const rq_gemm_rows *a, const rq_gemm_panels *w, size_t r, size_t panel, int32_t *sums,
                    form f) {
  const size_t depth_group_bytes = f.words ? 128 : 64;
  const char *rows[TILE_ROWS], *weights = w->weights + panel * w->stride;
  lanes acc[MAX_SUMS];
  RQ_UNROLLED
  for (size_t i = 0; i < f.height; i++) rows[i] = a->rows[r + i];
  RQ_UNROLLED
  for (size_t i = 0; i < f.height * f.width; i++)
    acc[i] = ((const lanes *)rq_gemm_start_of(w, panel + i % f.width / 2)->bias)[i % f.width % 2];
  const uint32_t *offset = a->offsets, *end = offset + a->depth_groups;
  do {
    if (f.height == TILE_ROWS) __builtin_prefetch(weights + w->stride, 0, 2); /* the next panel */
    multiply_add(acc, rows, *offset, weights, w->stride, f);
    if (f.words) multiply_add(acc, rows, (size_t)*offset + 4, weights + 64, w->stride, f);
    weights += depth_group_bytes;
  } while (++offset < end);
  RQ_UNROLLED
  for (size_t i = 0; i < f.height * f.width; i++) {
    const size_t j = i % f.width;
    ((lanes *)(sums + ((panel + j / 2) * a->count + r + i / f.width) * RQ_CHANNEL_GROUP))[j % 2] = acc[i];
  }
}

/* A short tile waits on the latency of its few sums and takes almost as long as a tall one. So the last tile
 * moves back over rows that are done. */
RQ_INLINE void tiles(rq_gemm_rows a, rq_gemm_panels w, size_t panel, int32_t *sums, bool words) {
  if (a.count >= TILE_ROWS)
    for (size_t r = 0; r < a.count; r += TILE_ROWS)
      tile(&a, &w, rq_min_size(r, a.count - TILE_ROWS), panel, sums, (form){TILE_ROWS, 2, words});
  else if (a.count >= SHORT_ROWS)
    for (size_t r = 0; r < a.count; r += SHORT_ROWS)
      tile(&a, &w, rq_min_size(r, a.count - SHORT_ROWS), panel, sums, (form){SHORT_ROWS, 2, words});
  else
    for (size_t r = 0; r < a.count; r++) tile(&a, &w, r, panel, sums, (form){1, 2, words});
}

static void add_terms(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  lanes *next = (lanes *)sums;
  for (size_t panel = 0; panel * RQ_CHANNEL_GROUP < w->cols; panel++) {
    const lanes *factors = (const lanes *)rq_gemm_start_of(w, panel)->term_factor;
    for (size_t i = 0, count = 2 * a->count; i < count; i++)
      *next++ += factors[i % 2] * (uint32_t)a->terms[i / 2];
  }
}

void rq_gemm_int8_avxvnni(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  const size_t panels = rq_divide_up(w->cols, RQ_CHANNEL_GROUP);
  if (a->count < SHORT_ROWS &&
      panels == RQ_GEMM_MAX_PANELS) /* a lone row gets its sums from several panels */
    for (size_t r = 0; r < a->count; r++) tile(a, w, r, 0, sums, (form){1, 2 * RQ_GEMM_MAX_PANELS, false});
  else
    for (size_t panel = 0; panel < panels; panel++) tiles(*a, *w, panel, sums, false);
  if (a->terms) add_terms(a, w, sums);
}

void rq_gemm_int16_avxvnni(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  tiles(*a, *w, 0, sums, true);
}
