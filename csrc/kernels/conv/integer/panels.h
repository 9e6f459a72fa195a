/* The packed weights of the integer indirect GEMM. There is a panel for each phase, each group of the
 * convolution and each 16 output channels, in that order. A panel holds all that its channels need in one
 * piece of memory: the requantization constants, the bias, then the weights. */
#ifndef RQ_KERNELS_CONV_INTEGER_PANELS_H
#define RQ_KERNELS_CONV_INTEGER_PANELS_H

#include "kernels/conv/integer/packer.h"

/* The depth groups of its weights follow: all those of the low digit first, if there are two. */
typedef struct {
  rq_epilogue epilogue;
  union {
    rq_gemm_start start;
    int64_t wide_bias[RQ_CHANNEL_GROUP]; /* if rq_panel_is_wide */
  };
} rq_panel;

/* Whether its sums may not fit 32 bits, and so are added up in parts, by kernels/wide.h. */
static inline bool rq_panel_is_wide(const rq_conv *conv, const rq_panel *panel) {
  return rq_weight_digits(conv) > 1 || (conv->wide_accumulator && panel->epilogue.scaling == RQ_SCALE_ANY);
}

/* The depth of one phase. Taps that are adjacent in the staged input make one run; each run is padded to
 * whole depth groups with weights that count as zero. */
typedef struct {
  rq_taps rows, cols;
  size_t run_taps, run_depth_groups, depth_groups;
  size_t panel_bytes;
  bool empty; /* no tap reaches it, so it has one depth group of zeros */
} rq_phase;

rq_phase rq_phase_of(const rq_conv *conv, const rq_grid *grid, const rq_gemm_kernel *kernel, size_t row_phase,
                     size_t col_phase);

static inline size_t rq_group_panels(const rq_conv *conv) {
  return rq_divide_up(conv->out_channels / conv->groups, RQ_CHANNEL_GROUP);
}

/* How `kernel` wants the input. Values keep their zero point, which the packed bias corrects for. */
rq_staging rq_staging_for(const rq_conv *conv, const rq_gemm_kernel *kernel);

size_t rq_panels_bytes(const rq_conv *conv, const rq_grid *grid, const rq_gemm_kernel *kernel);
void rq_pack_panels(const rq_conv *conv, const rq_grid *grid, const rq_gemm_kernel *kernel, rq_cpu cpu,
                    void *packed);

#endif
