#include "kernels/conv/panels.h"

#include <string.h>

#include "base/dtype.h"

enum { STEP_WEIGHTS = RQ_GEMM_STEP * RQ_BLOCK };

rq_phase rq_phase_of(const rq_conv *conv, const rq_grid *grid, const rq_gemm_kernel *kernel, size_t row_phase,
                     size_t col_phase) {
  rq_phase phase = {.rows = rq_phase_taps(grid, &grid->rows, row_phase),
                    .cols = rq_phase_taps(grid, &grid->cols, col_phase)};
  const bool adjacent = conv->groups == 1 && !grid->transposed && grid->cols.dilation == 1;
  phase.run_taps = adjacent ? phase.cols.count : 1;
  phase.run_steps = rq_divide_up(phase.run_taps * (conv->in_channels / conv->groups), RQ_GEMM_STEP);
  phase.steps = phase.rows.count * (adjacent ? 1 : phase.cols.count) * phase.run_steps;
  phase.panel_bytes = sizeof(rq_panel) + rq_weight_digits(conv) * phase.steps * STEP_WEIGHTS *
                                             rq_dtype_size(kernel->weight_type);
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

/* One panel in the making. Its arrays are indexed like a step of int8 weights. */
typedef struct {
  const rq_conv *conv;
  const rq_gemm_kernel *kernel;
  size_t first, count; /* channels */
  size_t channel_stride, value_stride;
  char *next;
  int16_t zero_points[STEP_WEIGHTS];
  int32_t sum[STEP_WEIGHTS], magnitude[STEP_WEIGHTS];
  uint32_t pairs[STEP_WEIGHTS / 2];
} packer;

/* Reads `values` weights of each channel from index `at` on, less their zero points. The others are 0. */
static inline void gather_bytes(const packer *p, size_t at, size_t values, int16_t *restrict step) {
  const uint8_t *from = (const uint8_t *)p->conv->weights + at;
  uint8_t bytes[STEP_WEIGHTS];
  if (values == RQ_GEMM_STEP && p->count == RQ_BLOCK && p->value_stride == 1) {
    for (size_t c = 0; c < RQ_BLOCK; c++)
      memcpy(bytes + RQ_GEMM_STEP * c, from + c * p->channel_stride, RQ_GEMM_STEP);
  } else if (values == RQ_GEMM_STEP && p->count == RQ_BLOCK) {
    for (size_t c = 0; c < RQ_BLOCK; c++)
      for (size_t k = 0; k < RQ_GEMM_STEP; k++) bytes[RQ_GEMM_STEP * c + k] = from[c + k * p->value_stride];
  } else {
    for (size_t i = 0; i < STEP_WEIGHTS; i++) bytes[i] = (uint8_t)p->zero_points[i];
    for (size_t c = 0; c < p->count; c++)
      for (size_t k = 0; k < values; k++)
        bytes[RQ_GEMM_STEP * c + k] = from[c * p->channel_stride + k * p->value_stride];
  }
  const uint8_t sign = p->conv->weight_type == RQ_INT8 ? 0x80 : 0;
  for (size_t i = 0; i < STEP_WEIGHTS; i++) step[i] = (int16_t)((bytes[i] ^ sign) - sign - p->zero_points[i]);
}

static void gather_digits(const packer *p, size_t at, size_t values, size_t digit, int16_t *step) {
  const int16_t *from = (const int16_t *)p->conv->weights + at;
  memset(step, 0, STEP_WEIGHTS * sizeof *step);
  for (size_t c = 0; c < p->count; c++) {
    for (size_t k = 0; k < values; k++) {
      const int32_t weight =
          from[c * p->channel_stride + k * p->value_stride] - p->zero_points[RQ_GEMM_STEP * c];
      step[RQ_GEMM_STEP * c + k] = (int16_t)(digit ? weight >> 8 : weight & 0xff);
    }
  }
}

static inline void append(packer *restrict p, const int16_t *restrict step) {
  for (size_t i = 0; i < STEP_WEIGHTS; i++) {
    p->sum[i] += step[i];
    p->magnitude[i] += (int16_t)(step[i] < 0 ? -step[i] : step[i]);
  }
  if (p->kernel->weight_type == RQ_INT8) {
    const uint8_t flip = p->conv->weight_type == RQ_UINT8 ? 0x80 : 0;
    uint8_t *restrict to = (uint8_t *)p->next;
    for (size_t i = 0; i < STEP_WEIGHTS; i++) to[i] = (uint8_t)(step[i] + p->zero_points[i]) ^ flip;
    p->next += STEP_WEIGHTS;
    return;
  }
  uint32_t in[RQ_BLOCK][2], out[2][RQ_BLOCK];
  int16_t halves[2][STEP_WEIGHTS / 2];
  memcpy(in, step, sizeof in);
  for (size_t c = 0; c < RQ_BLOCK; c++) out[0][c] = in[c][0], out[1][c] = in[c][1];
  memcpy(halves, out, sizeof halves);
  for (size_t i = 0; i < STEP_WEIGHTS / 2; i++) p->pairs[i] += (uint32_t)(halves[0][i] * halves[1][i]);
  memcpy(p->next, halves, sizeof halves);
  p->next += sizeof halves;
}

static void pack_steps(packer *p, const rq_phase *phase, size_t digit) {
  const rq_conv *conv = p->conv;
  const size_t depth = conv->in_channels / conv->groups, run = phase->run_taps * depth;
  memset(p->sum, 0, sizeof p->sum);
  for (size_t y = 0; y < phase->rows.count; y++) {
    for (size_t x = 0; x < phase->cols.count; x += phase->run_taps) {
      const size_t tap =
          rq_tap_weight(&phase->rows, y) * (size_t)conv->cols.kernel + rq_tap_weight(&phase->cols, x);
      for (size_t k = 0; k < run; k += RQ_GEMM_STEP) {
        const size_t at = p->first * p->channel_stride + (tap * depth + k) * p->value_stride;
        const size_t values = rq_min_size(run - k, RQ_GEMM_STEP);
        int16_t step[STEP_WEIGHTS];
        if (conv->weight_type == RQ_INT16)
          gather_digits(p, at, values, digit, step);
        else
          gather_bytes(p, at, values, step);
        append(p, step);
      }
    }
  }
}

static int64_t channel_total(const int32_t *per_weight, size_t c) {
  const int32_t *own = per_weight + RQ_GEMM_STEP * c;
  return (int64_t)own[0] + own[1] + own[2] + own[3];
}

static int64_t bias_of(const packer *p, size_t c) {
  const int64_t bias = p->conv->bias ? ((const int64_t *)p->conv->bias)[p->first + c] : 0;
  return p->conv->wide_accumulator ? bias : rq_wrap32(bias);
}

/* No accumulator of the panel is larger in magnitude. */
static uint64_t accumulator_bound(const packer *p) {
  const rq_conv *conv = p->conv;
  if (rq_weight_digits(conv) > 1) return UINT64_MAX;
  const int64_t largest_input = rq_max(rq_dtype_max(conv->input_type) - conv->input_zero_point,
                                       conv->input_zero_point - rq_dtype_min(conv->input_type));
  int64_t bound = 0;
  for (size_t c = 0; c < p->count; c++) {
    const int64_t bias = rq_clamp(bias_of(p, c), INT32_MIN, INT32_MAX);
    bound = rq_max(bound, rq_max(bias, -bias) + largest_input * channel_total(p->magnitude, c));
  }
  return bound < INT32_MAX ? (uint64_t)bound : conv->wide_accumulator ? UINT64_MAX : (uint64_t)1 << 31;
}

static void pack_panel(packer *p, const rq_phase *phase, rq_cpu cpu, rq_panel *panel) {
  const rq_conv *conv = p->conv;
  for (size_t i = 0; conv->weight_zero_points && i < RQ_GEMM_STEP * p->count; i++)
    p->zero_points[i] = (int16_t)conv->weight_zero_points[p->first + i / RQ_GEMM_STEP];

  uint64_t bias[RQ_BLOCK] = {0};
  const int64_t staged_zero_point = rq_staging_for(conv, p->kernel).padding;
  for (size_t c = 0; c < p->count; c++) bias[c] = (uint64_t)bias_of(p, c);
  p->next = (char *)(panel + 1);
  for (size_t digit = 0; digit < rq_weight_digits(conv); digit++) {
    pack_steps(p, phase, digit);
    for (size_t c = 0; c < RQ_BLOCK; c++)
      bias[c] -= (uint64_t)(staged_zero_point * channel_total(p->sum, c)) << (8 * digit);
  }

  rq_pack_epilogue(&panel->epilogue, &conv->requant, conv->output_type, p->first, p->count,
                   accumulator_bound(p), cpu);
  if (rq_panel_is_wide(conv, panel)) {
    memcpy(panel->wide_bias, bias, sizeof bias);
    return;
  }
  for (size_t c = 0; c < RQ_BLOCK; c++) {
    if (p->kernel->paired) bias[c] -= p->pairs[2 * c] + p->pairs[2 * c + 1];
    panel->start.bias[c] = (int32_t)(uint32_t)bias[c];
    panel->start.term_factor[c] =
        (conv->weight_type == RQ_UINT8 ? 128 : 0) - p->zero_points[RQ_GEMM_STEP * c];
  }
}

void rq_pack_panels(const rq_conv *conv, const rq_grid *grid, const rq_gemm_kernel *kernel, rq_cpu cpu,
                    void *packed) {
  const size_t group_channels = conv->out_channels / conv->groups;
  const size_t depth = rq_conv_weight_count(conv) / conv->out_channels;
  char *next = packed;
  for (size_t i = 0; i < grid->rows.phases * grid->cols.phases; i++) {
    const rq_phase phase = rq_phase_of(conv, grid, kernel, i / grid->cols.phases, i % grid->cols.phases);
    for (size_t group = 0; group < conv->groups; group++) {
      for (size_t c = 0; c < group_channels; c += RQ_BLOCK, next += phase.panel_bytes) {
        packer p = {.conv = conv,
                    .kernel = kernel,
                    .first = group * group_channels + c,
                    .count = rq_min_size(group_channels - c, RQ_BLOCK),
                    .channel_stride = conv->weights_by_row ? 1 : depth,
                    .value_stride = conv->weights_by_row ? conv->out_channels : 1};
        pack_panel(&p, &phase, cpu, (rq_panel *)next);
      }
    }
  }
}
