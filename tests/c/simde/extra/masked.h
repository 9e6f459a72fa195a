/* Masked loads and stores. As on the processor, a lane that is not selected is not touched,
 * so cannot fault. */
static inline void copy_lanes(void *to, const void *from, uint64_t mask, size_t lane_bytes, size_t bytes) {
  for (size_t i = 0; i < bytes / lane_bytes; i++)
    if (mask >> i & 1) memcpy((char *)to + i * lane_bytes, (const char *)from + i * lane_bytes, lane_bytes);
}

#define MASKED_LOAD(vector, lane_bytes, mask, address)               \
  ({                                                                 \
    vector loaded_ = {0};                                            \
    copy_lanes(&loaded_, address, mask, lane_bytes, sizeof loaded_); \
    loaded_;                                                         \
  })

#define MASKED_STORE(vector, lane_bytes, address, mask, value)       \
  ({                                                                 \
    const vector stored_ = value;                                    \
    copy_lanes(address, &stored_, mask, lane_bytes, sizeof stored_); \
  })

#define _mm_maskz_loadu_epi8(...) MASKED_LOAD(__m128i, 1, __VA_ARGS__)
#define _mm_maskz_loadu_epi16(...) MASKED_LOAD(__m128i, 2, __VA_ARGS__)
#define _mm_maskz_loadu_epi32(...) MASKED_LOAD(__m128i, 4, __VA_ARGS__)
#define _mm_maskz_loadu_epi64(...) MASKED_LOAD(__m128i, 8, __VA_ARGS__)
#define _mm_maskz_loadu_ps(...) MASKED_LOAD(__m128, 4, __VA_ARGS__)
#define _mm256_maskz_loadu_epi8(...) MASKED_LOAD(__m256i, 1, __VA_ARGS__)
#define _mm256_maskz_loadu_epi16(...) MASKED_LOAD(__m256i, 2, __VA_ARGS__)
#define _mm256_maskz_loadu_epi32(...) MASKED_LOAD(__m256i, 4, __VA_ARGS__)
#define _mm256_maskz_loadu_epi64(...) MASKED_LOAD(__m256i, 8, __VA_ARGS__)
#define _mm256_maskz_loadu_ps(...) MASKED_LOAD(__m256, 4, __VA_ARGS__)
#define _mm512_maskz_loadu_epi8(...) MASKED_LOAD(__m512i, 1, __VA_ARGS__)
#define _mm512_maskz_loadu_epi16(...) MASKED_LOAD(__m512i, 2, __VA_ARGS__)
#define _mm512_maskz_loadu_epi32(...) MASKED_LOAD(__m512i, 4, __VA_ARGS__)
#define _mm512_maskz_loadu_epi64(...) MASKED_LOAD(__m512i, 8, __VA_ARGS__)
#define _mm512_maskz_loadu_ps(...) MASKED_LOAD(__m512, 4, __VA_ARGS__)

#define _mm_mask_storeu_epi8(...) MASKED_STORE(__m128i, 1, __VA_ARGS__)
#define _mm_mask_storeu_epi16(...) MASKED_STORE(__m128i, 2, __VA_ARGS__)
#define _mm_mask_storeu_epi32(...) MASKED_STORE(__m128i, 4, __VA_ARGS__)
#define _mm_mask_storeu_epi64(...) MASKED_STORE(__m128i, 8, __VA_ARGS__)
#define _mm_mask_storeu_ps(...) MASKED_STORE(__m128, 4, __VA_ARGS__)
#define _mm256_mask_storeu_epi8(...) MASKED_STORE(__m256i, 1, __VA_ARGS__)
#define _mm256_mask_storeu_epi16(...) MASKED_STORE(__m256i, 2, __VA_ARGS__)
#define _mm256_mask_storeu_epi32(...) MASKED_STORE(__m256i, 4, __VA_ARGS__)
#define _mm256_mask_storeu_epi64(...) MASKED_STORE(__m256i, 8, __VA_ARGS__)
#define _mm256_mask_storeu_ps(...) MASKED_STORE(__m256, 4, __VA_ARGS__)
#define _mm512_mask_storeu_epi8(...) MASKED_STORE(__m512i, 1, __VA_ARGS__)
#define _mm512_mask_storeu_epi16(...) MASKED_STORE(__m512i, 2, __VA_ARGS__)
#define _mm512_mask_storeu_epi32(...) MASKED_STORE(__m512i, 4, __VA_ARGS__)
#define _mm512_mask_storeu_epi64(...) MASKED_STORE(__m512i, 8, __VA_ARGS__)
#define _mm512_mask_storeu_ps(...) MASKED_STORE(__m512, 4, __VA_ARGS__)

#define _mm512_mask_cvtepi32_storeu_epi8(address, mask, a) \
  _mm_mask_storeu_epi8(address, mask, _mm512_cvtepi32_epi8(a))
#define _mm512_mask_cvtepi32_storeu_epi16(address, mask, a) \
  _mm256_mask_storeu_epi16(address, mask, _mm512_cvtepi32_epi16(a))
