/* What the two NEON depthwise kernels share. */
#ifndef RQ_KERNELS_NEON_DEPTHWISE_H
#define RQ_KERNELS_NEON_DEPTHWISE_H

#include <arm_neon.h>

#include "kernels/conv/depthwise/microkernels.h"
#include "kernels/inline.h"

enum { LANES = 4 };
typedef int32x4_t vector;

RQ_INLINE vector load_sums(const int32_t *from) { return vld1q_s32(from); }
RQ_INLINE void store_sums(int32_t *to, vector sums) { vst1q_s32(to, sums); }

#endif
