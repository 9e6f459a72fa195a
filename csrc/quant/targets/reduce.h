/* How each target computes quantized means, sums and softmaxes. A zeroed row is LiteRT's reference. */
#ifndef RQ_QUANT_TARGETS_REDUCE_H
#define RQ_QUANT_TARGETS_REDUCE_H

#include "base/dtype.h"
#include "quant/target.h"

/* Ways from the sum S of n codes to an output code, where r is the input scale over the output scale. */
typedef enum {
  RQ_SUM_FIXED,        /* rescale S - n z by r, whose mantissa a mean has divided by n, rounding down */
  RQ_SUM_AFFINE,       /* even(S c + b) in float32, with all constants gathered in c and b */
  RQ_SUM_FLOAT,        /* away(S r - z r n), or for a mean away(S / n * r - z r), in float32 */
  RQ_SUM_DEQUANTIZED,  /* add up real values in float32, then quantize */
  RQ_SUM_BIASED,       /* means only: rescale S by r / n with ties up, then subtract away(z r) */
  RQ_SUM_TRUNCATED,    /* means only: S / n toward zero, where the quantization does not change */
  RQ_SUM_THEN_DIVIDED, /* means only: rescale S by r, then divide by n; the least code is not used */
} rq_sum_method;

/* What must hold of a node for a rule to apply. */
enum {
  RQ_IF_MEAN = 1 << 0,
  RQ_IF_SUM = 1 << 1,
  RQ_IF_SPATIAL = 1 << 2,   /* axes 1 and 2 of 4 are reduced, and kept */
  RQ_IF_UNCHANGED = 1 << 3, /* the output is quantized as the input is */
  RQ_IF_STATIC = 1 << 4,    /* there are 1 to 6 axes, constant, and the rank is 1 to 6 */
};

typedef struct {
  rq_dtypes types;
  int conditions;
  rq_sum_method method;
} rq_sum_rule;

/* For 8-bit inputs. */
typedef enum {
  RQ_SOFTMAX_FIXED,       /* exponentials and their reciprocal sum in fixed point */
  RQ_SOFTMAX_FLOAT_TABLE, /* a float32 table of exponentials, times their reciprocal sum */
  RQ_SOFTMAX_DEQUANTIZED, /* the float operator between a dequantize and a quantize; int8 SOFTMAX only */
} rq_softmax_method;

enum { RQ_MAX_SUM_RULES = 4 };

typedef struct {
  rq_sum_rule sums[RQ_MAX_SUM_RULES]; /* the first that applies, or else RQ_SUM_FIXED */
  rq_softmax_method softmax;
  rq_dtypes float_log_softmax; /* the types whose LOG_SOFTMAX takes RQ_SOFTMAX_FLOAT_TABLE */
  bool softmax16_float_tables; /* int16: tables built in float32 and beta times the scale in double, where
                                  LiteRT does the opposite */
} rq_reduce_rules;

extern const rq_reduce_rules rq_reduce_rules_of[RQ_TARGET_COUNT];

#endif
