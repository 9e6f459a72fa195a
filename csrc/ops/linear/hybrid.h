/* The work of a layer before and after its integer product, when its activations are float32. */
#ifndef RQ_OPS_LINEAR_HYBRID_H
#define RQ_OPS_LINEAR_HYBRID_H

#include "ops/linear/layer.h"

/* A zero point that changes on each run cannot be folded into packed weights. So it is subtracted from the
 * codes, which then need nine bits, and padding stays plain 0. */
static inline rq_dtype rq_centred_type(rq_dynamic_mode mode) {
  return mode == RQ_DYNAMIC_SYMMETRIC ? RQ_INT8 : RQ_INT16;
}

/* The input values in one item of the batch. */
static inline size_t rq_item_count(const rq_conv *conv) {
  return (size_t)conv->rows.in * (size_t)conv->cols.in * conv->in_channels;
}

/* Returns the product's input, in scratch: centred codes, or for float weights the values that they stand
 * for. */
const void *rq_quantize_items(const rq_layer *layer, const float *input, char *scratch, rq_pool *pool);

/* Turns the accumulators in `output` into the layer's results. */
void rq_scale_items(const rq_layer *layer, void *output, const char *scratch, rq_pool *pool);

#endif
