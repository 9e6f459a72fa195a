/* Fused activations, which are all clamps. */
#ifndef RQ_QUANT_ACTIVATION_H
#define RQ_QUANT_ACTIVATION_H

#include "requant/types.h"

/* Real limits; infinite where there is none. */
typedef struct {
  float min, max;
} rq_bounds;

typedef struct {
  int32_t min, max;
} rq_code_range;

/* How a runtime turns real limits into a clamp. */
typedef struct {
  bool ties_to_even; /* even(limit / scale + zero_point), not zero_point + away(limit / scale) */
  /* Signed types stop one short of their least code. */
  bool symmetric;
  bool keeps_infinity; /* a float result without an activation is not clamped to the finite range */
} rq_activation_rules;

/* The limits of "NONE", "RELU", "RELU6", "RELU_N1_TO_1" or "RELU_0_TO_1"; false for any other name. */
bool rq_find_activation(const char *name, rq_bounds *bounds);

/* The floats to clamp to. This matters where attention adds a mask of minus infinity.
 * [LiteRT kernel_util.h CalculateActivationRange] */
rq_bounds rq_float_range(rq_bounds bounds, const rq_activation_rules *rules);

/* The codes of `dtype` to clamp to. `scale` is positive and `zero_point` fits the type.
 * [LiteRT kernel_util.cc CalculateActivationRangeQuantized] */
rq_code_range rq_activation_range(rq_bounds bounds, rq_dtype dtype, float scale, int32_t zero_point,
                                  const rq_activation_rules *rules);

#endif
