/* A window sliding along one axis, as convolutions and pools use it. */
#ifndef RQ_KERNELS_WINDOW_H
#define RQ_KERNELS_WINDOW_H

#include <stdint.h>

/* Tap k of output o reads input o * stride - pad + k * dilation; taps outside the input contribute nothing.
 * In a transposed convolution the roles swap: tap k of input i adds to output i * stride - pad + k *
 * dilation. kernel, stride and dilation are positive, pad is not negative, and every such position fits an
 * int32_t. */
typedef struct {
  int32_t in, out, kernel, stride, dilation, pad;
} rq_window;

#endif
