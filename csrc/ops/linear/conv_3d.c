/* CONV_3D and CONV_3D_TRANSPOSE, in float32. Each output slice is a 2-D convolution of one image, whose
 * channels are those of all the input slices that it depends on, side by side. */
#include <string.h>

#include "ops/expect.h"
#include "ops/linear/linear.h"
#include "ops/options.h"

typedef struct {
  const rq_tensor *input;
  rq_window slices;
  rq_layer layer;
} volume_plan;

/* From [depth][rows][cols][in][out], or [out][in] if transposed. The 2-D transposed kernel takes no dilation,
 * so there the taps are spread out, with zeros between them. */
static void flatten_weights(const rq_layer_spec *spec, size_t matrix, float *values) {
  (void)matrix;
  const rq_conv *conv = &spec->conv;
  const int32_t *dims = spec->weights->shape.dims;
  const bool transposed = conv->kind == RQ_CONV_TRANSPOSED;
  const size_t depth = (size_t)dims[0], channels = conv->in_channels / depth, units = conv->out_channels;
  const size_t row_stride = (size_t)((conv->rows.kernel - 1) / rq_max(dims[1] - 1, 1));
  const size_t col_stride = (size_t)((conv->cols.kernel - 1) / rq_max(dims[2] - 1, 1));
  const size_t unit_stride = rq_conv_weight_count(conv) / units;
  const float *tap = spec->weights->data;
  memset(values, 0, units * unit_stride * sizeof *values);
  for (size_t z = 0; z < depth; z++) {
    for (size_t y = 0; y < (size_t)dims[1]; y++) {
      for (size_t x = 0; x < (size_t)dims[2]; x++, tap += channels * units) {
        float *first =
            values + ((y * row_stride * conv->cols.kernel + x * col_stride) * depth + z) * channels;
        for (size_t unit = 0; unit < units; unit++)
          for (size_t c = 0; c < channels; c++)
            first[unit * unit_stride + c] = tap[transposed ? unit * channels + c : c * units + unit];
      }
    }
  }
}

static rq_status expect_operands(const rq_node *node, const rq_operands *operands) {
  const rq_tensor *input = operands->input, *weights = operands->weights;
  RQ_TRY(rq_expect_rank(node, input, 5, 5));
  RQ_TRY(rq_expect_rank(node, weights, 5, 5));
  RQ_TRY(rq_expect_dtype(node, weights, RQ_F32));
  if (!rq_count_between(&input->shape, 1, 5)) return rq_invalid(node, input, "its volumes are empty");
  const int32_t channels = weights->shape.dims[operands->channel_axis == 4 ? 3 : 4];
  if (channels == input->shape.dims[4]) return RQ_OK;
  return rq_invalid(node, weights, "it has %d input channels, but the input has %d", channels,
                    input->shape.dims[4]);
}

/* The windows of the convolution that reads a volume of this shape. */
static rq_status place_windows(const rq_node *node, const rq_shape *volume, const rq_tensor *weights,
                               rq_window windows[3]) {
  static const char *const strides[] = {"stride_d", "stride_h", "stride_w"};
  static const char *const dilations[] = {"dilation_d_factor", "dilation_h_factor", "dilation_w_factor"};
  for (int axis = 0; axis < 3; axis++) {
    windows[axis] = (rq_window){.in = volume->dims[axis + 1],
                                .kernel = weights->shape.dims[axis],
                                .stride = rq_option_int(node, strides[axis], 0),
                                .dilation = rq_option_int(node, dilations[axis], 1)};
    RQ_TRY(rq_place_window(node, &windows[axis]));
  }
  return RQ_OK;
}

static rq_status plan_volumes(rq_node *node, const rq_operands *operands, const rq_window windows[3]) {
  const int32_t *in = operands->input->shape.dims,
                units = operands->weights->shape.dims[operands->channel_axis];
  rq_layer_spec spec = {.conv = {.kind = operands->op == RQ_LINEAR_CONV ? RQ_CONV_DENSE : RQ_CONV_TRANSPOSED,
                                 .batch = 1,
                                 .in_channels = (size_t)windows[0].kernel * (size_t)in[4],
                                 .out_channels = (size_t)units,
                                 .groups = 1,
                                 .rows = windows[1],
                                 .cols = windows[2]},
                        .matrices = 1,
                        .to_float = flatten_weights};
  RQ_TRY(rq_choose_arithmetic(node, operands, &spec));
  RQ_TRY(rq_define_output(node, 0,
                          &(rq_shape){5, {in[0], windows[0].out, windows[1].out, windows[2].out, units}}));
  volume_plan *plan = node->plan = rq_plan_memory(node, 1, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  if (!rq_output(node, 0)->count) return RQ_OK;

  const rq_shape image = {4, {in[2], in[3], windows[0].kernel, in[4]}};
  const rq_shape weights = {5, {units, windows[1].kernel, windows[2].kernel, windows[0].kernel, in[4]}};
  if (!rq_shape_is_valid(&image) || !rq_shape_is_valid(&weights))
    return rq_unsupported(node, operands->weights, "its windows cover more than 2^31 values");
  plan->input = operands->input;
  plan->slices = windows[0];
  RQ_TRY(rq_plan_layer(node, &spec, &plan->layer));
  node->kernel = plan->layer.plan.kernel;
  rq_need_scratch(node, rq_size_sum(plan->layer.scratch_bytes, rq_shape_count(&image) * sizeof(float)));
  return RQ_OK;
}

rq_status rq_conv_3d_prepare(rq_node *node) {
  const rq_operands operands = {RQ_LINEAR_CONV, node->inputs[0], node->inputs[1], rq_input(node, 2),
                                .channel_axis = 4};
  rq_window windows[3];
  RQ_TRY(expect_operands(node, &operands));
  RQ_TRY(place_windows(node, &operands.input->shape, operands.weights, windows));
  return plan_volumes(node, &operands, windows);
}

rq_status rq_conv_3d_transpose_prepare(rq_node *node) {
  const rq_operands operands = {RQ_LINEAR_TRANSPOSED, node->inputs[2], node->inputs[1], rq_input(node, 3),
                                .channel_axis = 3};
  rq_shape output;
  rq_window windows[3];
  RQ_TRY(expect_operands(node, &operands));
  RQ_TRY(rq_read_transposed_shape(node, &operands, &output));
  RQ_TRY(place_windows(node, &output, operands.weights, windows));
  for (int axis = 0; axis < 3; axis++)
    RQ_TRY(rq_transpose_window(node, &operands, &output, axis + 1, &windows[axis]));
  for (rq_window *window = &windows[1]; window <= &windows[2]; window++) {
    window->kernel = (window->kernel - 1) * window->dilation + 1;
    window->dilation = 1;
  }
  return plan_volumes(node, &operands, windows);
}

/* The input slice that tap `k` connects to output slice `out`, or -1. */
static int64_t source_slice(const volume_plan *plan, int64_t out, int64_t k) {
  const rq_window *window = &plan->slices;
  int64_t in = out * window->stride - window->pad + k * window->dilation;
  if (plan->layer.spec.conv.kind == RQ_CONV_TRANSPOSED) {
    const int64_t origin = out + window->pad - k * window->dilation;
    in = origin % window->stride ? -1 : origin / window->stride;
  }
  return in < window->in ? in : -1;
}

static void gather_slices(const volume_plan *plan, const float *volume, int32_t out, float *image) {
  const rq_conv *conv = &plan->layer.spec.conv;
  const size_t pixels = (size_t)conv->rows.in * (size_t)conv->cols.in;
  const size_t channels = (size_t)plan->input->shape.dims[4];
  for (int32_t k = 0; k < plan->slices.kernel; k++) {
    const int64_t in = source_slice(plan, out, k);
    for (size_t pixel = 0; pixel < pixels; pixel++) {
      float *to = image + pixel * conv->in_channels + k * channels;
      if (in < 0)
        memset(to, 0, channels * sizeof *to);
      else
        memcpy(to, volume + (in * pixels + pixel) * channels, channels * sizeof *to);
    }
  }
}

rq_status rq_conv_3d_run(const rq_node *node) {
  const volume_plan *plan = node->plan;
  const rq_tensor *input = plan->input, *output = rq_output(node, 0);
  float *image = (float *)((char *)rq_scratch(node) + plan->layer.scratch_bytes), *slice = output->data;
  for (int32_t item = 0; item < input->shape.dims[0]; item++) {
    const float *volume = (const float *)input->data + item * rq_count_between(&input->shape, 1, 5);
    for (int32_t out = 0; out < plan->slices.out; out++, slice += rq_count_between(&output->shape, 2, 5)) {
      gather_slices(plan, volume, out, image);
      rq_run_layer(&plan->layer, 0, image, slice, rq_scratch(node), node->host->pool);
    }
  }
  return RQ_OK;
}
