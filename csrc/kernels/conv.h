/* Convolution, which every operator with weights comes down to. There are three kinds: dense (the ordinary
 * one, in which an output channel reads every input channel of its group), depthwise and transposed. A
 * matrix product, as in FULLY_CONNECTED, is a dense convolution with a 1x1 kernel. A tap is one position
 * in the kernel.
 *
 * Several algorithms, the engines of conv/engines.h, serve this one interface. The call order is:
 *
 *   1. describe the problem in an rq_conv;
 *   2. rq_plan_conv chooses an engine, and says how much memory it needs;
 *   3. plan->pack rearranges the weights into the order in which that engine reads them;
 *   4. plan->run computes the output, any number of times.
 *
 * Packing reads every weight, so callers keep its result across runs, threads and shapes: see
 * rq_conv_layout. Nothing here allocates or fails, and the caller has checked every size. */
#ifndef RQ_KERNELS_CONV_H
#define RQ_KERNELS_CONV_H

#include <stdalign.h>

#include "base/cpu.h"
#include "base/pool.h"
#include "kernels/window.h"
#include "quant/rescale.h"

typedef enum {
  RQ_CONV_DENSE,      /* weights [out_channels][rows][cols][in_channels / groups] */
  RQ_CONV_DEPTHWISE,  /* weights [rows][cols][out_channels]; groups equals in_channels */
  RQ_CONV_TRANSPOSED, /* weights [out_channels][rows][cols][in_channels]; one group, no dilation */
} rq_conv_kind;

/* Activations are NHWC and no extent is 0. The types are one of
 *   input         weights               output
 *   float32       float32               float32
 *   int8, uint8   int8, uint8           int8, uint8, int16, int32
 *   int16         int8, int16           int8, int16, int32
 * Integers accumulate bias + sum((input - input_zero_point) * (weight - weight_zero_point)), exactly if
 * wide_accumulator and else modulo 2^32. Zero points fit their types. */
typedef struct {
  rq_conv_kind kind;
  size_t batch, in_channels, out_channels, groups;
  rq_window rows, cols;
  rq_dtype input_type, weight_type, output_type;

  const void *weights; /* may be NULL while planning, if they change from run to run */
  bool weights_by_row; /* a 1x1 dense kernel in one group, stored as [in_channels][out_channels] */
  const void *bias;    /* per output channel: float, or int64_t for integers; NULL for none */

  /* If the float weights were dequantized from bytes, an engine may read those instead. They are symmetric,
   * with one scale or one for each output channel. */
  const int8_t *weight_codes;
  const rq_quantization *weight_quantization;

  int32_t input_zero_point;
  const int32_t *weight_zero_points; /* per output channel; NULL for all 0 */
  bool wide_accumulator;
  rq_requant requant; /* without multipliers, an int32 output receives the accumulators themselves */

  float float_min, float_max; /* the clamp on a float output */
} rq_conv;

typedef enum {
  RQ_ENGINE_REFERENCE,
  RQ_ENGINE_INTEGER_GEMM,
  RQ_ENGINE_INTEGER_WINOGRAD,
  RQ_ENGINE_INTEGER_DEPTHWISE,
  RQ_ENGINE_FLOAT_GEMM,
  RQ_ENGINE_FLOAT_WINOGRAD,
  RQ_ENGINE_FLOAT_DEPTHWISE,
  RQ_ENGINE_FLOAT_WEIGHT_ONLY,
} rq_conv_engine;

/* The form of the packed weights. Plans for the same weights and CPU with equal layouts pack the same bytes,
 * whatever the shapes. An engine leaves the fields that it has no use for at 0. All are bytes, so that there
 * is no padding and layouts can be compared as memory. */
typedef struct {
  uint8_t engine;                  /* an rq_conv_engine */
  uint8_t input_type, weight_type; /* integer GEMM: the rq_dtypes that its microkernel takes */
  uint8_t variant;                 /* integer GEMM and Winograd: that microkernel's rq_gemm_variant;
                                    * integer depthwise: 1 if rows and columns have changed places;
                                    * float GEMM: the lanes that each column is spread over;
                                    * float depthwise: the pixels that are folded into one */
  uint8_t tile_side;               /* integer Winograd: the m of F(m x m, 3 x 3) */
  uint8_t cell_pixels, cell_taps;  /* integer depthwise */
  uint8_t panel_width;             /* float: channels are padded to a multiple of this */
} rq_conv_layout;

typedef struct rq_conv_plan rq_conv_plan;

/* What one run reads and writes. `packed` and `scratch` are aligned to RQ_ALIGNMENT, the others to their
 * type; `scratch` holds garbage. Nothing outside these buffers is touched, not even read. */
typedef struct {
  const void *packed, *input;
  void *output, *scratch;
  rq_pool *pool; /* with at most the planned number of threads */
} rq_conv_buffers;

struct rq_conv_plan {
  rq_conv conv; /* its arrays must last until pack returns; weights and bias may be replaced before a pack */
  const char *kernel;
  rq_conv_layout layout;
  size_t packed_bytes, scratch_bytes; /* SIZE_MAX if too large to count */
  void (*pack)(const rq_conv_plan *plan, void *packed);
  void (*run)(const rq_conv_plan *plan, const rq_conv_buffers *buffers);
  alignas(16) unsigned char engine[512]; /* private to the chosen engine */
};

/* Chooses the fastest engine that `cpu` allows. Integer results are the same bytes whichever it is; float
 * results do not depend on `threads` or the batch size. */
void rq_plan_conv(const rq_conv *conv, rq_cpu cpu, size_t threads, rq_conv_plan *plan);

/* Computes output[at] of an integer convolution alone, slowly, with no plan and from the weights as they
 * came. It takes the first multiplier, and this bias and zero point, in place of its channel's. */
void rq_compute_conv_output(const rq_conv *conv, const void *input, size_t at, int64_t bias,
                            int32_t weight_zero_point, void *output);

static inline bool rq_is_point(const rq_window *window) {
  return window->in == 1 && window->out == 1 && window->kernel == 1 && window->pad == 0;
}

/* Whether each item of the batch is one row, and is multiplied by weights[out_channels][in_channels]. */
static inline bool rq_is_matrix(const rq_conv *conv) {
  return conv->kind == RQ_CONV_DENSE && conv->groups == 1 && !conv->weights_by_row &&
         rq_is_point(&conv->rows) && rq_is_point(&conv->cols);
}

static inline size_t rq_conv_pixels(const rq_conv *conv) {
  return conv->batch * conv->rows.out * conv->cols.out;
}

static inline size_t rq_conv_weight_count(const rq_conv *conv) {
  return conv->out_channels * conv->rows.kernel * conv->cols.kernel * (conv->in_channels / conv->groups);
}

#endif
