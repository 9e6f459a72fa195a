/* The operators that have weights. Each works out its geometry; the rest they have in common. */
#ifndef RQ_OPS_LINEAR_LINEAR_H
#define RQ_OPS_LINEAR_LINEAR_H

#include "ops/linear/layer.h"

/* Rows and columns of real zeros that surround a convolution's input without being stored. */
typedef struct {
  int32_t top, bottom, left, right;
} rq_margins;

typedef struct {
  rq_linear_op op;
  const rq_tensor *input, *weights, *bias;
  int channel_axis; /* of the weights */
  /* Of a convolution that has been joined to the PAD before it. The runtime sees them as part of the input.
   */
  rq_margins margins;
} rq_operands;

static inline bool rq_is_per_channel(const rq_tensor *weights) {
  return weights->spec->quantization.count > 1;
}

static inline bool rq_has_one_scale(const rq_tensor *weights) {
  const rq_quantization *quantization = &weights->spec->quantization;
  for (size_t i = 1; i < quantization->count; i++)
    if (quantization->scales[i] != weights->scale) return false;
  return true;
}

static inline bool rq_is_matrix_product(rq_linear_op op) {
  return op == RQ_LINEAR_FULLY_CONNECTED || op == RQ_LINEAR_MATMUL;
}

/* Signed weights are symmetric, except in a matrix product with one scale. */
static inline bool rq_takes_symmetric_weights(const rq_operands *operands) {
  return operands->weights->dtype != RQ_UINT8 &&
         (!rq_is_matrix_product(operands->op) || rq_is_per_channel(operands->weights));
}

/* Which of the five kinds of layer the operator of this name is; false if none. */
bool rq_find_linear_op(const char *name, rq_linear_op *op);

/* Whether the target hands this node, whose weights are quantized, to XNNPACK. */
bool rq_is_delegated(const rq_node *node, const rq_operands *operands);

/* Sets the recipe and the roundings of an integer layer whose `spec` is otherwise complete. */
void rq_choose_rounding(const rq_node *node, const rq_operands *operands, rq_layer_spec *spec);

/* Checks the types and quantization of the operands and of output 0, and adds the target's arithmetic to
 * `spec`, which has the geometry. */
rq_status rq_choose_arithmetic(const rq_node *node, const rq_operands *operands, rq_layer_spec *spec);

/* The end of prepare for an operator that is one layer, run by rq_linear_run. */
rq_status rq_plan_linear(rq_node *node, const rq_operands *operands, const rq_conv *geometry,
                         const rq_shape *output_shape);
rq_status rq_linear_run(const rq_node *node);

/* The layer of a prepared node that is just one, with constant weights and the same arithmetic for every
 * output pixel; else NULL. It can be planned again for more samples, or for fewer rows. */
const rq_layer *rq_packed_layer_of(const rq_node *node);

/* Plans `stacked` to do what such a node does, with the same rounding, on `samples` inputs that lie one after
 * another. */
rq_status rq_plan_stacked_linear(rq_node *stacked, const rq_node *node, size_t samples);

/* For CONV_2D and DEPTHWISE_CONV_2D. With margins this stands for a PAD and the convolution after it; then
 * no margin may be negative, nor the input empty. */
rq_status rq_conv_prepare_padded(rq_node *node, rq_margins margins);

/* For the transposed convolutions: the output's shape, which input 0 holds. May defer the node. */
rq_status rq_read_transposed_shape(rq_node *node, const rq_operands *operands, rq_shape *output);

/* Turns a window that has been placed on an axis of the output into the one that leads to it
 * from the input. */
rq_status rq_transpose_window(const rq_node *node, const rq_operands *operands, const rq_shape *output,
                              int axis, rq_window *window);

/* How many products a prepared BATCH_MATMUL has, if each is run by one thread; else, as for any other node,
 * 0. The three functions after this one are only for a node that has some. */
size_t rq_serial_products(const rq_node *node);
size_t rq_product_scratch_bytes(const rq_node *node);
bool rq_repeats_left_side(const rq_node *node);

/* `output` holds that product alone, and so does `left`, unless it is NULL for the node's own input. */
void rq_run_one_product(const rq_node *node, size_t product, const void *left, void *output, void *scratch);

rq_status rq_conv_prepare(rq_node *node);
rq_status rq_conv_3d_prepare(rq_node *node);
rq_status rq_conv_3d_transpose_prepare(rq_node *node);
rq_status rq_conv_3d_run(const rq_node *node);
rq_status rq_transpose_conv_prepare(rq_node *node);
rq_status rq_transpose_conv_bias_prepare(rq_node *node);
rq_status rq_fully_connected_prepare(rq_node *node);
rq_status rq_batch_matmul_prepare(rq_node *node);
rq_status rq_batch_matmul_run(const rq_node *node);

#endif
