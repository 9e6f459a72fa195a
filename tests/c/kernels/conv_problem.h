/* Random convolutions, and the comparison of whichever engine takes one with the reference. */
#ifndef RQ_TESTS_CONV_PROBLEM_H
#define RQ_TESTS_CONV_PROBLEM_H

#include "kernels/conv.h"

/* A small problem's geometry. Change what you like, then call check_conv_values. */
rq_conv check_conv_shape(rq_conv_kind kind);

/* A window over `in` positions with SAME, VALID or arbitrary padding. */
rq_window check_window(rq_conv_kind kind, int32_t in, int32_t kernel, int32_t stride, int32_t dilation);

/* Draws the weights, bias and quantization, and types that go with `input_type`. */
void check_conv_values(rq_conv *conv, rq_dtype input_type);

/* One of int8, uint8 and int16. */
rq_dtype check_code_type(void);

/* A requantization that mostly spreads sums of about `typical_sum` over the codes of `output_type`. */
rq_requant check_requant(rq_dtype output_type, size_t channels, double typical_sum);

/* Runs `conv` on a random input and 1 to 3 threads. Integers must equal the reference. Floats must be close
 * to it, and equal to those of one thread. */
bool check_conv(const rq_conv *conv, rq_cpu cpu);

#endif
