/* Aligned loads and stores. SIMDe's take any address; these fault where the processor would. */
static inline void *aligned_or_fault(const void *address) {
  if ((uintptr_t)address % 64) __builtin_trap();
  return (void *)address;
}

#undef _mm512_load_si512
#undef _mm512_load_ps
#undef _mm512_load_pd
#undef _mm512_store_si512
#define _mm512_load_si512(address) _mm512_loadu_si512(aligned_or_fault(address))
#define _mm512_load_ps(address) _mm512_loadu_ps(aligned_or_fault(address))
#define _mm512_load_pd(address) _mm512_loadu_pd(aligned_or_fault(address))
#define _mm512_store_si512(address, value) _mm512_storeu_si512(aligned_or_fault(address), value)
