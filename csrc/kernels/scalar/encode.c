/* Quantizes a user's floats to input codes, in a loop that compilers vectorize. */
#include "kernels/encode.h"

#include <string.h>

#include "base/dtype.h"

/* Adding 1.5 * 2^23 rounds to even and leaves the integer in the low bits. Unlike rintf, that vectorizes. */
static inline uint32_t low_bits_of_rounded(float x, float min, float max) {
  x = x > min ? x : min;
  x = (x < max ? x : max) + 0x1.8p23F;
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

void rq_encode(size_t count, const float *values, float scale, int32_t zero_point, rq_dtype dtype,
               void *codes) {
  const float min = (float)(rq_dtype_min(dtype) - zero_point),
              max = (float)(rq_dtype_max(dtype) - zero_point);
  if (dtype == RQ_INT16)
    for (size_t i = 0; i < count; i++)
      ((uint16_t *)codes)[i] =
          (uint16_t)(low_bits_of_rounded(values[i] / scale, min, max) + (uint32_t)zero_point);
  else
    for (size_t i = 0; i < count; i++)
      ((uint8_t *)codes)[i] =
          (uint8_t)(low_bits_of_rounded(values[i] / scale, min, max) + (uint32_t)zero_point);
}
