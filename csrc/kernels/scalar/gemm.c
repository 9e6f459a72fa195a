/* The portable integer GEMM microkernel, on int16, and the portable conversions for staging. */
#include "kernels/conv/integer/microkernels.h"

#include <string.h>

void rq_widen_scalar(const void *from, size_t count, uint8_t flip, void *to) {
  for (size_t i = 0; i < count; i++) ((int16_t *)to)[i] = (int8_t)(((const uint8_t *)from)[i] ^ flip);
}

void rq_flip_scalar(const void *from, size_t count, uint8_t flip, void *to) {
  for (size_t i = 0; i < count; i++) ((uint8_t *)to)[i] = ((const uint8_t *)from)[i] ^ flip;
}

/* Keeps the two values of a pair apart until the end, which leaves a loop that compilers vectorize. */
void rq_gemm_int16_scalar(const rq_gemm_rows *a, const rq_gemm_panels *w, int32_t *sums) {
  rq_assert_gemm(a, w, sums);
  for (size_t r = 0; r < a->count; r++, sums += RQ_CHANNEL_GROUP) {
    uint32_t halves[2 * RQ_CHANNEL_GROUP] = {0};
    const int16_t *weights = (const int16_t *)w->weights;
    for (size_t s = 0; s < a->depth_groups; s++, weights += RQ_DEPTH_GROUP * RQ_CHANNEL_GROUP) {
      const char *values = a->rows[r] + a->offsets[s];
      int16_t first[2 * RQ_CHANNEL_GROUP], last[2 * RQ_CHANNEL_GROUP];
      for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) {
        memcpy(first + 2 * c, values, 4);
        memcpy(last + 2 * c, values + 4, 4);
      }
      for (size_t i = 0; i < 2 * RQ_CHANNEL_GROUP; i++)
        halves[i] +=
            (uint32_t)(first[i] * weights[i]) + (uint32_t)(last[i] * weights[2 * RQ_CHANNEL_GROUP + i]);
    }
    for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++)
      sums[c] = (int32_t)((uint32_t)w->start->bias[c] + halves[2 * c] + halves[2 * c + 1]);
  }
}
