/* A float32 product of one or two rows by a large matrix, whose weights were dequantized from bytes. Such a
 * product waits on memory, so this engine keeps the bytes and dequantizes them in registers. It adds up the
 * same terms in the same order as float/indirect_gemm.c, so a row gives the same bits in a larger batch. */
#include <string.h>

#include "base/numbers.h"
#include "kernels/conv/engines.h"
#include "kernels/conv/float/microkernels.h"

enum {
  MIN_WEIGHTS = 1 << 18,   /* as floats, fewer come from the cache faster than bytes can be converted */
  THREAD_WEIGHTS = 1 << 17 /* worth a thread */
};

typedef struct {
  const rq_float_kernels *kernels;
} weight_only;

typedef struct {
  const rq_conv *conv;
  const rq_float_kernels *kernels;
  const rq_conv_buffers *buffers;
} job;

static size_t panel_count(const rq_conv *conv) {
  return rq_divide_up(conv->out_channels, RQ_CODE_PANEL_WIDTH);
}

static size_t panel_bytes(const rq_conv *conv) {
  return sizeof(rq_code_panel) + conv->in_channels * RQ_CODE_PANEL_WIDTH;
}

static void pack(const rq_conv_plan *plan, void *packed) {
  rq_assert_can_pack(plan, packed);
  const rq_conv *conv = &plan->conv;
  const rq_quantization *quantization = conv->weight_quantization;
  memset(packed, 0, plan->packed_bytes);
  for (size_t unit = 0; unit < conv->out_channels; unit++) {
    rq_code_panel *panel = (void *)((char *)packed + unit / RQ_CODE_PANEL_WIDTH * panel_bytes(conv));
    const size_t col = unit % RQ_CODE_PANEL_WIDTH;
    const int8_t *codes = conv->weight_codes + unit * conv->in_channels;
    panel->bias[col] = conv->bias ? ((const float *)conv->bias)[unit] : 0;
    panel->scales[col] = quantization->scales[quantization->count > 1 ? unit : 0];
    for (size_t k = 0; k < conv->in_channels; k++) panel->codes[k][col] = codes[k];
  }
}

static void multiply_panels(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const job *j = context;
  const rq_conv *conv = j->conv;
  for (size_t index = begin; index < end; index++) {
    const size_t col = index * RQ_CODE_PANEL_WIDTH;
    j->kernels->multiply_by_codes(&(rq_code_product){
        .rows = conv->batch,
        .cols = rq_min_size(conv->out_channels - col, RQ_CODE_PANEL_WIDTH),
        .depth = conv->in_channels,
        .a = j->buffers->input,
        .panel = (const void *)((const char *)j->buffers->packed + index * panel_bytes(conv)),
        .c = (float *)j->buffers->output + col,
        .c_stride = conv->out_channels,
        .min = conv->float_min,
        .max = conv->float_max,
    });
  }
}

static void run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  rq_assert_can_run(plan, buffers);
  const rq_conv *conv = &plan->conv;
  rq_parallel_for(buffers->pool, panel_count(conv),
                  rq_divide_up(THREAD_WEIGHTS / RQ_CODE_PANEL_WIDTH, conv->in_channels), multiply_panels,
                  &(job){conv, ((const weight_only *)plan->engine)->kernels, buffers});
}

/* The GEMM would spread fewer columns over several lanes, and so add in another order. */
bool rq_plan_float_weight_only(rq_conv_plan *plan, rq_cpu cpu, size_t threads) {
  (void)threads;
  const rq_conv *conv = &plan->conv;
  const rq_float_kernels *kernels = rq_choose_float_kernels(cpu);
  if (!conv->weight_codes || !kernels || !kernels->multiply_by_codes || !rq_is_matrix(conv)) return false;
  if (conv->batch > RQ_MAX_CODE_ROWS || conv->out_channels < RQ_CODE_PANEL_WIDTH ||
      rq_conv_weight_count(conv) < MIN_WEIGHTS)
    return false;
  const weight_only engine = {kernels};
  memcpy(plan->engine, &engine, sizeof engine);
  plan->kernel = kernels->weight_only_name;
  plan->layout = (rq_conv_layout){RQ_ENGINE_FLOAT_WEIGHT_ONLY};
  plan->packed_bytes = rq_size_product(panel_count(conv), panel_bytes(conv));
  plan->pack = pack;
  plan->run = run;
  return true;
}
