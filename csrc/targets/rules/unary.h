/* How targets differ in the operators that map one code, or one float to a code. */
#ifndef RQ_TARGETS_RULES_UNARY_H
#define RQ_TARGETS_RULES_UNARY_H

#include "quant/activation.h"
#include "quant/rescale.h"

/* How a function f of 8-bit codes is tabulated, with s and z the output's scale and zero point. */
typedef enum {
  RQ_CURVE_ROUNDED,     /* f * (1 / s) with ties away from zero, plus z */
  RQ_CURVE_OFFSET,      /* f * (1 / s) + z with ties to even */
  RQ_CURVE_TRUNCATED,   /* f / s + z, toward zero */
  RQ_CURVE_FIXED_POINT, /* LOGISTIC and TANH only: no floats, and s and z are taken for granted */
} rq_curve_method;

typedef struct {
  rq_recipe recipe;                /* of the RELU family, ABS and RSQRT */
  rq_activation_rules relu_limits; /* of the RELU family, as operators of their own */
  rq_curve_method int8_logistic, int8_tanh, uint8_sigmoids, elu;
  bool truncates_int8_rsqrt;    /* by RQ_CURVE_TRUNCATED, not by Newton's method */
  bool iterates_int16_rsqrt;    /* by Newton's method, not from a table */
  bool has_short_sigmoids;      /* int16 codes with a power-of-two scale go through 16-bit fixed point */
  bool relu6_keeps_codes;       /* clamps by the input's quantization and ignores the output's */
  bool quantizes_by_reciprocal; /* see rq_conversion */
  bool has_coarse_factors;      /* 8-bit QUANTIZE and LEAKY_RELU multiply by 256ths, where that is in range */
  rq_rounding byte_rounding;    /* of any other QUANTIZE from 8 bits to 8 bits */
} rq_unary_rules;

#endif
