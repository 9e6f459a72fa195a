/* How the targets differ in the operators that map one code, or one float to a code. */
#ifndef RQ_QUANT_TARGETS_UNARY_H
#define RQ_QUANT_TARGETS_UNARY_H

#include "quant/target.h"

/* How an 8-bit table is filled from a real function f, with s and z the output's scale and zero point. */
typedef enum {
  RQ_CURVE_ROUNDED,     /* f * (1 / s) with ties away from zero, plus z */
  RQ_CURVE_OFFSET,      /* f * (1 / s) + z with ties to even */
  RQ_CURVE_FIXED_POINT, /* LOGISTIC and TANH only: no floats, and s and z are taken for granted */
} rq_curve_method;

typedef struct {
  rq_curve_method int8_sigmoids, uint8_sigmoids; /* LOGISTIC and TANH */
  rq_curve_method elu;
  bool iterates_int16_rsqrt;    /* by Newton's method, as for int8, not from a table */
  bool relu6_keeps_codes;       /* clamps by the input's quantization and ignores the output's */
  bool quantizes_by_reciprocal; /* floats to 8 bits; see rq_conversion */
  bool has_coarse_factors;      /* 8-bit QUANTIZE and LEAKY_RELU multiply by 256ths, where that is in range */
} rq_unary_rules;

extern const rq_unary_rules rq_unary_rules_of[RQ_TARGET_COUNT];

#endif
