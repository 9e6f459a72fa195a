/* Turning a user's real values into a model's input codes. */
#ifndef RQ_KERNELS_ENCODE_H
#define RQ_KERNELS_ENCODE_H

#include "requant/types.h"

/* codes = clamp(round(values / scale) + zero_point) in float32 with ties to even, as NumPy scripts compute
 * it. `dtype` is int8, uint8 or int16, `scale` is positive and `zero_point` fits.
 * NaN gives the least code. */
void rq_encode(size_t count, const float *values, float scale, int32_t zero_point, rq_dtype dtype,
               void *codes);

#endif
