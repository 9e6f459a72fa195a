/* Reads the weights of up to 16 channels a step at a time, and keeps the totals that their panel needs.
 * A step is 64 int16 values, [channel][4], with the zero points taken off. */
#ifndef RQ_KERNELS_CONV_PACKER_H
#define RQ_KERNELS_CONV_PACKER_H

#include "kernels/gemm.h"

enum { RQ_STEP_WEIGHTS = RQ_GEMM_STEP * RQ_CHANNEL_GROUP };

typedef struct {
  const rq_conv *conv;
  size_t first, count; /* channels */
  size_t channel_stride, value_stride;
  int16_t zero_points[RQ_STEP_WEIGHTS];
  int32_t sum[RQ_STEP_WEIGHTS], magnitude[RQ_STEP_WEIGHTS];
  int64_t wide_sum[RQ_CHANNEL_GROUP]; /* instead of those two, for int16 weights */
} rq_packer;

void rq_start_packer(rq_packer *packer, const rq_conv *conv, size_t first, size_t count);

/* int16 weights are too large to sum in 32 bits, so they are read as two digits in base 256. */
static inline size_t rq_weight_digits(const rq_conv *conv) { return conv->weight_type == RQ_INT16 ? 2 : 1; }

/* Reads `values` weights, 0 to 4, of each channel from its `index`th on; the rest of the step is 0. Read each
 * digit of each weight once. */
void rq_read_step(rq_packer *packer, size_t index, size_t values, size_t digit, int16_t *restrict step);

/* Writes a step in the int8 form. Each weight then exceeds its true value by -rq_term_factor(). */
void rq_write_bytes(const rq_packer *packer, const int16_t *restrict step, uint8_t *restrict to);

static inline int32_t rq_term_factor(const rq_packer *packer, size_t channel) {
  return (packer->conv->weight_type == RQ_UINT8 ? 128 : 0) - packer->zero_points[RQ_GEMM_STEP * channel];
}

/* Per channel, in two parts, the products of weights that a paired kernel adds unasked. */
typedef struct {
  uint32_t parts[2 * RQ_CHANNEL_GROUP];
} rq_weight_pairs;

/* Writes a step in the int16 form. */
void rq_write_words(const int16_t *restrict step, int16_t *restrict to, rq_weight_pairs *restrict pairs);

static inline int32_t rq_paired_bias(int32_t bias, const rq_weight_pairs *pairs, size_t channel) {
  return (int32_t)((uint32_t)bias - pairs->parts[2 * channel] - pairs->parts[2 * channel + 1]);
}

/* After the last step: gives the epilogue, and the 16 biases for inputs that keep `staged_zero_point`. */
void rq_finish_packer(const rq_packer *packer, int32_t staged_zero_point, rq_cpu cpu, rq_epilogue *epilogue,
                      int64_t *bias);

#endif
