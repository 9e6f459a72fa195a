/* Draws random convolutions, and holds an engine to the reference on them. */
#include "conv_problem.h"

#include <math.h>

#include "base/dtype.h"
#include "checker.h"

rq_window check_window(rq_conv_kind kind, int32_t in, int32_t kernel, int32_t stride, int32_t dilation) {
  const int32_t reach = (kernel - 1) * dilation + 1;
  const bool same = check_one_in(2) || reach > in;
  rq_window window = {in, 0, kernel, stride, dilation, 0};
  if (kind == RQ_CONV_TRANSPOSED) {
    window.out = same ? in * stride : (in - 1) * stride + reach;
    window.pad = (int32_t)rq_max((in - 1) * stride + reach - window.out, 0) / 2;
  } else {
    window.out = same ? (in + stride - 1) / stride : (in - reach) / stride + 1;
    window.pad = (int32_t)rq_max((window.out - 1) * stride + reach - in, 0) / 2;
  }
  if (check_one_in(8)) {
    window.pad = (int32_t)check_int(0, reach + 1);
    window.out = (int32_t)check_int(1, window.out + 3);
  }
  return window;
}

static rq_window any_window(rq_conv_kind kind, int32_t kernel, int32_t stride) {
  const bool transposed = kind == RQ_CONV_TRANSPOSED;
  if (check_one_in(4)) kernel = (int32_t)check_int(1, 5);
  if (check_one_in(6)) stride = (int32_t)check_int(1, 4);
  const int32_t dilation = !transposed && check_one_in(5) ? (int32_t)check_int(2, 3) : 1;
  return check_window(kind, (int32_t)check_size(transposed ? 6 : 12), kernel, stride, dilation);
}

rq_conv check_conv_shape(rq_conv_kind kind) {
  const int32_t kernel = kind == RQ_CONV_DENSE && check_one_in(2) ? 1 : 3;
  const int32_t stride = check_one_in(kind == RQ_CONV_TRANSPOSED ? 1 : 3) ? 2 : 1;
  rq_conv conv = {.kind = kind, .batch = check_one_in(4) ? (size_t)check_int(2, 3) : 1, .groups = 1};
  conv.rows = any_window(kind, kernel, stride);
  conv.cols = any_window(kind, kernel, stride);
  if (kind == RQ_CONV_DEPTHWISE) {
    conv.groups = conv.in_channels = check_size(80);
    conv.out_channels = conv.in_channels * (check_one_in(4) ? (size_t)check_int(2, 5) : 1);
    return conv;
  }
  if (kind == RQ_CONV_DENSE && check_one_in(5)) conv.groups = (size_t)check_int(2, 3);
  conv.in_channels = conv.groups * check_size(36 / conv.groups);
  conv.out_channels = conv.groups * check_size((check_one_in(4) ? 90 : 36) / conv.groups);
  conv.weights_by_row = kind == RQ_CONV_DENSE && conv.groups == 1 &&
                        conv.rows.kernel * conv.cols.kernel == 1 && check_one_in(3);
  return conv;
}

rq_dtype check_code_type(void) { return check_one_in(2) ? RQ_INT8 : check_one_in(2) ? RQ_UINT8 : RQ_INT16; }

static int32_t any_code(rq_dtype dtype) {
  return (int32_t)check_int(rq_dtype_min(dtype), rq_dtype_max(dtype));
}

rq_requant check_requant(rq_dtype output_type, size_t channels, double typical_sum) {
  const rq_dtype range = output_type == RQ_INT32 && check_one_in(2) ? RQ_INT16 : output_type;
  rq_requant requant = {.rounding = check_one_in(3) ? RQ_ROUND_TWICE : check_int(0, RQ_ROUND_FLOAT64),
                        .zero_point = check_one_in(2) ? any_code(range) : 0,
                        .min = rq_dtype_min(output_type),
                        .max = rq_dtype_max(output_type)};
  if (requant.rounding == RQ_ROUND_TWICE_UP && check_one_in(2)) requant.tail_from = check_size(channels);
  if (check_one_in(4)) requant.zero_point = rq_dtype_min(range); /* as after a ReLU */
  if (check_one_in(2)) requant.min = check_one_in(4) ? any_code(range) : requant.zero_point;
  if (check_one_in(3)) requant.max = (int32_t)check_int(requant.min, requant.max);

  const double fitting = (rq_dtype_size(output_type) == 1 ? 60 : 15000) / typical_sum;
  const bool wild = check_one_in(6), with_ties = check_one_in(4);
  rq_multiplier *multipliers = check_buffer(channels * sizeof *multipliers);
  for (size_t c = 0; c < channels; c++) {
    double real = wild && check_one_in(8) ? exp2(check_real(-36, 36)) : fitting * exp2(check_real(-2, 1));
    if (with_ties) real = exp2(round(log2(real))) * (check_one_in(2) ? 1 : 0.75);
    multipliers[c] = rq_make_multiplier(wild && check_one_in(16) ? 0 : real);
  }
  requant.multipliers = multipliers;
  return requant;
}

static size_t depth_of(const rq_conv *conv) {
  return conv->in_channels / conv->groups * conv->rows.kernel * conv->cols.kernel;
}

static void draw_floats(rq_conv *conv) {
  conv->weight_type = conv->output_type = RQ_FLOAT32;
  conv->bias = check_one_in(4) ? NULL : check_values(RQ_FLOAT32, conv->out_channels);
  conv->float_min = check_one_in(2) ? -INFINITY : (float)check_real(-1, 0);
  conv->float_max = check_one_in(2) ? INFINITY : (float)check_real(0, 2);
}

static void draw_integers(rq_conv *conv) {
  const size_t channels = conv->out_channels;
  const bool is_int16 = conv->input_type == RQ_INT16;
  if (is_int16) {
    conv->weight_type = check_one_in(4) ? RQ_INT16 : RQ_INT8;
    conv->output_type = check_one_in(4) ? RQ_INT8 : RQ_INT16;
  } else {
    conv->weight_type = check_one_in(4) ? (check_one_in(2) ? RQ_INT8 : RQ_UINT8) : conv->input_type;
    conv->output_type = check_one_in(4) ? check_code_type() : conv->input_type;
  }
  if (check_one_in(8)) conv->output_type = RQ_INT32;
  conv->wide_accumulator = check_one_in(8) != is_int16;
  conv->input_zero_point = check_one_in(4) != is_int16 ? 0 : any_code(conv->input_type);

  if (check_one_in(8) != (conv->weight_type == RQ_UINT8)) {
    int32_t *zero_points = check_buffer(channels * sizeof *zero_points);
    for (size_t c = 0; c < channels; c++) zero_points[c] = any_code(conv->weight_type);
    conv->weight_zero_points = zero_points;
  }

  const double typical_sum =
      (is_int16 ? 2e4 : 100) * (conv->weight_type == RQ_INT16 ? 2e4 : 80) * sqrt((double)depth_of(conv));
  if (!check_one_in(4)) {
    const int64_t most = check_one_in(8) ? (int64_t)1 << check_int(29, 40) : (int64_t)typical_sum;
    int64_t *bias = check_buffer(channels * sizeof *bias);
    for (size_t c = 0; c < channels; c++) bias[c] = check_int(-most, most);
    conv->bias = bias;
  }
  if (conv->output_type != RQ_INT32 || check_one_in(2))
    conv->requant = check_requant(conv->output_type, channels, typical_sum);
}

void check_conv_values(rq_conv *conv, rq_dtype input_type) {
  conv->input_type = input_type;
  if (input_type == RQ_FLOAT32)
    draw_floats(conv);
  else
    draw_integers(conv);
  conv->weights = check_values(conv->weight_type, rq_conv_weight_count(conv));
}

static size_t output_count(const rq_conv *conv) {
  return conv->batch * conv->rows.out * conv->cols.out * conv->out_channels;
}

static void describe(const rq_conv_plan *plan, size_t threads) {
  const rq_conv *c = &plan->conv;
  const rq_window *y = &c->rows, *x = &c->cols;
  check_describe(
      "%s on %zu threads: %s %zux%dx%dx%zu to %s %dx%dx%zu, %s kernel %dx%d, stride %dx%d, dilation %dx%d, "
      "pad %dx%d, %zu groups, rounding %d%s%s%s",
      plan->kernel, threads, rq_dtype_name(c->input_type), c->batch, y->in, x->in, c->in_channels,
      rq_dtype_name(c->output_type), y->out, x->out, c->out_channels, rq_dtype_name(c->weight_type),
      y->kernel, x->kernel, y->stride, x->stride, y->dilation, x->dilation, y->pad, x->pad, c->groups,
      c->requant.rounding, c->wide_accumulator ? ", wide" : "", c->weights_by_row ? ", by row" : "",
      c->weight_zero_points ? ", weight zero points" : "");
}

static void *run(const rq_conv *conv, rq_cpu cpu, size_t threads, const void *input) {
  rq_conv_plan plan;
  rq_conv planned = *conv;
  if (conv->input_type != RQ_FLOAT32 && check_one_in(6)) planned.weights = NULL;
  rq_plan_conv(&planned, cpu, threads, &plan);
  plan.conv.weights = conv->weights;
  if (cpu) describe(&plan, threads);

  void *packed = check_aligned_buffer(plan.packed_bytes);
  rq_conv_buffers buffers = {.packed = packed,
                             .input = input,
                             .output = check_buffer(output_count(conv) * rq_dtype_size(conv->output_type)),
                             .scratch = check_aligned_buffer(plan.scratch_bytes)};
  plan.pack(&plan, packed);
  plan.conv.weights = plan.conv.bias = NULL; /* a run may not look at the arrays */
  plan.conv.weight_zero_points = conv->weight_zero_points ? check_buffer(0) : NULL;
  plan.conv.requant.multipliers = conv->requant.multipliers ? check_buffer(0) : NULL;
  if (rq_pool_create(threads, &buffers.pool) == RQ_OK) TIME_SIDE(!cpu, plan.run(&plan, &buffers));
  rq_pool_destroy(buffers.pool);
  return buffers.output;
}

bool check_conv(const rq_conv *conv, rq_cpu cpu) {
  const size_t threads = !check_is_timing() && check_one_in(3) ? (size_t)check_int(2, 3) : 1,
               count = output_count(conv);
  const void *input =
      check_values(conv->input_type, conv->batch * conv->rows.in * conv->cols.in * conv->in_channels);
  const void *expected = run(conv, 0, 1, input), *actual = run(conv, cpu, threads, input);
  if (conv->input_type != RQ_FLOAT32) return check_equal(conv->output_type, expected, actual, count);
  return check_close(expected, actual, count, 2e-6 * (double)(depth_of(conv) + 1)) &&
         (threads == 1 || check_close(run(conv, cpu, 1, input), actual, count, 0));
}
