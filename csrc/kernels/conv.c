/* Chooses the engine for a convolution: the first that does not decline it. */
#include "kernels/conv.h"

#include "base/status.h"
#include "kernels/conv/engines.h"

/* Fastest first. */
static rq_conv_engine_fn *const engines[] = {
    rq_plan_integer_winograd,  rq_plan_integer_gemm, rq_plan_integer_depthwise, rq_plan_float_winograd,
    rq_plan_float_weight_only, rq_plan_float_gemm,   rq_plan_float_depthwise,   rq_plan_conv_ref,
};

static void assert_window(const rq_window *window) {
  assert(window->in > 0 && window->out > 0);
  assert(window->kernel > 0 && window->stride > 0 && window->dilation > 0 && window->pad >= 0);
  (void)window;
}

void rq_plan_conv(const rq_conv *conv, rq_cpu cpu, size_t threads, rq_conv_plan *plan) {
  assert(threads && conv->batch && conv->in_channels && conv->out_channels && conv->groups);
  assert(conv->in_channels % conv->groups == 0 && conv->out_channels % conv->groups == 0);
  assert(conv->kind != RQ_CONV_DEPTHWISE || conv->groups == conv->in_channels);
  assert((conv->input_type == RQ_FLOAT32) == (conv->weight_type == RQ_FLOAT32));
  assert_window(&conv->rows);
  assert_window(&conv->cols);
  for (size_t i = 0; i < RQ_COUNT_OF(engines); i++) {
    *plan = (rq_conv_plan){.conv = *conv};
    if (engines[i](plan, cpu, threads)) return;
  }
}
