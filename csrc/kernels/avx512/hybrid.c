/* Dynamic-range quantization, on AVX-512. As on AVX2, the order of operands decides what becomes of NaN. */
#include "kernels/hybrid.h"

#include <immintrin.h>

#include "base/dtype.h"
#include "base/numbers.h"
#include "kernels/inline.h"

enum { LANES = 16, ALL_LANES = 0xffff };

RQ_INLINE __mmask16 first_lanes(size_t count) { return (__mmask16)((1U << count) - 1); }

RQ_INLINE void quantize(__mmask16 lanes, const float *values, rq_dynamic_parameters parameters,
                        rq_dtype dtype, void *codes) {
  __m512 steps = _mm512_mul_ps(_mm512_maskz_loadu_ps(lanes, values), _mm512_set1_ps(parameters.inverse));
  steps = _mm512_max_ps(steps, _mm512_set1_ps((float)(INT8_MIN - parameters.zero_point)));
  steps = _mm512_min_ps(steps, _mm512_set1_ps((float)(INT8_MAX - parameters.zero_point)));
  const __m512 half = _mm512_or_ps(_mm512_and_ps(steps, _mm512_set1_ps(-0.0F)), _mm512_set1_ps(0.5F));
  const __m512i whole =
      parameters.ties_to_even ? _mm512_cvtps_epi32(steps) : _mm512_cvttps_epi32(_mm512_add_ps(steps, half));
  if (dtype == RQ_INT16)
    _mm512_mask_cvtepi32_storeu_epi16(codes, lanes, whole);
  else
    _mm512_mask_cvtepi32_storeu_epi8(
        codes, lanes, _mm512_add_epi32(whole, _mm512_set1_epi32(rq_hybrid_zero(&parameters, dtype))));
}

void rq_hybrid_quantize_avx512(size_t count, const float *values, const rq_dynamic_parameters *parameters,
                               rq_dtype dtype, void *codes) {
  const rq_dynamic_parameters own = *parameters;
  const size_t size = rq_dtype_size(dtype);
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    quantize(ALL_LANES, values + i, own, dtype, (char *)codes + i * size);
  if (i < count) quantize(first_lanes(count - i), values + i, own, dtype, (char *)codes + i * size);
}

RQ_INLINE void scale(__mmask16 lanes, float *row, size_t c, const rq_hybrid_scaling *scaling) {
  __m512i sums = _mm512_maskz_loadu_epi32(lanes, row + c);
  if (scaling->weight_sums)
    sums =
        _mm512_sub_epi32(sums, _mm512_mullo_epi32(_mm512_set1_epi32(scaling->zero_point),
                                                  _mm512_maskz_loadu_epi32(lanes, scaling->weight_sums + c)));
  const __m512 factors = _mm512_mul_ps(_mm512_set1_ps(scaling->scale),
                                       _mm512_maskz_loadu_ps(lanes, scaling->channel_scales + c));
  __m512 real = _mm512_mul_ps(_mm512_cvtepi32_ps(sums), factors);
  if (scaling->bias) real = _mm512_add_ps(real, _mm512_maskz_loadu_ps(lanes, scaling->bias + c));
  real = _mm512_max_ps(_mm512_set1_ps(scaling->bounds.min), real);
  _mm512_mask_storeu_ps(row + c, lanes, _mm512_min_ps(_mm512_set1_ps(scaling->bounds.max), real));
}

void rq_hybrid_scale_avx512(size_t rows, void *data, const rq_hybrid_scaling *scaling) {
  const rq_hybrid_scaling own = *scaling;
  for (float *row = data; rows; rows--, row += own.channels) {
    size_t c = 0;
    for (; c + LANES <= own.channels; c += LANES) scale(ALL_LANES, row, c, &own);
    if (c < own.channels) scale(first_lanes(own.channels - c), row, c, &own);
  }
}
