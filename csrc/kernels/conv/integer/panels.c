/* Sizes and packs the panels of the integer indirect GEMM. */
#include "kernels/conv/integer/panels.h"

#include <string.h>

#include "base/dtype.h"

static size_t depth_group_bytes(const rq_gemm_kernel *kernel) {
  return RQ_DEPTH_GROUP_WEIGHTS *
         (kernel->variant == RQ_GEMM_SIGNS_APART ? 2 : rq_dtype_size(kernel->weight_type));
}

rq_phase rq_phase_of(const rq_conv *conv, const rq_grid *grid, const rq_gemm_kernel *kernel, size_t row_phase,
                     size_t col_phase) {
  rq_phase phase = {.rows = rq_phase_taps(grid, &grid->rows, row_phase),
                    .cols = rq_phase_taps(grid, &grid->cols, col_phase)};
  phase.empty = !phase.rows.count || !phase.cols.count;
  if (phase.empty) phase.rows = phase.cols = (rq_taps){.count = 1};
  const size_t depth = phase.empty ? 1 : conv->in_channels / conv->groups;
  const bool adjacent = depth == conv->in_channels && !grid->transposed && grid->cols.dilation == 1;
  phase.run_taps = adjacent ? phase.cols.count : 1;
  phase.run_depth_groups = rq_divide_up(phase.run_taps * depth, RQ_DEPTH_GROUP);
  if (kernel->variant == RQ_GEMM_EIGHT_DEEP) phase.run_depth_groups += phase.run_depth_groups % 2;
  phase.depth_groups = phase.rows.count * (adjacent ? 1 : phase.cols.count) * phase.run_depth_groups;
  phase.panel_bytes =
      sizeof(rq_panel) + rq_weight_digits(conv) * phase.depth_groups * depth_group_bytes(kernel);
  return phase;
}

rq_staging rq_staging_for(const rq_conv *conv, const rq_gemm_kernel *kernel) {
  rq_staging staging = {.input_size = rq_dtype_size(conv->input_type),
                        .staged_size = rq_dtype_size(kernel->input_type),
                        .padding = (int16_t)conv->input_zero_point};
  if (conv->input_type == RQ_INT16) return staging;
  const int32_t shift = (kernel->input_type == RQ_UINT8 ? 0 : INT8_MIN) - rq_dtype_min(conv->input_type);
  staging.flip = (uint8_t)shift;
  staging.padding = (int16_t)(conv->input_zero_point + shift);
  if (shift || staging.staged_size > 1) staging.convert = kernel->stage_bytes;
  return staging;
}

size_t rq_panels_bytes(const rq_conv *conv, const rq_grid *grid, const rq_gemm_kernel *kernel) {
  size_t bytes = 0;
  for (size_t y = 0; y < grid->rows.phases; y++)
    for (size_t x = 0; x < grid->cols.phases; x++)
      bytes = rq_size_sum(bytes, rq_phase_of(conv, grid, kernel, y, x).panel_bytes);
  return rq_size_product(bytes, conv->groups * rq_group_panels(conv));
}

/* Turns two depth groups of bytes, [2][channel][4], into [channel][8]. */
static void interleave(char *groups) {
  char apart[2][RQ_CHANNEL_GROUP][RQ_DEPTH_GROUP];
  memcpy(apart, groups, sizeof apart);
  for (size_t i = 0; i < 2 * RQ_CHANNEL_GROUP; i++)
    memcpy(groups + i * RQ_DEPTH_GROUP, apart[i % 2][i / 2], RQ_DEPTH_GROUP);
}

static void pack_weights(rq_packer *packer, const rq_phase *phase, const rq_gemm_kernel *kernel, char *to,
                         rq_excess *excess) {
  const rq_conv *conv = packer->conv;
  const size_t depth = conv->in_channels / conv->groups, run = phase->empty ? 0 : phase->run_taps * depth;
  const size_t stride = depth_group_bytes(kernel);
  for (size_t digit = 0; digit < rq_weight_digits(conv); digit++) {
    for (size_t t = 0; t < phase->rows.count * phase->cols.count; t += phase->run_taps) {
      const size_t tap = rq_tap_weight(&phase->rows, t / phase->cols.count) * (size_t)conv->cols.kernel +
                         rq_tap_weight(&phase->cols, t % phase->cols.count);
      for (size_t k = 0; k < phase->run_depth_groups * RQ_DEPTH_GROUP; k += RQ_DEPTH_GROUP, to += stride) {
        int16_t weights[RQ_DEPTH_GROUP_WEIGHTS];
        const size_t done = rq_min_size(k, run);
        rq_read_depth_group(packer, tap * depth + done, rq_min_size(run - done, RQ_DEPTH_GROUP), digit,
                            weights);
        if (kernel->variant == RQ_GEMM_SIGNS_APART)
          rq_write_signs_apart(weights, (uint8_t *)to, excess);
        else if (kernel->weight_type == RQ_INT8)
          rq_write_bytes(packer, weights, (uint8_t *)to);
        else
          rq_write_words(weights, (int16_t *)to, excess);
        if (kernel->variant == RQ_GEMM_EIGHT_DEEP && k % (2 * RQ_DEPTH_GROUP)) interleave(to - stride);
      }
    }
  }
}

static void pack_panel(rq_packer *packer, const rq_phase *phase, const rq_gemm_kernel *kernel, rq_cpu cpu,
                       rq_panel *panel) {
  rq_excess excess = {0};
  int64_t bias[RQ_CHANNEL_GROUP];
  pack_weights(packer, phase, kernel, (char *)(panel + 1), &excess);
  rq_finish_packer(packer, rq_staging_for(packer->conv, kernel).padding, cpu, &panel->epilogue, bias);
  if (rq_panel_is_wide(packer->conv, panel)) {
    memcpy(panel->wide_bias, bias, sizeof bias);
    return;
  }
  for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) {
    panel->start.bias[c] = kernel->variant == RQ_GEMM_PLAIN ? rq_wrap32(bias[c])
                                                            : rq_less_excess(rq_wrap32(bias[c]), &excess, c);
    panel->start.term_factor[c] = rq_term_factor(packer, c);
  }
}

void rq_pack_panels(const rq_conv *conv, const rq_grid *grid, const rq_gemm_kernel *kernel, rq_cpu cpu,
                    void *packed) {
  const size_t group_channels = conv->out_channels / conv->groups;
  char *next = packed;
  for (size_t i = 0; i < grid->rows.phases * grid->cols.phases; i++) {
    const rq_phase phase = rq_phase_of(conv, grid, kernel, i / grid->cols.phases, i % grid->cols.phases);
    for (size_t group = 0; group < conv->groups; group++) {
      for (size_t c = 0; c < group_channels; c += RQ_CHANNEL_GROUP, next += phase.panel_bytes) {
        rq_packer packer;
        rq_start_packer(&packer, conv, group * group_channels + c,
                        rq_min_size(group_channels - c, RQ_CHANNEL_GROUP));
        pack_panel(&packer, &phase, kernel, cpu, (rq_panel *)next);
      }
    }
  }
}
