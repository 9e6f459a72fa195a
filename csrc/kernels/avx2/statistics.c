/* The running totals of error statistics, on AVX2.
 *
 * Takes four lanes at a time down a few rows of the tensor, with their totals in registers. */
#include "kernels/statistics.h"

#include <assert.h>
#include <immintrin.h>
#include <math.h>

#include "base/dtype.h"
#include "base/numbers.h"
#include "kernels/inline.h"

enum { LANES = 4, DEPTH = 8 }; /* rows a power of two apart share a cache set, which holds eight */

RQ_INLINE __m256d load_reals(rq_reals values, size_t i) {
  const rq_dtype dtype = values.dtype;
  const void *at = (const char *)values.data + i * rq_dtype_size(dtype);
  if (dtype == RQ_FLOAT32) return _mm256_cvtps_pd(_mm_loadu_ps(at));
  const __m128i codes = dtype == RQ_INT8    ? _mm_cvtepi8_epi32(_mm_loadu_si32(at))
                        : dtype == RQ_UINT8 ? _mm_cvtepu8_epi32(_mm_loadu_si32(at))
                                            : _mm_cvtepi16_epi32(_mm_loadu_si64(at));
  return values.scale * (_mm256_cvtepi32_pd(codes) - values.zero_point);
}

static void add_to(double *total, __m256d x) { _mm256_storeu_pd(total, _mm256_loadu_pd(total) + x); }

static void widen(double *min, double *max, __m256d least, __m256d greatest) {
  _mm256_storeu_pd(min, _mm256_min_pd(least, _mm256_loadu_pd(min)));
  _mm256_storeu_pd(max, _mm256_max_pd(greatest, _mm256_loadu_pd(max)));
}

RQ_INLINE void add_clipping(const rq_tally *tally, double *lanes, rq_reals reference, size_t begin,
                            size_t end) {
  for (size_t i = begin; i < end; i += tally->width) {
    const __m256d r = load_reals(reference, i);
    const __m256d excess =
        _mm256_min_pd(_mm256_set1_pd(tally->high), _mm256_max_pd(_mm256_set1_pd(tally->low), r)) - r;
    const __m256d outside = _mm256_cmp_pd(excess, _mm256_setzero_pd(), _CMP_NEQ_OQ);
    add_to(lanes + RQ_CLIPPED * tally->width, _mm256_and_pd(outside, _mm256_set1_pd(1)));
    add_to(lanes + RQ_CLIP_NOISE * tally->width, _mm256_and_pd(outside, excess * excess));
  }
}

/* Adds the values at begin, begin + width, ... below `end`, and the three after each. */
RQ_INLINE void add_column(const rq_tally *tally, bool all, double *lanes, rq_reals reference,
                          rq_reals candidate, size_t begin, size_t end) {
  const size_t width = tally->width;
  __m256d signal = _mm256_loadu_pd(lanes + RQ_SIGNAL * width),
          noise = _mm256_loadu_pd(lanes + RQ_NOISE * width);
  __m256d offset = all ? _mm256_loadu_pd(lanes + RQ_OFFSET * width) : _mm256_setzero_pd();
  __m256d r_min = _mm256_set1_pd(INFINITY), r_max = -r_min, c_min = r_min, c_max = r_max;
  size_t rows = 0;
  for (size_t i = begin; i < end; i += width, rows++) {
    const __m256d r = load_reals(reference, i), c = load_reals(candidate, i);
    signal += r * r;
    noise += (c - r) * (c - r);
    offset += c - r;
    r_min = _mm256_min_pd(r, r_min), r_max = _mm256_max_pd(r, r_max);
    c_min = _mm256_min_pd(c, c_min), c_max = _mm256_max_pd(c, c_max);
  }
  _mm256_storeu_pd(lanes + RQ_SIGNAL * width, signal);
  _mm256_storeu_pd(lanes + RQ_NOISE * width, noise);
  if (!all) return;
  _mm256_storeu_pd(lanes + RQ_OFFSET * width, offset);
  add_to(lanes + RQ_COUNT * width, _mm256_set1_pd((double)rows));
  widen(lanes + RQ_REFERENCE_MIN * width, lanes + RQ_REFERENCE_MAX * width, r_min, r_max);
  widen(lanes + RQ_CANDIDATE_MIN * width, lanes + RQ_CANDIDATE_MAX * width, c_min, c_max);
  if (_mm256_movemask_pd((__m256d)((r_min < tally->low) | (r_max > tally->high))))
    add_clipping(tally, lanes, reference, begin, end);
}

/* `count` is a multiple of the width. The types repeat the operands', as constants where speed matters. */
RQ_INLINE void add_rows(rq_tally tally, size_t count, rq_reals reference, rq_dtype reference_type,
                        rq_reals candidate, rq_dtype candidate_type) {
  reference.dtype = reference_type, candidate.dtype = candidate_type;
  for (size_t first = 0; first < count; first += DEPTH * tally.width) {
    const size_t end = rq_min_size(count, first + DEPTH * tally.width);
    for (size_t lane = 0; lane < tally.width; lane += LANES) {
      if (tally.rows == RQ_ALL_ROWS)
        add_column(&tally, true, tally.totals + lane, reference, candidate, first + lane, end);
      else
        add_column(&tally, false, tally.totals + lane, reference, candidate, first + lane, end);
    }
  }
}

static rq_reals after(rq_reals values, size_t count) {
  values.data = (const char *)values.data + count * rq_dtype_size(values.dtype);
  return values;
}

void rq_tally_avx2(const rq_tally *tally, size_t count, const rq_reals *reference,
                   const rq_reals *candidate) {
  assert(tally->width >= 1 && (tally->rows == RQ_ERROR_ROWS || tally->rows == RQ_ALL_ROWS));
  const rq_dtype r = reference->dtype, c = candidate->dtype;
  const bool suits = rq_dtype_in(r, RQ_F32 | RQ_CODES) && rq_dtype_in(c, RQ_F32 | RQ_CODES);
  const size_t whole = suits && tally->width % LANES == 0 ? count - count % tally->width : 0;
  if (r == RQ_FLOAT32 && c == RQ_INT8)
    add_rows(*tally, whole, *reference, RQ_FLOAT32, *candidate, RQ_INT8);
  else
    add_rows(*tally, whole, *reference, r, *candidate, c);
  const rq_reals r_rest = after(*reference, whole), c_rest = after(*candidate, whole);
  rq_tally_scalar(tally, count - whole, &r_rest, &c_rest);
}
