/* Chooses an integer depthwise microkernel and packs the weights for it. */
#ifndef RQ_KERNELS_CONV_DEPTHWISE_LAYOUT_H
#define RQ_KERNELS_CONV_DEPTHWISE_LAYOUT_H

#include "kernels/conv.h"
#include "kernels/conv/depthwise/microkernels.h"

/* A panel, the packed form of one channel group, is this header, then a filter for each digit.
 *
 * A panel is wide if its sums may not fit 32 bits. Its filters then have no bias, and each holds one
 * base-256 digit of the weights, lowest first, so that their own sums do fit. Other panels use the first
 * filter only. */
typedef struct {
  rq_epilogue epilogue;
  bool wide;
  int64_t wide_bias[RQ_CHANNEL_GROUP];
} rq_depthwise_panel;

typedef struct {
  const rq_depthwise_kernel *kernel;
  rq_cpu cpu;
  size_t cell_taps, row_cells; /* the taps that one cell serves, and the cells in a row of a window */
  size_t digits, filter_bytes, panel_bytes;
} rq_depthwise_layout;

static inline rq_depthwise_filter *rq_filter_of(const rq_depthwise_layout *layout,
                                                const rq_depthwise_panel *panel, size_t digit) {
  return (rq_depthwise_filter *)((const char *)(panel + 1) + digit * layout->filter_bytes);
}

/* False if no kernel takes `conv`. */
bool rq_choose_depthwise_layout(const rq_conv *conv, rq_cpu cpu, rq_depthwise_layout *layout);

void rq_pack_depthwise(const rq_conv *conv, const rq_depthwise_layout *layout, void *packed);

#endif
