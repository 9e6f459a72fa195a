/* Requantization by the methods of kernels/epilogue.h, on 4 lanes. Pass `scaling` as a constant,
 * so that one method is compiled. */
#ifndef RQ_KERNELS_NEON_REQUANT_H
#define RQ_KERNELS_NEON_REQUANT_H

#include <arm_neon.h>

#include "kernels/epilogue.h"
#include "kernels/inline.h"

/* NEON has the high multiply and the rounding shift as instructions, so it takes the roundings one by one. A
 * shift by a negative count goes right. */
RQ_INLINE int32x4_t rq_neon_scale_fixed(const rq_epilogue *epilogue, size_t lane, int32x4_t sums,
                                        rq_scaling scaling) {
  const int32x4_t mantissa = vld1q_s32(epilogue->fixed.mantissa + lane),
                  left = vld1q_s32(epilogue->fixed.left + lane);
  const int32x4_t shift = vmvnq_s32(vld1q_s32(epilogue->fixed.right + lane)); /* -(right + 1) */
  if (scaling == RQ_SCALE_ONCE) return vrshlq_s32(vqdmulhq_s32(vshlq_s32(sums, left), mantissa), shift);

  const int32x4_t rounds_once = vreinterpretq_s32_u32(vtstq_s32(left, left)); /* -1 or 0 */
  int32x4_t high = vqrdmulhq_s32(vshlq_s32(sums, vaddq_s32(left, rounds_once)), mantissa);
  if (scaling == RQ_SCALE_TWICE)
    high = vsraq_n_s32(high, vandq_s32(high, vld1q_s32(epilogue->fixed.away + lane)), 31);
  return vrshlq_s32(high, vsubq_s32(shift, rounds_once));
}

RQ_INLINE int32x4_t rq_neon_scale_narrow(const rq_epilogue *epilogue, size_t lane, int32x4_t sums) {
  const int32x4_t shift = vmvnq_s32(vld1q_s32(epilogue->narrow.right + lane)); /* -(right + 1) */
  const int16x4_t mantissa = vmovn_s32(vld1q_s32(epilogue->narrow.mantissa + lane));
  return vmovl_s16(vqrdmulh_s16(vqmovn_s32(vrshlq_s32(sums, shift)), mantissa));
}

RQ_INLINE int32x2_t rq_neon_scale_float64(int32x2_t sums, const double *twice_factors) {
  const float64x2_t factors = vmulq_n_f64(vld1q_f64(twice_factors), 0.5);
  return vmovn_s64(vcvtaq_s64_f64(vmulq_f64(vcvtq_f64_s64(vmovl_s32(sums)), factors)));
}

/* Rescales the sums of channels `lane` (a multiple of 4) and up, by any method but RQ_SCALE_ANY. */
RQ_INLINE int32x4_t rq_neon_scale(const rq_epilogue *epilogue, size_t lane, int32x4_t sums,
                                  rq_scaling scaling) {
  switch (scaling) {
    case RQ_SCALE_NONE: return sums;
    case RQ_SCALE_NARROW: return rq_neon_scale_narrow(epilogue, lane, sums);
    case RQ_SCALE_FLOAT32:
      return vcvtnq_s32_f32(vmulq_f32(vcvtq_f32_s32(sums), vld1q_f32(epilogue->factor32 + lane)));
    case RQ_SCALE_FLOAT64:
      return vcombine_s32(rq_neon_scale_float64(vget_low_s32(sums), epilogue->twice_factor64 + lane),
                          rq_neon_scale_float64(vget_high_s32(sums), epilogue->twice_factor64 + lane + 2));
    default: return rq_neon_scale_fixed(epilogue, lane, sums, scaling);
  }
}

/* 16 rescaled values as 8-bit codes. Counting up from the clamp's lower end makes int8 and uint8 alike. */
RQ_INLINE uint8x16_t rq_neon_to_bytes(const rq_epilogue *epilogue, const int32x4_t scaled[4]) {
  const int16x8_t zero_point = vdupq_n_s16((int16_t)(epilogue->zero_point - epilogue->min));
  const int16x8_t low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(scaled[0]), scaled[1]), zero_point);
  const int16x8_t high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(scaled[2]), scaled[3]), zero_point);
  const uint8x16_t bytes = vqmovun_high_s16(vqmovun_s16(low), high);
  return vaddq_u8(vminq_u8(bytes, vdupq_n_u8((uint8_t)(epilogue->max - epilogue->min))),
                  vdupq_n_u8((uint8_t)epilogue->min));
}

/* 4 rescaled values as codes of any width, each in 32 bits. */
RQ_INLINE int32x4_t rq_neon_to_codes(const rq_epilogue *epilogue, int32x4_t scaled) {
  const int32x4_t clamped =
      vminq_s32(vmaxq_s32(scaled, vdupq_n_s32(epilogue->least)), vdupq_n_s32(epilogue->most));
  return vaddq_s32(clamped, vdupq_n_s32(epilogue->zero_point));
}

#endif
