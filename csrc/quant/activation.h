/* Fused activations, which are all clamps. */
#ifndef RQ_QUANT_ACTIVATION_H
#define RQ_QUANT_ACTIVATION_H

#include "quant/target.h"

/* Real limits; infinite where there is none. */
typedef struct {
  float min, max;
} rq_bounds;

typedef struct {
  int32_t min, max;
} rq_code_range;

/* The limits of "NONE", "RELU", "RELU6", "RELU_N1_TO_1" or "RELU_0_TO_1"; false for any other name. */
bool rq_find_activation(const char *name, rq_bounds *bounds);

/* The floats that `target` clamps to. This matters where attention adds a mask of minus infinity. */
rq_bounds rq_float_range(rq_bounds bounds, rq_target target);

/* The codes of `dtype` that `target` clamps to. `scale` is positive and `zero_point` fits the type. */
rq_code_range rq_activation_range(rq_bounds bounds, rq_dtype dtype, float scale, int32_t zero_point,
                                  rq_target target);

#endif
