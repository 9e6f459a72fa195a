/* The logistic function and tanh in 16-bit fixed point, as in LiteRT's integer LSTM. The method is that of
 * quant/sigmoid.h, but every step rounds to 16 bits, which leaves errors of up to a dozen codes. */
#ifndef RQ_QUANT_SIGMOID16_H
#define RQ_QUANT_SIGMOID16_H

#include <stdint.h>

enum { RQ_SIGMOID16_MAX_BITS = 6 };

/* From x / 2^(15 - integer_bits), with at most RQ_SIGMOID16_MAX_BITS of those, to 32768ths. */
int16_t rq_fixed_logistic16(int16_t x, int integer_bits);
int16_t rq_fixed_tanh16(int16_t x, int integer_bits);

#endif
