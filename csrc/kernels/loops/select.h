/* Choices between floats, made on their bits. A compiler will not vectorize a branch around arithmetic that
 * could raise a floating-point exception, and turns `?:` into one whenever it can. */
#ifndef RQ_KERNELS_LOOPS_SELECT_H
#define RQ_KERNELS_LOOPS_SELECT_H

#include "base/reals.h"
#include "kernels/inline.h"

RQ_INLINE float select_float(bool condition, float if_true, float if_false) {
  const uint32_t mask = -(uint32_t)condition;
  return rq_float_of_bits((rq_bits_of_float(if_true) & mask) | (rq_bits_of_float(if_false) & ~mask));
}

/* These two keep a NaN in `x`. */
RQ_INLINE float at_least(float x, float min) { return select_float(x < min, min, x); }
RQ_INLINE float at_most(float x, float max) { return select_float(x > max, max, x); }

/* Cheaper, since magnitudes are ordered as their bits are; but NaN gives `max`. */
RQ_INLINE float magnitude_up_to(float x, float max) {
  const uint32_t bits = rq_bits_of_float(x) & INT32_MAX, max_bits = rq_bits_of_float(max);
  return rq_float_of_bits(bits < max_bits ? bits : max_bits);
}

#endif
