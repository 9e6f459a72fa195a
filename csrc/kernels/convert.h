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

#endif
