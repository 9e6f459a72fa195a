/* The reference convolution, by its definition: each output is a sum over the taps that fall inside the
 * input.
 *
 * [LiteRT internal/reference/integer_ops/conv.h ConvPerChannel]
 * [LiteRT internal/reference/integer_ops/depthwise_conv.h DepthwiseConvPerChannel]
 * [LiteRT internal/reference/integer_ops/transpose_conv.h TransposeConv]
 * [LiteRT internal/reference/conv.h Conv] */
#include <string.h>

#include "base/dtype.h"
#include "kernels/conv/engines.h"

/* The packed form is a plain copy: one of these per output channel, then the weights as they came. */
typedef struct {
  rq_multiplier multiplier;
  int64_t bias;
  float float_bias;
  int32_t weight_zero_point;
} channel;

static void pack(const rq_conv_plan *plan, void *packed) {
  rq_assert_can_pack(plan, packed);
  const rq_conv *conv = &plan->conv;
  channel *channels = packed;
  for (size_t c = 0; c < conv->out_channels; c++) {
    channels[c] = (channel){.weight_zero_point = conv->weight_zero_points ? conv->weight_zero_points[c] : 0};
    if (conv->requant.multipliers) channels[c].multiplier = conv->requant.multipliers[c];
    if (conv->bias && conv->input_type == RQ_FLOAT32) channels[c].float_bias = ((const float *)conv->bias)[c];
    if (conv->bias && conv->input_type != RQ_FLOAT32) channels[c].bias = ((const int64_t *)conv->bias)[c];
  }
  memcpy(channels + conv->out_channels, conv->weights,
         rq_conv_weight_count(conv) * rq_dtype_size(conv->weight_type));
}

/* The input position that tap `k` connects to output position `out`, or -1. */
static int64_t source(rq_conv_kind kind, const rq_window *window, int64_t out, int64_t k) {
  int64_t in = out * window->stride - window->pad + k * window->dilation;
  if (kind == RQ_CONV_TRANSPOSED) {
    const int64_t origin = out + window->pad - k;
    in = origin % window->stride ? -1 : origin / window->stride;
  }
  return in >= 0 && in < window->in ? in : -1;
}

static size_t weight_index(const rq_conv *conv, size_t c, size_t tap, size_t i) {
  if (conv->kind == RQ_CONV_DEPTHWISE) return tap * conv->out_channels + c;
  if (conv->weights_by_row) return i * conv->out_channels + c;
  return (c * conv->rows.kernel * conv->cols.kernel + tap) * (conv->in_channels / conv->groups) + i;
}

static void compute_output(const rq_conv *conv, const void *weights, const channel *own,
                           const rq_conv_buffers *buffers, size_t pixel, size_t c) {
  const size_t depth = conv->in_channels / conv->groups, group = c / (conv->out_channels / conv->groups);
  const size_t col = pixel % conv->cols.out, row = pixel / conv->cols.out % conv->rows.out;
  const size_t image = pixel / conv->cols.out / conv->rows.out;
  int64_t sum = 0;
  float float_sum = 0;
  for (size_t ky = 0; ky < (size_t)conv->rows.kernel; ky++) {
    const int64_t y = source(conv->kind, &conv->rows, (int64_t)row, (int64_t)ky);
    for (size_t kx = 0; y >= 0 && kx < (size_t)conv->cols.kernel; kx++) {
      const int64_t x = source(conv->kind, &conv->cols, (int64_t)col, (int64_t)kx);
      if (x < 0) continue;
      const size_t first =
          ((image * conv->rows.in + y) * conv->cols.in + x) * conv->in_channels + group * depth;
      for (size_t i = 0; i < depth; i++) {
        const size_t w = weight_index(conv, c, ky * conv->cols.kernel + kx, i);
        if (conv->input_type == RQ_FLOAT32)
          float_sum += ((const float *)buffers->input)[first + i] * ((const float *)weights)[w];
        else
          sum += (rq_load_int(conv->input_type, buffers->input, first + i) - conv->input_zero_point) *
                 (rq_load_int(conv->weight_type, weights, w) - own->weight_zero_point);
      }
    }
  }

  const size_t at = pixel * conv->out_channels + c;
  if (conv->input_type == RQ_FLOAT32) {
    ((float *)buffers->output)[at] =
        rq_clamp_float(float_sum + own->float_bias, conv->float_min, conv->float_max);
    return;
  }
  sum = (int64_t)((uint64_t)sum + (uint64_t)own->bias);
  if (!conv->wide_accumulator) sum = rq_wrap32(sum);
  rq_requant requant = conv->requant;
  requant.multipliers = &own->multiplier;
  requant.rounding = rq_rounding_of(&conv->requant, c);
  rq_store_int(conv->output_type, buffers->output, at,
               conv->requant.multipliers ? rq_requantize(sum, &requant, 0) : sum);
}

void rq_compute_conv_output(const rq_conv *conv, const void *input, size_t at, int64_t bias,
                            int32_t weight_zero_point, void *output) {
  const channel own = {conv->requant.multipliers[0], bias, .weight_zero_point = weight_zero_point};
  compute_output(conv, conv->weights, &own, &(rq_conv_buffers){.input = input, .output = output},
                 at / conv->out_channels, at % conv->out_channels);
}

typedef struct {
  const rq_conv *conv;
  const rq_conv_buffers *buffers;
} job;

static void compute_pixels(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const job *j = context;
  const channel *channels = j->buffers->packed;
  const void *weights = channels + j->conv->out_channels;
  for (size_t pixel = begin; pixel < end; pixel++)
    for (size_t c = 0; c < j->conv->out_channels; c++)
      compute_output(j->conv, weights, channels + c, j->buffers, pixel, c);
}

static void run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  rq_assert_can_run(plan, buffers);
  const rq_conv *conv = &plan->conv;
  rq_parallel_for(buffers->pool, conv->batch * conv->rows.out * conv->cols.out, 1, compute_pixels,
                  &(job){conv, buffers});
}

bool rq_plan_conv_ref(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  (void)cpu, (void)threads;
  const rq_conv *conv = &plan->conv;
  plan->kernel = "ref";
  plan->packed_bytes =
      conv->out_channels * sizeof(channel) + rq_conv_weight_count(conv) * rq_dtype_size(conv->weight_type);
  plan->pack = pack;
  plan->run = run;
  return true;
}
