/* Intrinsics that name their own rounding mode. The volatile values pin the arithmetic inside the mode. */
#define ROUNDED(vector, mode, value)                    \
  ({                                                    \
    const unsigned saved_ = _mm_getcsr();               \
    _mm_setcsr((saved_ & ~0x6000U) | ((mode)&3) << 13); \
    const volatile vector rounded_ = value;             \
    _mm_setcsr(saved_);                                 \
    (vector) rounded_;                                  \
  })

static inline __m512 convert_rounded(volatile __m512i a, int mode) {
  return ROUNDED(__m512, mode, _mm512_cvtepi32_ps((__m512i)a));
}

static inline __m512i round_to_integers(volatile __m512 a, int mode) {
  return ROUNDED(__m512i, mode, _mm512_cvtps_epi32((__m512)a));
}

static inline __m512 multiply_add_rounded(volatile __m512 a, __m512 b, __m512 c, int mode) {
  return ROUNDED(__m512, mode,
                 EACH_LANE(__m512, float, (__m512)a,
                           __builtin_fmaf(LANE(float, a_, i_), LANE(float, b, i_), LANE(float, c, i_))));
}

#define _mm512_cvt_roundepi32_ps convert_rounded
#define _mm512_cvt_roundps_epi32 round_to_integers
#define _mm512_fmadd_round_ps multiply_add_rounded
