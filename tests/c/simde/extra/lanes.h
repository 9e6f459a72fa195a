/* Intrinsics that convert, shift or move lanes. */

/* A `vector` whose lane `i_`, of `type`, is `value`. That may use `a_`, the argument `a` evaluated once. */
#define EACH_LANE(vector, type, a, value)                                                        \
  ({                                                                                             \
    const __auto_type a_ = a;                                                                    \
    vector r_;                                                                                   \
    for (size_t i_ = 0; i_ < sizeof r_ / sizeof(type); i_++) LANE(type, r_, i_) = (type)(value); \
    r_;                                                                                          \
  })

#define CONVERT(vector, to, from, a) EACH_LANE(vector, to, a, LANE(from, a_, i_))
#define _mm512_cvtepu8_epi16(a) CONVERT(__m512i, int16_t, uint8_t, a)
#define _mm512_cvtepi8_epi32(a) CONVERT(__m512i, int32_t, int8_t, a)
#define _mm512_cvtepu8_epi32(a) CONVERT(__m512i, int32_t, uint8_t, a)
#define _mm512_cvtepi16_epi32(a) CONVERT(__m512i, int32_t, int16_t, a)
#define _mm512_cvtepu16_epi32(a) CONVERT(__m512i, int32_t, uint16_t, a)
#define _mm512_cvtepi32_epi64(a) CONVERT(__m512i, int64_t, int32_t, a)
#define _mm512_cvtepu32_epi64(a) CONVERT(__m512i, int64_t, uint32_t, a)
#define _mm512_cvtepi32_epi8(a) CONVERT(__m128i, int8_t, int32_t, a)
#define _mm512_cvtepi32_epi16(a) CONVERT(__m256i, int16_t, int32_t, a)
#define _mm512_cvtepi32_ps(a) CONVERT(__m512, float, int32_t, a)
#define _mm512_cvtepi32_pd(a) CONVERT(__m512d, double, int32_t, a)
#define _mm512_cvtepi64_pd(a) CONVERT(__m512d, double, int64_t, a)
#define _mm512_cvtps_pd(a) CONVERT(__m512d, double, float, a)
#define _mm512_cvtpd_ps(a) CONVERT(__m256, float, double, a)

/* NaN and values out of range become INT32_MIN, which the SSE conversions do too. */
#define _mm512_cvtps_epi32(a) EACH_LANE(__m512i, int32_t, a, _mm_cvtss_si32(_mm_set_ss(LANE(float, a_, i_))))
#define _mm512_cvttps_epi32(a) \
  EACH_LANE(__m512i, int32_t, a, _mm_cvttss_si32(_mm_set_ss(LANE(float, a_, i_))))
#define _mm512_cvtpd_epi32(a) EACH_LANE(__m256i, int32_t, a, _mm_cvtsd_si32(_mm_set_sd(LANE(double, a_, i_))))
#define _mm512_cvttpd_epi32(a) \
  EACH_LANE(__m256i, int32_t, a, _mm_cvttsd_si32(_mm_set_sd(LANE(double, a_, i_))))

/* Counts are unsigned, and one that is too large leaves the sign. */
static inline int64_t shift_right(int64_t x, uint64_t count) { return x >> (count < 63 ? count : 63); }

static inline __m512i shift_right_32(__m512i a, __m512i counts) {
  return EACH_LANE(__m512i, int32_t, a, shift_right(LANE(int32_t, a_, i_), LANE(uint32_t, counts, i_)));
}

static inline __m512i shift_right_64(__m512i a, __m512i counts) {
  return EACH_LANE(__m512i, int64_t, a, shift_right(LANE(int64_t, a_, i_), LANE(uint64_t, counts, i_)));
}

#define _mm512_srav_epi32 shift_right_32
#define _mm512_srav_epi64 shift_right_64
#define _mm512_srai_epi32(a, count) shift_right_32(a, _mm512_set1_epi32(count))
#define _mm512_srai_epi64(a, count) shift_right_64(a, _mm512_set1_epi64(count))

#define _mm512_shuffle_epi32(a, order) \
  EACH_LANE(__m512i, int32_t, a, LANE(int32_t, a_, i_ / 4 * 4 + ((order) >> i_ % 4 * 2 & 3)))
#define _mm512_mask_shuffle_epi32(others, mask, a, order) \
  _mm512_mask_mov_epi32(others, mask, _mm512_shuffle_epi32(a, order))
#define _mm512_extracti32x8_epi32 _mm512_extracti64x4_epi64
#define _mm512_cmplt_epi32_mask(a, b) _mm512_cmpgt_epi32_mask(b, a)

#define SUM_LANES(type, a)                                                               \
  ({                                                                                     \
    const __auto_type a_ = a;                                                            \
    type sum_ = 0;                                                                       \
    for (size_t i_ = 0; i_ < sizeof a_ / sizeof(type); i_++) sum_ += LANE(type, a_, i_); \
    sum_;                                                                                \
  })
#define _mm512_reduce_add_epi32(a) ((int32_t)SUM_LANES(uint32_t, a))
#define _mm512_reduce_add_epi64(a) ((int64_t)SUM_LANES(uint64_t, a))
#define _mm512_reduce_add_ps(a) SUM_LANES(float, a)

/* Some releases of SIMDe give this alias the arguments of the masked form. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
