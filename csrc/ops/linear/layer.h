/* A layer binds a convolution to a node's weights and bias. Any operator with a matrix product can use one.
 *
 * In prepare, fill in an rq_layer_spec, call rq_plan_layer, and ask for the layer's scratch_bytes; in run,
 * call rq_run_layer. Constant weights are packed once for all workers and shapes, others into scratch on each
 * run. The caller has checked types, shapes and quantization, and no extent is 0. */
#ifndef RQ_OPS_LINEAR_LAYER_H
#define RQ_OPS_LINEAR_LAYER_H

#include "kernels/blockwise.h"
#include "kernels/conv.h"
#include "kernels/hybrid.h"
#include "ops/op.h"

typedef struct rq_layer_spec rq_layer_spec;

/* Writes one matrix of the layer's weights as float32, in the order that spec->conv reads them. */
typedef void rq_float_weights_fn(const rq_layer_spec *spec, size_t matrix, float *values);

struct rq_layer_spec {
  /* The layer fills in the weights' type, the per-channel arrays and the multipliers. */
  rq_conv conv;
  const rq_tensor *weights, *bias; /* the bias may be NULL; it is float32 or of any integer type */
  size_t matrices;                 /* how many sets of weights lie one after another in the tensor */
  rq_float_weights_fn *to_float;   /* for a float product whose weights are stored in another form */

  /* For integer activations. With no output_scale, an int32 output receives the accumulators. */
  float input_scale, output_scale;
  rq_recipe recipe;
  bool subtract_weight_zero_points;
  size_t
      tail_outputs; /* this many of the last outputs take RQ_ROUND_TWICE; the weights then have one scale */

  /* For float32 activations and quantized weights, whose bytes are read as int8. Each item of conv.batch is
   * quantized on its own. */
  rq_dynamic_mode dynamic;

  uint32_t slot; /* tells apart the layers of one node */
  bool serial;   /* will run without a pool */
};

typedef struct {
  rq_layer_spec spec;
  rq_conv_plan plan;
  const char *packed; /* NULL if the weights or bias change from run to run */
  const rq_hybrid_kernels *hybrid;
  const rq_blockwise_kernel *blockwise; /* if set, it runs in place of `plan`, which has only its name */
  rq_dtype code_type;                   /* of a dynamically quantized input; see hybrid.h */
  const float *channel_scales;
  const int32_t *weight_sums; /* by channel, if those codes hold a zero point */
  size_t scratch_bytes;       /* a multiple of RQ_ALIGNMENT, or SIZE_MAX */
  size_t packed_at, unpacked_at, codes_at, floats_at, parameters_at; /* offsets in scratch */
} rq_layer;

static inline bool rq_has_zero_points(const rq_tensor *weights) {
  const rq_quantization *quantization = &weights->spec->quantization;
  for (size_t i = 0; i < quantization->count; i++)
    if (quantization->zero_points[i]) return true;
  return false;
}

/* The geometry of output[rows][units] = input[rows][depth] times the transpose of weights[units][depth]. */
static inline rq_conv rq_matrix_product(size_t rows, size_t depth, size_t units) {
  const rq_window point = {.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
  return (rq_conv){RQ_CONV_DENSE, rows, depth, units, .groups = 1, .rows = point, .cols = point};
}

rq_status rq_plan_layer(rq_node *node, const rq_layer_spec *spec, rq_layer *layer);

/* `scratch` is aligned and holds layer->scratch_bytes of garbage. Threads may run one layer at once. */
void rq_run_layer(const rq_layer *layer, size_t matrix, const void *input, void *output, void *scratch,
                  rq_pool *pool);

/* The to_float of a matrix that is quantized per tensor, row or block. */
rq_float_weights_fn rq_dequantize_weights;

#endif
