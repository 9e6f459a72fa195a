/* The integer LSTM and SVDF kernels, on AVX2.
 *
 * Eight cells at a time, each in 32 bits. The scalar kernels take what is left. */
#include "kernels/recurrent.h"

#include <immintrin.h>

#include "base/dtype.h"

enum { LANES = 8 };

static __m256i load_sums(const int32_t *from) { return _mm256_loadu_si256((const __m256i *)from); }
static __m128i load_codes(const int16_t *from) { return _mm_loadu_si128((const __m128i *)from); }

static __m256i clamp(__m256i x, int32_t min, int32_t max) {
  return _mm256_min_epi32(_mm256_max_epi32(x, _mm256_set1_epi32(min)), _mm256_set1_epi32(max));
}

static __m128i narrow(__m256i x) {
  return _mm_packs_epi32(_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1));
}

/* Each lane holds its value in the low half, and 0 in the high one. */
static __m256i curve_at(const rq_curve16 *curve, __m256i codes) {
  const __m256i pairs = _mm256_i32gather_epi32((const int *)(curve->at - INT16_MIN), codes, sizeof(int16_t));
  return _mm256_blend_epi16(pairs, _mm256_setzero_si256(), 0xaa);
}

/* Rescales the products of the lanes' low halves. The high halves of `gate` are 0. */
static inline __m256i rescale_product(__m256i gate, __m256i value, rq_multiplier m, bool once) {
  const int left = m.exponent > 0 ? m.exponent % 32 : 0, right = m.exponent > 0 ? 0 : -m.exponent;
  const __m256i x = _mm256_sllv_epi32(_mm256_madd_epi16(gate, value), _mm256_set1_epi32(left));
  const __m256i mantissa = _mm256_set1_epi32(m.mantissa),
                half = _mm256_set1_epi64x(once && right ? 0 : 1 << 30);
  const __m256i even = _mm256_add_epi64(_mm256_mul_epi32(x, mantissa), half);
  const __m256i odd = _mm256_add_epi64(_mm256_mul_epi32(_mm256_srli_epi64(x, 32), mantissa), half);
  const __m256i high = _mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xaa);
  const __m256i tie = _mm256_set1_epi32((int32_t)((1ULL << right) / 2));
  if (once) return _mm256_srav_epi32(_mm256_add_epi32(high, tie), _mm256_set1_epi32(right));
  const __m256i size = _mm256_add_epi32(_mm256_abs_epi32(high), tie);
  return _mm256_sign_epi32(_mm256_srlv_epi32(size, _mm256_set1_epi32(right)), high);
}

void rq_add_gate_avx2(size_t count, const int32_t *terms, int32_t *sums) {
  size_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    const __m256i sum = _mm256_add_epi32(load_sums(sums + i), load_sums(terms + i));
    _mm256_storeu_si256((__m256i *)(sums + i), clamp(sum, INT16_MIN, INT16_MAX));
  }
  rq_add_gate_scalar(count - i, terms + i, sums + i);
}

void rq_update_cells_avx2(const rq_lstm_cell *cell, size_t count, const int32_t *input, const int32_t *forget,
                          const int32_t *candidate, int16_t *cells) {
  const rq_lstm_cell c = *cell;
  const __m128i min = _mm_set1_epi16((int16_t)c.cell_min), max = _mm_set1_epi16((int16_t)c.cell_max);
  size_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    const __m256i forget_gate = curve_at(c.logistic, load_sums(forget + i));
    const __m256i input_gate = input ? curve_at(c.logistic, load_sums(input + i))
                                     : _mm256_sub_epi32(_mm256_set1_epi32(INT16_MAX), forget_gate);
    const __m256i kept =
        rescale_product(forget_gate, _mm256_cvtepi16_epi32(load_codes(cells + i)), c.keep, c.rounds_once);
    const __m256i admitted =
        rescale_product(input_gate, curve_at(c.tanh, load_sums(candidate + i)), c.admit, c.rounds_once);
    const __m128i sum = _mm_adds_epi16(narrow(kept), narrow(admitted));
    _mm_storeu_si128((__m128i *)(cells + i), _mm_min_epi16(_mm_max_epi16(sum, min), max));
  }
  rq_update_cells_scalar(cell, count - i, input ? input + i : NULL, forget + i, candidate + i, cells + i);
}

void rq_emit_hidden_avx2(const rq_lstm_cell *cell, size_t count, const int32_t *output, const int16_t *cells,
                         void *hidden) {
  const rq_lstm_cell c = *cell;
  const int32_t zero_point = c.hidden_zero_point;
  const size_t size = rq_dtype_size(c.hidden_type);
  char *to = hidden;
  size_t i = 0;
  for (; i + LANES <= count; i += LANES, to += LANES * size) {
    const __m256i squashed = curve_at(c.cell_tanh, _mm256_cvtepi16_epi32(load_codes(cells + i)));
    const __m256i scaled =
        rescale_product(curve_at(c.logistic, load_sums(output + i)), squashed, c.emit, c.rounds_once);
    const __m256i centred = clamp(scaled, c.hidden_min - zero_point, c.hidden_max - zero_point);
    const __m128i codes = narrow(_mm256_add_epi32(centred, _mm256_set1_epi32(zero_point)));
    if (size == 1)
      _mm_storel_epi64((__m128i *)to, _mm_packs_epi16(codes, codes));
    else
      _mm_storeu_si128((__m128i *)to, codes);
  }
  rq_emit_hidden_scalar(cell, count - i, output + i, cells + i, to);
}

/* Rows are short, so four are summed together, and share the additions across lanes. A row's last vector
 * overlaps the one before it, with the repeated codes masked off. */
void rq_dot_rows_avx2(size_t rows, size_t depth, const int16_t *a, const int16_t *b, int32_t *sums) {
  const size_t whole = (depth - 1) / LANES * LANES, last = depth - LANES;
  const __m128i fresh =
      _mm_cmpgt_epi16(_mm_set1_epi16((int16_t)(depth - whole)), _mm_setr_epi16(7, 6, 5, 4, 3, 2, 1, 0));
  size_t r = 0;
  for (; depth >= LANES && r + 4 <= rows; r += 4, a += 4 * depth, b += 4 * depth) {
    __m128i parts[4];
    for (size_t k = 0; k < 4; k++)
      parts[k] = _mm_madd_epi16(_mm_and_si128(load_codes(a + k * depth + last), fresh),
                                load_codes(b + k * depth + last));
    for (size_t i = 0; i < whole; i += LANES)
      for (size_t k = 0; k < 4; k++)
        parts[k] = _mm_add_epi32(
            parts[k], _mm_madd_epi16(load_codes(a + k * depth + i), load_codes(b + k * depth + i)));
    const __m128i four =
        _mm_hadd_epi32(_mm_hadd_epi32(parts[0], parts[1]), _mm_hadd_epi32(parts[2], parts[3]));
    _mm_storeu_si128((__m128i *)(sums + r), _mm_add_epi32(four, _mm_loadu_si128((__m128i *)(sums + r))));
  }
  rq_dot_rows_scalar(rows - r, depth, a, b, sums + r);
}
