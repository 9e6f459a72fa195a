/* Chooses an integer depthwise microkernel and packs the weights for it. */
#ifndef RQ_KERNELS_CONV_DEPTHWISE_LAYOUT_H
#define RQ_KERNELS_CONV_DEPTHWISE_LAYOUT_H

#include "kernels/conv.h"
#include "kernels/conv/depthwise_kernels.h"

/* The packed form of 16 channels is this header, then a filter for each digit.
 *
 * A block is wide if its sums may not fit 32 bits. Its filters then have no bias, and each holds one base-256
 * digit of the weights, lowest first, so that their own sums do fit.
 * Other blocks use the first filter only. */
typedef struct {
  rq_epilogue epilogue;
  bool wide;
  int64_t wide_bias[RQ_CHANNEL_GROUP];
} rq_depthwise_block;

typedef struct {
  const rq_depthwise_kernel *kernel;
  rq_cpu cpu;
  size_t cell_taps, row_cells; /* the taps that one cell serves, and the cells in a row of a window */
  size_t digits, filter_bytes, block_bytes;
} rq_depthwise_layout;

static inline rq_depthwise_filter *rq_filter_of(const rq_depthwise_layout *layout,
                                                const rq_depthwise_block *block, size_t digit) {
  return (rq_depthwise_filter *)((const char *)(block + 1) + digit * layout->filter_bytes);
}

/* False if no kernel takes `conv`. */
bool rq_choose_depthwise_layout(const rq_conv *conv, rq_cpu cpu, rq_depthwise_layout *layout);

void rq_pack_depthwise(const rq_conv *conv, const rq_depthwise_layout *layout, void *packed);

#endif
