/* Dynamic-range quantization. A hybrid operator has float activations and integer weights: it quantizes
 * its input at run time by the range that it finds, multiplies in integers, and scales the accumulators
 * back to floats. These kernels are what comes before and after the product. Every version gives the same
 * bytes. Buffers need only their type's alignment. */
#ifndef RQ_KERNELS_HYBRID_H
#define RQ_KERNELS_HYBRID_H

#include "base/cpu.h"
#include "base/dtype.h"
#include "quant/dynamic.h"

/* The least and greatest of the values and 0. NaN is passed over. */
typedef rq_bounds rq_hybrid_range_fn(size_t count, const float *values);

/* Writes codes as RQ_INT8; as RQ_UINT8, plus 128; or as RQ_INT16, less their zero point. NaN gives the least
 * code. */
typedef void rq_hybrid_quantize_fn(size_t count, const float *values, const rq_dynamic_parameters *parameters,
                                   rq_dtype dtype, void *codes);

/* What stands for 0 among those. */
static inline int32_t rq_hybrid_zero(const rq_dynamic_parameters *parameters, rq_dtype dtype) {
  return dtype == RQ_INT16 ? 0 : parameters->zero_point - INT8_MIN + rq_dtype_min(dtype);
}

/* value = clamp((accumulator - zero_point * weight_sums[c]) * (scale * channel_scales[c]) + bias[c]) */
typedef struct {
  size_t channels;
  const float *channel_scales, *bias; /* bias may be NULL */
  float scale;
  rq_bounds bounds;
  int32_t zero_point;
  const int32_t *weight_sums; /* NULL to take nothing off; the difference is modulo 2^32 */
} rq_hybrid_scaling;

/* The same scaling, for the channels from `first` on. */
static inline rq_hybrid_scaling rq_scaling_from(rq_hybrid_scaling scaling, size_t first) {
  scaling.channels -= first;
  scaling.channel_scales += first;
  if (scaling.bias) scaling.bias += first;
  if (scaling.weight_sums) scaling.weight_sums += first;
  return scaling;
}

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
rq_hybrid_quantize_fn rq_hybrid_quantize_ref, rq_hybrid_quantize_avx2, rq_hybrid_quantize_avx512,
    rq_hybrid_quantize_neon;
rq_hybrid_scale_fn rq_hybrid_scale_ref, rq_hybrid_scale_avx2, rq_hybrid_scale_avx512, rq_hybrid_scale_neon;

#endif
