/* Softmax of 8-bit codes, on AVX-512.
 *
 * The 256 weights fill 16 vectors, so eight permutations of two look all of them up, and the top three bits
 * of a distance choose among those. Masks take a row's end, however short the row. */
#include "kernels/softmax.h"

#include <immintrin.h>

#include "kernels/avx2/lanes.h"
#include "kernels/contract.h"

/* This many weights of at most 2^19 are added in 32 bits before the sum is widened. */
enum { LANES = 16, SAFE_RUN = 1 << 11 };

static __mmask16 lanes_left(size_t count) { return (__mmask16)((1U << rq_min_size(count, LANES)) - 1); }

RQ_INLINE __m512i look_up(const int32_t *table, __m512i index) {
  __m512i found[RQ_DISTANCES / (2 * LANES)];
  RQ_UNROLLED
  for (size_t i = 0; i < RQ_DISTANCES / (2 * LANES); i++, table += 2 * LANES)
    found[i] = _mm512_permutex2var_epi32(_mm512_loadu_si512(table), index, _mm512_loadu_si512(table + LANES));
  RQ_UNROLLED
  for (int bit = 2 * LANES; bit < RQ_DISTANCES; bit *= 2) {
    const __mmask16 is_set = _mm512_test_epi32_mask(index, _mm512_set1_epi32(bit));
    RQ_UNROLLED
    for (int i = 0; i < RQ_DISTANCES / bit / 2; i++)
      found[i] = _mm512_mask_blend_epi32(is_set, found[2 * i], found[2 * i + 1]);
  }
  return found[0];
}

/* Only the low byte of a distance is looked at, so both types subtract alike. */
static uint64_t weigh(const rq_softmax8 *softmax, size_t length, const uint8_t *in, int32_t top,
                      int32_t *weights) {
  uint64_t sum = 0;
  for (size_t i = 0; i < length;) {
    __m512i run = _mm512_setzero_si512();
    for (const size_t end = rq_min_size(length, i + SAFE_RUN); i < end; i += LANES) {
      const __mmask16 fresh = lanes_left(length - i);
      const __m512i codes = _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(fresh, in + i));
      const __m512i found = look_up(softmax->weights, _mm512_sub_epi32(_mm512_set1_epi32(top), codes));
      _mm512_store_si512(weights + i, found);
      const __m512i rounded = _mm512_add_epi32(found, _mm512_set1_epi32(1 << (RQ_WEIGHT_SHIFT - 1)));
      run = _mm512_mask_add_epi32(run, fresh, run, _mm512_srli_epi32(rounded, RQ_WEIGHT_SHIFT));
    }
    sum += (uint32_t)_mm512_reduce_add_epi32(run);
  }
  return sum;
}

RQ_INLINE __m512i apply_fraction(rq_fraction fraction, __m512i x) {
  const __m512i factor = _mm512_set1_epi32((int32_t)fraction.factor),
                shift = _mm512_set1_epi64(fraction.shift);
  const __m512i offset = _mm512_set1_epi64((int64_t)fraction.offset);
  const __m512i even = _mm512_add_epi64(_mm512_mul_epu32(x, factor), offset);
  const __m512i odd = _mm512_add_epi64(_mm512_mul_epu32(_mm512_srli_epi64(x, 32), factor), offset);
  return _mm512_mask_shuffle_epi32(_mm512_srlv_epi64(even, shift), 0xaaaa, _mm512_srlv_epi64(odd, shift),
                                   (_MM_PERM_ENUM)0xa0);
}

rq_code_totals rq_weigh8_avx512(const rq_softmax8 *softmax, size_t length, rq_dtype dtype, const void *in,
                                int32_t *weights) {
  assert(length >= 1 && rq_is_aligned(weights));
  const int32_t top = length < 8         ? rq_greatest_code(dtype, length, in)
                      : dtype == RQ_INT8 ? rq_avx2_greatest_code(RQ_INT8, length, in)
                                         : rq_avx2_greatest_code(RQ_UINT8, length, in);
  return (rq_code_totals){top, weigh(softmax, length, in, top, weights)};
}

void rq_normalize_avx512(rq_fraction fraction, size_t length, const int32_t *weights, int32_t zero_point,
                         rq_dtype dtype, void *out) {
  const __m512i min = _mm512_set1_epi32(zero_point), max = _mm512_set1_epi32(rq_dtype_max(dtype));
  for (size_t i = 0; i < length; i += LANES) {
    const __m512i codes = _mm512_min_epi32(
        _mm512_add_epi32(apply_fraction(fraction, _mm512_load_si512(weights + i)), min), max);
    if (dtype == RQ_INT16)
      _mm256_mask_storeu_epi16((int16_t *)out + i, lanes_left(length - i), _mm512_cvtepi32_epi16(codes));
    else
      _mm_mask_storeu_epi8((int8_t *)out + i, lanes_left(length - i), _mm512_cvtepi32_epi8(codes));
  }
}
