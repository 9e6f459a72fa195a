/* Chooses an integer depthwise microkernel, and packs weights into the cells that it multiplies by.
 *
 * Weights are packed less their zero points. The input keeps its own: the bias corrects for it, and
 * padding is the zero point itself. */
#include "kernels/conv/depthwise/layout.h"

#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/status.h"

enum {
  MIN_3X3_WIDTH = 4,   /* on shorter rows, a kernel without cells spends most of its time starting */
  MAX_WIDE_TAPS = 256, /* so many sum int16 inputs times weight digits (up to 255) within 32 bits */
};

/* Fastest first. */
static const struct {
  rq_cpu needs;
  const rq_depthwise_kernel *kernel;
} kernels[] = {
#if RQ_ARCH_X86_64
    {RQ_CPU_AVX512_VNNI, &rq_depthwise_avx512_quads},
    {RQ_CPU_AVX512_VNNI, &rq_depthwise_avx512_pairs},
    {RQ_CPU_AVX_VNNI, &rq_depthwise_avxvnni},
    {RQ_CPU_AVX2, &rq_depthwise_avx2_3x3},
    {RQ_CPU_AVX2, &rq_depthwise_avx2},
#elif RQ_ARCH_ARM64
    {RQ_CPU_NEON_DOT, &rq_depthwise_neon_quads},
    {RQ_CPU_NEON, &rq_depthwise_neon_singles},
#endif
    {RQ_CPU_SCALAR, &rq_depthwise_scalar},
};

static bool has_weight_zero_points(const rq_conv *conv) {
  for (size_t c = 0; conv->weight_zero_points && c < conv->out_channels; c++)
    if (conv->weight_zero_points[c]) return true;
  return false;
}

static bool is_plain_3x3(const rq_window *rows, const rq_window *cols) {
  return rows->kernel == 3 && cols->kernel == 3 && rows->dilation == 1 && cols->dilation == 1 &&
         rows->stride == cols->stride && cols->stride <= 2 && cols->out >= MIN_3X3_WIDTH;
}

static const rq_depthwise_kernel *choose_kernel(const rq_conv *conv, rq_cpu cpu) {
  const bool symmetric = !has_weight_zero_points(conv);
  if (conv->weight_type == RQ_INT16 && !symmetric) return NULL; /* the differences need 17 bits */
  const bool all_int8 = symmetric && conv->input_type == RQ_INT8 && conv->weight_type == RQ_INT8;
  for (size_t i = 0; i < RQ_COUNT_OF(kernels); i++) {
    const rq_depthwise_kernel *kernel = kernels[i].kernel;
    if (rq_cpu_allows(cpu, kernels[i].needs) && (kernel->cell_pixels != 4 || all_int8) &&
        (kernel->pad || is_plain_3x3(&conv->rows, &conv->cols)))
      return kernel;
  }
  return NULL;
}

static size_t tap_count(const rq_conv *conv) { return (size_t)conv->rows.kernel * conv->cols.kernel; }

bool rq_choose_depthwise_layout(const rq_conv *conv, rq_cpu cpu, rq_depthwise_layout *layout) {
  *layout = (rq_depthwise_layout){.kernel = choose_kernel(conv, cpu), .cpu = cpu};
  if (!layout->kernel) return false;
  if (conv->wide_accumulator && conv->input_type == RQ_INT16 && tap_count(conv) > MAX_WIDE_TAPS) return false;
  layout->cell_taps = conv->cols.dilation == 1 ? layout->kernel->cell_pixels : 1;
  layout->row_cells = rq_divide_up(conv->cols.kernel, layout->cell_taps);
  layout->digits = conv->wide_accumulator ? rq_dtype_size(conv->weight_type) : 1;
  layout->filter_bytes =
      sizeof(rq_depthwise_filter) + conv->rows.kernel * layout->row_cells * sizeof(rq_cell);
  layout->panel_bytes = sizeof(rq_depthwise_panel) + layout->digits * layout->filter_bytes;
  return true;
}

static int32_t weight_at(const rq_conv *conv, size_t tap, size_t channel) {
  const int64_t code = rq_load_int(conv->weight_type, conv->weights, tap * conv->out_channels + channel);
  return (int32_t)code - (conv->weight_zero_points ? conv->weight_zero_points[channel] : 0);
}

/* A row's last cell lies at its last tap, so the slots left over are the oldest of its first cell. */
static void pack_weights(const rq_conv *conv, const rq_depthwise_layout *layout, size_t first, size_t count,
                         rq_depthwise_panel *panel) {
  const size_t cell_pixels = layout->kernel->cell_pixels, width = conv->cols.kernel,
               digits = panel->wide ? layout->digits : 1;
  for (size_t tap = 0; tap < tap_count(conv); tap++) {
    const size_t back = width - 1 - tap % width, slot = cell_pixels - 1 - back % layout->cell_taps;
    const size_t cell = (tap / width + 1) * layout->row_cells - 1 - back / layout->cell_taps;
    for (size_t digit = 0; digit < digits; digit++) {
      rq_cell *weights = rq_filter_of(layout, panel, digit)->weights + cell;
      for (size_t i = 0; i < count; i++) {
        const int32_t rest = weight_at(conv, tap, first + i) >> 8 * digit;
        rq_store_int(cell_pixels == 4 ? RQ_INT8 : RQ_INT16, weights, i * cell_pixels + slot,
                     digit + 1 < digits ? rest & 255 : rest);
      }
    }
  }
}

static void pack_panel(const rq_conv *conv, const rq_depthwise_layout *layout, size_t first, size_t count,
                       rq_depthwise_panel *panel) {
  const int64_t zero_point = conv->input_zero_point;
  const uint64_t reach =
      rq_max(rq_dtype_max(conv->input_type) - zero_point, zero_point - rq_dtype_min(conv->input_type));
  const int64_t origin = zero_point + (conv->input_type == RQ_INT8 ? layout->kernel->int8_offset : 0);
  const uint64_t limit = (uint64_t)1 << 31;
  int64_t biases[RQ_CHANNEL_GROUP], totals[RQ_CHANNEL_GROUP] = {0};
  uint64_t bound = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t magnitude = 0;
    for (size_t tap = 0; tap < tap_count(conv); tap++) {
      const int32_t weight = weight_at(conv, tap, first + i);
      totals[i] += weight;
      magnitude += abs(weight);
    }
    biases[i] = conv->bias ? ((const int64_t *)conv->bias)[first + i] : 0;
    const uint64_t most = (biases[i] < 0 ? -(uint64_t)biases[i] : (uint64_t)biases[i]) + magnitude * reach;
    if (most > bound) bound = most;
  }
  panel->wide = conv->wide_accumulator && bound >= limit;
  if (bound >= limit) bound = panel->wide ? UINT64_MAX : limit;
  rq_pack_epilogue(&panel->epilogue, &conv->requant, conv->output_type, first, count, bound, layout->cpu);
  for (size_t i = 0; i < count; i++) {
    panel->wide_bias[i] = (int64_t)((uint64_t)biases[i] - (uint64_t)(totals[i] * origin));
    if (!panel->wide) rq_filter_of(layout, panel, 0)->bias[i] = rq_wrap32(panel->wide_bias[i]);
  }
  pack_weights(conv, layout, first, count, panel);
}

void rq_pack_depthwise(const rq_conv *conv, const rq_depthwise_layout *layout, void *packed) {
  const size_t channels = conv->out_channels;
  memset(packed, 0, rq_divide_up(channels, RQ_CHANNEL_GROUP) * layout->panel_bytes);
  for (size_t c = 0; c < channels; c += RQ_CHANNEL_GROUP)
    pack_panel(conv, layout, c, rq_min_size(channels - c, RQ_CHANNEL_GROUP),
               (void *)((char *)packed + c / RQ_CHANNEL_GROUP * layout->panel_bytes));
}
