/* Loads that several NEON kernels use. */
#ifndef RQ_KERNELS_NEON_LANES_H
#define RQ_KERNELS_NEON_LANES_H

#include <arm_neon.h>
#include <string.h>

#include "kernels/inline.h"

/* Four unaligned bytes, four times over. */
RQ_INLINE int8x16_t rq_neon_repeat_four(const void *bytes) {
  int32_t four;
  memcpy(&four, bytes, sizeof four);
  return vreinterpretq_s8_s32(vdupq_n_s32(four));
}

#endif
