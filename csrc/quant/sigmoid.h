/* The logistic function and tanh, as the targets' integer kernels compute them. */
#ifndef RQ_QUANT_SIGMOID_H
#define RQ_QUANT_SIGMOID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In 32-bit fixed point (see quant/fixed_point.h): from `integer_bits` in [0, 11] to Q0.
 * [gemmlowp fixedpoint.h logistic]
 * [gemmlowp fixedpoint.h tanh] */
int32_t rq_fixed_logistic(int32_t x, int integer_bits);
int32_t rq_fixed_tanh(int32_t x, int integer_bits);

/* The same in 16-bit fixed point, which is up to a dozen steps less accurate. */
enum { RQ_SHORT_MAX_INTEGER_BITS = 6 };
int16_t rq_short_logistic(int16_t x, int integer_bits);
int16_t rq_short_tanh(int16_t x, int integer_bits);

/* The table method takes int16 codes to 32768ths. It first brings a code to 12288ths, as
 * x * multiplier / 2^shift with ties up. So {3, 0} is for codes with 3 integer bits. */
typedef struct {
  int32_t multiplier, shift;
  int integer_bits; /* if the scale is one of the powers of two that the operator singles out; else 0 */
} rq_sigmoid_input;

/* What the LOGISTIC and TANH operators use for a positive `scale`.
 * [LiteRT activations.cc SigmoidPrepare]
 * [LiteRT activations.cc TanhPrepare] */
rq_sigmoid_input rq_logistic_input(float scale);
rq_sigmoid_input rq_tanh_input(float scale);

/* [LiteRT internal/reference/integer_ops/logistic.h Logistic]
 * [LiteRT internal/reference/integer_ops/tanh.h Tanh] */
int16_t rq_table_logistic(int16_t x, rq_sigmoid_input input);
int16_t rq_table_tanh(int16_t x, rq_sigmoid_input input);
void rq_table_sigmoids(bool is_tanh, rq_sigmoid_input input, size_t count, const int16_t *in, int16_t *out);

/* Whether the targets count a positive `scale` as 2^exponent: its logarithm is within 0.001 of that.
 * [LiteRT internal/quantization_util.cc CheckedLog2] */
bool rq_is_power_of_two(float scale, int *exponent);

#endif
