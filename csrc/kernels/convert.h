/* Quantizing and dequantizing: conversion between floats and codes that have one scale. */
#ifndef RQ_KERNELS_CONVERT_H
#define RQ_KERNELS_CONVERT_H

#include "kernels/broadcast.h"

typedef struct {
  rq_dtype dtype; /* of the codes */
  float scale;
  int32_t zero_point; /* fits the type */
  bool by_reciprocal; /* quantize as x * (1 / scale) with ties to even, not as x / scale with ties away */
} rq_conversion;

/* Saturates; NaN gives the least code. */
int32_t rq_quantize_at(const rq_conversion *conversion, float x);

/* Spans whose `params` are an rq_conversion. Dequantizing also takes float16, which it only widens. */
rq_span_fn rq_quantize_ref, rq_dequantize_ref;

/* Whether every magnitude is below `limit`, which is positive. That of NaN is not. */
bool rq_all_below(size_t count, const float *values, float limit);

/* Of int8, uint8, int16 or int32 values less a zero point. A gap with no value beyond it is 2^31 or more. */
typedef struct {
  int32_t least, most;
  uint32_t gap_above; /* the least value from 0 up */
  uint32_t gap_below; /* the least ~value of those below 0 */
} rq_extremes;

rq_extremes rq_find_extremes(rq_dtype dtype, size_t count, const void *values, int32_t zero_point);

#endif
