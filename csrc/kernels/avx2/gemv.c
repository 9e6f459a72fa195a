/* The integer microkernel on AVX2 for one or two rows (GEMV), where each weight is used as soon as it is
 * loaded and so is best kept as a byte.
 *
 * Like a kernel with the signs apart (see rq_gemm_fn), it gives vpmaddubsw only magnitudes as its unsigned
 * bytes. Here they are those of the inputs, and for a negative input a w = |a| ~w + |a|. */
#include "kernels/conv/integer/microkernels.h"

#include "kernels/avx2/lanes.h"

typedef uint32_t lanes __attribute__((vector_size(32))); /* as __m256i, GCC would copy sums in each turn */

RQ_INLINE lanes dot(__m256i magnitudes, __m256i bytes) {
  return (lanes)_mm256_madd_epi16(_mm256_maddubs_epi16(magnitudes, bytes), _mm256_set1_epi16(1));
}

void rq_row_sums_avx2(const rq_gemm_rows *a, int32_t *terms) {
  enum { GROUPS = sizeof(__m256i) / RQ_DEPTH_GROUP };
  for (size_t r = 0; r < a->count; r++) {
    lanes sums = {0};
    for (size_t s = 0; s < a->depth_groups; s += a->run_depth_groups) {
      const __m256i *values = (const __m256i *)(a->rows[r] + a->offsets[s]);
      for (size_t k = 0; k < a->run_depth_groups; k += GROUPS)
        sums += dot(_mm256_set1_epi8(1), _mm256_loadu_si256(values++)) &
                (lanes)rq_avx2_first_lanes(rq_min_size(a->run_depth_groups - k, GROUPS));
    }
    terms[r] = _mm256_cvtsi256_si32(rq_avx2_add_across(RQ_INT32, (__m256i)sums));
  }
}

/* Row `r` by `panels` panels. */
RQ_INLINE void multiply_row(const rq_gemm_rows *a, const rq_gemm_panels *w, size_t r, size_t panels,
                            int32_t *sums) {
  enum { PREFETCH_BYTES = 512 };
  const char *row = a->rows[r], *weights = w->weights;
  const size_t stride = w->stride;
  lanes acc[RQ_GEMM_MAX_PANELS][2] = {0}, negatives = {0};
  for (const uint32_t *offset = a->offsets, *end = offset + a->depth_groups; offset < end;
       offset++, weights += 2 * sizeof(__m256i)) {
    const __m256i values = _mm256_broadcastd_epi32(_mm_loadu_si32(row + *offset));
    const __m256i magnitudes = _mm256_abs_epi8(values),
                  signs = _mm256_cmpgt_epi8(_mm256_setzero_si256(), values);
    negatives += dot(magnitudes, signs);
    for (size_t p = 0; p < panels; p++) {
      const __m256i *halves = (const __m256i *)(weights + p * stride);
      for (size_t j = 0; j < 2; j++) acc[p][j] += dot(magnitudes, _mm256_xor_si256(halves[j], signs));
      _mm_prefetch(weights + p * stride + PREFETCH_BYTES, _MM_HINT_T0);
    }
  }
  for (size_t p = 0; p < panels; p++) {
    const rq_gemm_start *start = rq_gemm_start_of(w, p);
    for (size_t j = 0; j < 2; j++) {
      lanes sum = acc[p][j] - negatives + (lanes)((const __m256i *)start->bias)[j];
      if (a->terms) sum += (lanes)((const __m256i *)start->term_factor)[j] * (uint32_t)a->terms[r];
      ((__m256i *)(sums + (p * a->count + r) * RQ_CHANNEL_GROUP))[j] = (__m256i)sum;
    }
  }
}

void rq_gemm_int8_avx2(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  for (size_t r = 0; r < a->count; r++) {
    switch (rq_divide_up(w->cols, RQ_CHANNEL_GROUP)) {
      case 1: multiply_row(a, w, r, 1, sums); break;
      case 2: multiply_row(a, w, r, 2, sums); break;
      case 3: multiply_row(a, w, r, 3, sums); break;
      default: multiply_row(a, w, r, 4, sums); break;
    }
  }
}
