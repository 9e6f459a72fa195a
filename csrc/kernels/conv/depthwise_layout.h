/* Chooses an integer depthwise microkernel and packs the weights for it. */
#ifndef RQ_KERNELS_CONV_DEPTHWISE_LAYOUT_H
#define RQ_KERNELS_CONV_DEPTHWISE_LAYOUT_H

#include "kernels/conv.h"
#include "kernels/conv/depthwise_kernels.h"

typedef struct {
  const rq_depthwise_kernel *kernel;
  rq_cpu cpu;
  size_t cell_taps, row_cells; /* the taps that one cell serves, and the cells in a row of a window */
  size_t block_bytes;          /* from one rq_depthwise_block to the next */
} rq_depthwise_layout;

/* False if no kernel takes `conv`. */
bool rq_choose_depthwise_layout(const rq_conv *conv, rq_cpu cpu, rq_depthwise_layout *layout);

void rq_pack_depthwise(const rq_conv *conv, const rq_depthwise_layout *layout, void *packed);

#endif
