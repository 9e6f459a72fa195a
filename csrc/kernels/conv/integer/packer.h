/* The part of weight packing that the integer GEMM and Winograd engines have in common. A packer reads the
 * weights of one channel group, a depth group at a time, as 64 int16 values, [channel][4], with the zero
 * points taken off. Meanwhile it totals each channel's weights, for the correction to the bias, and their
 * magnitudes, which bound the accumulators and so decide how the epilogue may requantize.
 *
 * Call order: start; for each depth group, read it and write it in the microkernel's form; finish. */
#ifndef RQ_KERNELS_CONV_INTEGER_PACKER_H
#define RQ_KERNELS_CONV_INTEGER_PACKER_H

#include "kernels/conv/integer/microkernels.h"

enum { RQ_DEPTH_GROUP_WEIGHTS = RQ_DEPTH_GROUP * RQ_CHANNEL_GROUP };

typedef struct {
  const rq_conv *conv;
  size_t first, count; /* channels */
  size_t channel_stride, value_stride;
  int16_t zero_points[RQ_DEPTH_GROUP_WEIGHTS];
  int32_t sum[RQ_DEPTH_GROUP_WEIGHTS], magnitude[RQ_DEPTH_GROUP_WEIGHTS];
  int64_t wide_sum[RQ_CHANNEL_GROUP]; /* instead of those two, for int16 weights */
} rq_packer;

void rq_start_packer(rq_packer *packer, const rq_conv *conv, size_t first, size_t count);

/* int16 weights are too large to sum in 32 bits, so they are read as two digits in base 256. */
static inline size_t rq_weight_digits(const rq_conv *conv) { return conv->weight_type == RQ_INT16 ? 2 : 1; }

/* Reads `values` weights, 0 to 4, of each channel from its `index`th on; the rest of the depth group is 0.
 * Read each digit of each weight once. */
void rq_read_depth_group(rq_packer *packer, size_t index, size_t values, size_t digit,
                         int16_t *restrict weights);

/* Writes a depth group in the int8 form. A weight less its zero point may not fit a byte, so the codes are
 * stored as they are, uint8 ones less 128. The true weight is the stored one plus rq_term_factor(). */
void rq_write_bytes(const rq_packer *packer, const int16_t *restrict weights, uint8_t *restrict to);

static inline int32_t rq_term_factor(const rq_packer *packer, size_t channel) {
  return (packer->conv->weight_type == RQ_UINT8 ? 128 : 0) - packer->zero_points[RQ_DEPTH_GROUP * channel];
}

/* A paired microkernel's sums are too large by w0 w2 + w1 w3 for each depth group, and with the signs apart
 * they exceed the true ones by the sum of the negative weights (see rq_gemm_fn). That depends on the weights
 * alone, so packing totals it, in two parts per channel, and takes it off the bias. */
typedef struct {
  uint32_t parts[2 * RQ_CHANNEL_GROUP];
} rq_excess;

/* Write a depth group in the int16 form, and with the signs apart. */
void rq_write_words(const int16_t *restrict weights, int16_t *restrict to, rq_excess *restrict if_paired);
void rq_write_signs_apart(const int16_t *restrict weights, uint8_t *restrict to, rq_excess *restrict excess);

static inline int32_t rq_less_excess(int32_t bias, const rq_excess *excess, size_t channel) {
  return (int32_t)((uint32_t)bias - excess->parts[2 * channel] - excess->parts[2 * channel + 1]);
}

/* After the last depth group: gives the epilogue, and the 16 biases with `staged_zero_point` times the sum of
 * the weights taken off, since microkernels multiply inputs that still hold their zero point. */
void rq_finish_packer(const rq_packer *packer, int32_t staged_zero_point, rq_cpu cpu, rq_epilogue *epilogue,
                      int64_t *bias);

#endif
