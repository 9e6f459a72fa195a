/* Checks float dense and transposed convolution: the indirect GEMM and Winograd engines. */
#include <math.h>
#include <string.h>

#include "checker.h"
#include "conv_problem.h"

static bool check_floats(rq_conv conv, rq_cpu cpu) {
  check_conv_values(&conv, RQ_FLOAT32);
  return check_conv(&conv, cpu);
}

static rq_conv matrix_shape(void) {
  const rq_window one = {1, 1, 1, 1, 1, 0};
  rq_conv conv = {.kind = RQ_CONV_DENSE, .groups = 1, .rows = one, .cols = one};
  conv.batch = check_size(check_one_in(2) ? 3 : 70);
  conv.in_channels = check_size(130);
  conv.out_channels = check_size(conv.batch < 4 ? 300 : 70);
  conv.weights_by_row = check_one_in(3);
  return conv;
}

/* Just large enough for Winograd's method, most of the time. */
static rq_conv winograd_shape(void) {
  return (rq_conv){
      .kind = RQ_CONV_DENSE,
      .batch = check_one_in(4) ? 2 : 1,
      .groups = 1,
      .in_channels = check_int(16, 21),
      .out_channels = check_int(16, check_one_in(4) ? 36 : 21),
      .rows = check_window(RQ_CONV_DENSE, (int32_t)check_int(7, 10), 3, 1, check_one_in(4) ? 2 : 1),
      .cols = check_window(RQ_CONV_DENSE, (int32_t)check_int(7, 12), 3, 1, check_one_in(4) ? 3 : 1)};
}

CHECK(float_dense) { return check_floats(check_conv_shape(RQ_CONV_DENSE), cpu); }
CHECK(float_transposed) { return check_floats(check_conv_shape(RQ_CONV_TRANSPOSED), cpu); }
CHECK(float_matrix) { return check_floats(matrix_shape(), cpu); }
CHECK(float_winograd) { return check_floats(winograd_shape(), cpu); }

static size_t image_outputs(const rq_conv *conv) {
  return conv->out_channels * conv->rows.out * conv->cols.out;
}

/* Runs on one thread, with NaN all over the scratch. */
static const float *run_poisoned(const rq_conv *conv, rq_cpu cpu, const float *input) {
  rq_conv_plan plan;
  rq_plan_conv(conv, cpu, 1, &plan);
  if (cpu) check_describe("%s, batch %zu", plan.kernel, conv->batch);
  void *packed = check_aligned_buffer(plan.packed_bytes);
  const rq_conv_buffers buffers = {
      packed, input, check_buffer(conv->batch * image_outputs(conv) * sizeof(float)),
      memset(check_aligned_buffer(plan.scratch_bytes), 0xff, plan.scratch_bytes), NULL};
  plan.pack(&plan, packed);
  plan.run(&plan, &buffers);
  return buffers.output;
}

/* A NaN reaches just the outputs that depend on it, and a sample gives the same bits alone as in a batch. */
CHECK(float_isolation) {
  const int64_t style = check_int(0, 4);
  rq_conv conv = style == 3 ? matrix_shape() : style == 4 ? winograd_shape() : check_conv_shape(style);
  check_conv_values(&conv, RQ_FLOAT32);
  const size_t image = conv.in_channels * conv.rows.in * conv.cols.in, outputs = image_outputs(&conv);
  float *input = check_values(RQ_FLOAT32, conv.batch * image);
  input[check_int(0, (int64_t)(conv.batch * image) - 1)] = NAN;
  const float *together = run_poisoned(&conv, cpu, input);
  if (!check_close(run_poisoned(&conv, 0, input), together, conv.batch * outputs, 1e-3)) return false;

  const size_t sample = check_int(0, (int64_t)conv.batch - 1);
  conv.batch = 1;
  return check_close(run_poisoned(&conv, cpu, input + sample * image), together + sample * outputs, outputs,
                     0);
}

/* Weights that come with the bytes they were dequantized from give the bits that they give alone. */
CHECK(float_weight_only) {
  if (!check_one_in(16)) return true; /* only a large matrix is read as bytes */
  rq_conv conv = matrix_shape();
  conv.batch = check_size(2);
  conv.weights_by_row = false;
  conv.out_channels = check_int(64, 400);
  conv.in_channels = (1 << 18) / conv.out_channels + check_size(9);
  check_conv_values(&conv, RQ_FLOAT32);
  const size_t entries = check_one_in(3) ? 1 : conv.out_channels, count = rq_conv_weight_count(&conv);
  const int8_t *codes = check_values(RQ_INT8, count);
  const rq_quantization quantization = {entries, .scales = check_values(RQ_FLOAT32, entries)};
  float *weights = check_buffer(count * sizeof *weights);
  for (size_t i = 0; i < count; i++)
    weights[i] = (float)codes[i] * quantization.scales[i / conv.in_channels % entries];
  conv.weights = weights;
  const float *input = check_values(RQ_FLOAT32, conv.batch * conv.in_channels);
  const float *from_floats = run_poisoned(&conv, cpu, input);
  conv.weight_codes = codes;
  conv.weight_quantization = &quantization;
  return check_close(from_floats, run_poisoned(&conv, cpu, input), conv.batch * conv.out_channels, 0);
}
