/* How a target computes quantized means, sums and softmaxes. */
#ifndef RQ_TARGETS_RULES_REDUCE_H
#define RQ_TARGETS_RULES_REDUCE_H

#include "base/dtype.h"
#include "quant/sum.h"

/* What must hold of a node for a rule to apply. */
enum {
  RQ_IF_MEAN = 1 << 0,
  RQ_IF_SUM = 1 << 1,
  RQ_IF_SPATIAL = 1 << 2,   /* axes 1 and 2 of 4 are reduced, and kept */
  RQ_IF_UNCHANGED = 1 << 3, /* the output is quantized as the input is */
  RQ_IF_STATIC = 1 << 4,    /* there are 1 to 6 axes, constant, and the rank is 1 to 6 */
  RQ_IF_PIXELS = 1 << 5,    /* axes 1 and 2 of 4 are reduced, whether kept or not */
};

typedef struct {
  rq_dtypes types;
  int conditions;
  rq_sum_method method;
} rq_sum_rule;

/* For 8-bit inputs. */
typedef enum {
  /* Exponentials and their reciprocal sum in fixed point.
   * [LiteRT internal/reference/softmax.h Softmax] */
  RQ_SOFTMAX_FIXED,
  /* A float32 table of exponentials, times their reciprocal sum.
   * [LiteRT internal/optimized/optimized_ops.h PopulateSoftmaxLookupTable] */
  RQ_SOFTMAX_FLOAT_TABLE,
  /* A uint16 table of exponentials, rescaled by their reciprocal sum. Only to 8 bits; to int16 it is the
   * float32 table.
   * [LiteRT internal/optimized/optimized_ops.h SoftmaxInt8LUT] */
  RQ_SOFTMAX_INTEGER_TABLE,
  RQ_SOFTMAX_DEQUANTIZED, /* the float operator between a dequantize and a quantize; int8 SOFTMAX only */
} rq_softmax_method;

enum { RQ_MAX_SUM_RULES = 4 };

typedef struct {
  rq_sum_rule sums[RQ_MAX_SUM_RULES]; /* the first that applies, or else RQ_SUM_FIXED */
  /* REDUCE_PROD multiplies real values in float32, then quantizes. */
  bool multiplies_in_floats;
  /* A REDUCE_PROD over axes of size 1 copies the codes, whatever the output's scale.
   * [LiteRT internal/optimized/reduce.h ReduceIsCopy] */
  bool copies_lone_factors;
  rq_softmax_method softmax;
  /* The types whose LOG_SOFTMAX takes RQ_SOFTMAX_FLOAT_TABLE.
   * [LiteRT internal/optimized/optimized_ops.h LogSoftmax] */
  rq_dtypes float_log_softmax;
  bool softmax16_float_tables; /* int16: the tables are built in float32, not in double */
  rq_recipe softmax16_recipe;  /* of beta times the scale */
  /* int16: the distances below the row's greatest code are rescaled by RQ_ROUND_ONCE. */
  bool softmax16_rounds_once;
} rq_reduce_rules;

#endif
