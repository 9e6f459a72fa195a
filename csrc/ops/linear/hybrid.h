/* The work of a layer before and after its integer product, when its activations are float32. */
#ifndef RQ_OPS_LINEAR_HYBRID_H
#define RQ_OPS_LINEAR_HYBRID_H

#include "ops/linear/layer.h"

/* A zero point that changes on each run cannot be folded into packed weights. Where each output's sum of
 * weights is a constant, the codes are int8, and the zero point times that sum comes off afterwards. Any
 * padding is then written out with them, as the zero point. Otherwise the zero point is subtracted from the
 * codes, which then need int16, a slower product, and padding stays plain 0. */
rq_dtype rq_choose_code_type(const rq_layer_spec *spec, rq_cpu cpu, bool has_constant_weights);

/* The layer's convolution, as it reads the codes. */
rq_conv rq_conv_of_codes(const rq_layer *layer);

/* Sets the layer's channel_scales and weight_sums. */
rq_status rq_plan_scaling(rq_node *node, rq_layer *layer);

/* The input values in one item of the batch. */
static inline size_t rq_item_count(const rq_conv *conv) {
  return (size_t)conv->rows.in * (size_t)conv->cols.in * conv->in_channels;
}

/* Returns the product's input, in scratch: codes, or for float weights the values that they stand
 * for. */
const void *rq_quantize_items(const rq_layer *layer, const float *input, char *scratch, rq_pool *pool);

/* Turns the accumulators in `output` into the layer's results. */
void rq_scale_items(const rq_layer *layer, void *output, const char *scratch, rq_pool *pool);

#endif
