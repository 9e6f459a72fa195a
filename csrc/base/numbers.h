/* Small integer helpers. Needs no C library beyond assert, so DSP code may use it too. */
#ifndef RQ_BASE_NUMBERS_H
#define RQ_BASE_NUMBERS_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

static inline int64_t rq_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t rq_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline size_t rq_min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t rq_max_size(size_t a, size_t b) { return a > b ? a : b; }

static inline int32_t rq_clamp(int64_t x, int32_t min, int32_t max) {
  return (int32_t)rq_min(rq_max(x, min), max);
}

/* NaN passes through. */
static inline float rq_clamp_float(float x, float min, float max) {
  return x < min ? min : x > max ? max : x;
}

static inline size_t rq_divide_up(size_t n, size_t divisor) {
  assert(divisor > 0);
  return n / divisor + (n % divisor != 0);
}
static inline size_t rq_round_up(size_t n, size_t multiple) { return rq_divide_up(n, multiple) * multiple; }

/* The low 32 bits, as the targets' int32 accumulators keep them. */
static inline int32_t rq_wrap32(int64_t x) { return (int32_t)(uint32_t)x; }

/* Sizes that overflow stick at SIZE_MAX, which no allocation grants. */
static inline size_t rq_size_product(size_t a, size_t b) {
  size_t product;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t rq_size_sum(size_t a, size_t b) { return a > SIZE_MAX - b ? SIZE_MAX : a + b; }

enum { RQ_ALIGNMENT = 64 }; /* of every allocation, tensor and scratch buffer: a cache line */

static inline size_t rq_size_aligned(size_t bytes) {
  return bytes > SIZE_MAX - RQ_ALIGNMENT ? SIZE_MAX : rq_round_up(bytes, RQ_ALIGNMENT);
}

#endif
