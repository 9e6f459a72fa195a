/* Dynamic-range quantization. A hybrid operator has float activations and integer weights: it quantizes
 * its input at run time by the range that it finds, multiplies in integers, and scales the accumulators
 * back to floats. These kernels are what comes before and after the product. Every version gives the same
 * bytes. Buffers need only their type's alignment. */
#ifndef RQ_KERNELS_HYBRID_H
#define RQ_KERNELS_HYBRID_H

#include "base/cpu.h"
#include "quant/dynamic.h"

/* The least and greatest of the values and 0. NaN is passed over. */
typedef rq_bounds rq_hybrid_range_fn(size_t count, const float *values);

/* Writes each code less its zero point, as RQ_INT16 or, if the zero point is 0, RQ_INT8. NaN gives the least
 * code. */
typedef void rq_hybrid_quantize_fn(size_t count, const float *values, const rq_dynamic_parameters *parameters,
                                   rq_dtype dtype, void *centred);

/* value = clamp(accumulator * (scale * channel_scales[c]) + bias[c]) */
typedef struct {
  size_t channels;
  const float *channel_scales, *bias; /* bias may be NULL */
  float scale;
  rq_bounds bounds;
} rq_hybrid_scaling;

/* Replaces `rows` rows of int32 accumulators with their float values, in place. */
typedef void rq_hybrid_scale_fn(size_t rows, void *data, const rq_hybrid_scaling *scaling);

typedef struct {
  rq_cpu needs;
  rq_hybrid_range_fn *range;
  rq_hybrid_quantize_fn *quantize;
  rq_hybrid_scale_fn *scale;
} rq_hybrid_kernels;

const rq_hybrid_kernels *rq_choose_hybrid_kernels(rq_cpu cpu);

rq_hybrid_range_fn rq_hybrid_range_ref, rq_hybrid_range_avx2, rq_hybrid_range_neon;
rq_hybrid_quantize_fn rq_hybrid_quantize_ref, rq_hybrid_quantize_avx2, rq_hybrid_quantize_neon;
rq_hybrid_scale_fn rq_hybrid_scale_ref, rq_hybrid_scale_avx2, rq_hybrid_scale_neon;

#endif
