/* Byte look-up in a table of 256, on AVX2.
 *
 * A byte shuffle looks up 16 entries, and gives 0 for a negative index. Taking 16 off the index again and
 * again therefore selects from row 0 up to the index's own row, and from none after it. Each row is stored
 * XORed with the one before, so all but the last cancel. The table's two halves share the indices. */
#include "kernels/lookup.h"

#include <immintrin.h>

enum { HALF_ROWS = 8 };

static void load_differences(const uint8_t *half, __m256i *rows) {
  __m256i previous = _mm256_setzero_si256();
  for (int r = 0; r < HALF_ROWS; r++) {
    const __m256i row = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(half + 16 * r)));
    rows[r] = _mm256_xor_si256(row, previous);
    previous = row;
  }
}

void rq_lookup_avx2(const uint8_t *table, size_t count, const uint8_t *in, uint8_t *out) {
  __m256i lower_rows[HALF_ROWS], upper_rows[HALF_ROWS];
  load_differences(table, lower_rows);
  load_differences(table + RQ_LOOKUP_ENTRIES / 2, upper_rows);
  size_t i = 0;
  for (; i + 32 <= count; i += 32) {
    const __m256i bytes = _mm256_loadu_si256((const __m256i *)(in + i));
    __m256i index = _mm256_and_si256(bytes, _mm256_set1_epi8(0x7f));
    __m256i lower = _mm256_setzero_si256(), upper = lower;
    for (int r = 0; r < HALF_ROWS; r++) {
      lower = _mm256_xor_si256(lower, _mm256_shuffle_epi8(lower_rows[r], index));
      upper = _mm256_xor_si256(upper, _mm256_shuffle_epi8(upper_rows[r], index));
      index = _mm256_subs_epi8(index, _mm256_set1_epi8(16));
    }
    _mm256_storeu_si256((__m256i *)(out + i), _mm256_blendv_epi8(lower, upper, bytes));
  }
  rq_lookup_scalar(table, count - i, in + i, out + i);
}
