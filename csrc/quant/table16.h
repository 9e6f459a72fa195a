/* A function of int16 codes, sampled at every 128th code and interpolated in between. */
#ifndef RQ_QUANT_TABLE16_H
#define RQ_QUANT_TABLE16_H

#include <stdbool.h>
#include <stdint.h>

enum { RQ_TABLE16_SPANS = 512 };

typedef struct {
  int16_t at[RQ_TABLE16_SPANS + 1];
} rq_table16;

/* With `in_float`, `x` is a float32 value, and the result is rounded to one. */
typedef double rq_table16_fn(double x, const void *context);

typedef struct {
  double input_scale, output_scale;
  int32_t input_zero_point;
  int32_t output_zero_point; /* as on the targets, it is not added: it only affects how the scale rounds */
  bool in_float;             /* every operation is rounded to float32, not to double */
  bool fuses_multiply_adds;  /* in float32 */
  rq_table16_fn *function;
  const void *context;
} rq_table16_spec;

/* [LiteRT internal/common.h LUTPopulateInt16] */
void rq_fill_table16(const rq_table16_spec *spec, rq_table16 *table);

/* As on the targets, the rise over a span and the result both wrap in 16 bits.
 * [LiteRT internal/common.h LUTLookup] */
static inline int16_t rq_look_up16(const rq_table16 *table, int16_t code) {
  const int16_t *span = &table->at[RQ_TABLE16_SPANS / 2 + (code >> 7)];
  const int16_t rise = (int16_t)(span[1] - span[0]);
  return (int16_t)(span[0] + ((rise * (code & 127) + 64) >> 7));
}

#endif
