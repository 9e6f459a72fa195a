/* The constants of integer softmax. Each input gets a weight, the exponential of its distance below the row's
 * greatest; its output is that weight divided by their sum. */
#ifndef RQ_QUANT_SOFTMAX_H
#define RQ_QUANT_SOFTMAX_H

#include "base/dtype.h"
#include "quant/rescale.h"
#include "quant/table16.h"

enum {
  RQ_DISTANCES = 256,  /* between two 8-bit codes */
  RQ_WEIGHT_SHIFT = 12 /* 8-bit weights are shifted right by this, rounding, before they are summed */
};

/* For 8-bit inputs. */
typedef struct {
  rq_multiplier to_q5;           /* from a difference of codes to the exponent */
  int32_t radius;                /* a greater distance has weight 0 */
  int32_t weights[RQ_DISTANCES]; /* in Q0 */
} rq_softmax8;

/* `step` is beta times the input's scale, and is not negative.
 * [LiteRT internal/quantization_util.cc PreprocessSoftmaxScaling]
 * [LiteRT internal/quantization_util.cc CalculateInputRadius] */
void rq_derive_softmax8(double step, rq_softmax8 *softmax);

/* The same weights in float32.
 * [LiteRT internal/optimized/optimized_ops.h PopulateSoftmaxLookupTable] */
void rq_fill_float_weights(float step, float weights[RQ_DISTANCES]);

/* And in 65535ths. */
void rq_fill_integer_weights(float step, uint16_t weights[RQ_DISTANCES]);

/* For int16 inputs. */
typedef struct {
  rq_multiplier to_table; /* from a difference of codes to steps of the first table */
  rq_table16 exp;         /* over [-10, 0] */
  rq_table16 reciprocal;  /* 1 / (1 + x) over [0, 1] */
  bool rounds_once;       /* when it applies `to_table`; else twice */
} rq_softmax16;

/* [LiteRT activations.cc SoftmaxPrepare]
 * [TFLM softmax_common.cc InitializeLutForInt16] */
void rq_derive_softmax16(double step, bool float_tables, bool rounds_once, rq_softmax16 *softmax);

/* A factor in fixed point: x becomes (x * factor + offset) >> shift, in 64 bits without sign. */
typedef struct {
  uint32_t factor;
  int shift;
  uint64_t offset;
} rq_fraction;

static inline uint32_t rq_apply_fraction(rq_fraction fraction, uint32_t x) {
  return (uint32_t)(((uint64_t)x * fraction.factor + fraction.offset) >> fraction.shift);
}

/* From a distance to steps of the first table: the negated rescale of its negative, as one multiply and
 * shift, for an exponent of at most 15. Its ties go toward zero. */
static inline rq_fraction rq_steps_to_table(const rq_softmax16 *softmax) {
  const rq_multiplier m = softmax->to_table;
  const uint64_t half = (uint64_t)1 << 30;
  if (m.exponent >= 0) return (rq_fraction){(uint32_t)m.mantissa, 31 - m.exponent, (half - 1) >> m.exponent};
  return (rq_fraction){(uint32_t)m.mantissa, 31 - m.exponent,
                       (softmax->rounds_once ? 0 : half) + (half << -m.exponent) - 1};
}

/* From a weight to its steps above probability 0, given the row's sum. An 8-bit row has 2^bits steps in all,
 * where the output has that many bits; an int16 row has 2^15.
 * [LiteRT internal/common.h GetReciprocal]
 * [LiteRT internal/reference/softmax.h SoftmaxInt16] */
rq_fraction rq_softmax8_normalizer(uint64_t sum, rq_dtype output_type);
rq_fraction rq_softmax16_normalizer(const rq_softmax16 *softmax, uint64_t sum);

#endif
