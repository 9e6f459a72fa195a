/* Access to one element of a float16, float32 or float64 array. */
#ifndef RQ_BASE_REALS_H
#define RQ_BASE_REALS_H

#include <math.h>
#include <string.h>

#include "base/dtype.h"

enum { RQ_REALS = RQ_F16 | RQ_F32 | RQ_F64 };

static inline uint32_t rq_bits_of_float(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static inline float rq_float_of_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* Exact. Chooses by masks, not branches, so that loops over it vectorize. */
static inline float rq_float_of_half(uint16_t half) {
  const int32_t magnitude = half & 0x7fff, rebias = (127 - 15) << 23;
  const uint32_t is_special = -(uint32_t)(magnitude >= 0x7c00), is_small = -(uint32_t)(magnitude < 0x400);
  const uint32_t normal = (uint32_t)((magnitude << 13) + rebias) + (is_special & rebias);
  const uint32_t small = rq_bits_of_float((float)magnitude * 0x1p-24F);
  return rq_float_of_bits((uint32_t)(half & 0x8000) << 16 | (small & is_small) | (normal & ~is_small));
}

/* To nearest, ties to even. */
static inline uint16_t rq_half_of_float(float x) {
  const uint32_t sign = rq_bits_of_float(x) >> 16 & 0x8000;
  const float magnitude = fabsf(x);
  if (!(magnitude < 65520)) return (uint16_t)(sign | (isnan(x) ? 0x7e00 : 0x7c00));
  const int exponent = magnitude < 0x1p-14F ? -14 : ilogbf(magnitude);
  const uint32_t significand = (uint32_t)rintf(ldexpf(magnitude, 10 - exponent));
  return (uint16_t)(sign | (((uint32_t)(exponent + 14) << 10) + significand));
}

static inline double rq_load_real(rq_dtype dtype, const void *data, size_t i) {
  switch (dtype) {
    case RQ_FLOAT16: return rq_float_of_half(((const uint16_t *)data)[i]);
    case RQ_FLOAT32: return ((const float *)data)[i];
    default: return ((const double *)data)[i];
  }
}

/* As on the targets, float16 is reached through float32. */
static inline void rq_store_real(rq_dtype dtype, void *data, size_t i, double value) {
  switch (dtype) {
    case RQ_FLOAT16: ((uint16_t *)data)[i] = rq_half_of_float((float)value); break;
    case RQ_FLOAT32: ((float *)data)[i] = (float)value; break;
    default: ((double *)data)[i] = value; break;
  }
}

#endif
