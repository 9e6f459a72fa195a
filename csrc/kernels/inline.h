/* Compiler directives for kernels. One inline function, called with constants, stands in for a template. */
#ifndef RQ_KERNELS_INLINE_H
#define RQ_KERNELS_INLINE_H

/* For a function that must be compiled anew for each set of constant arguments. */
#define RQ_INLINE static inline __attribute__((always_inline))

#if defined(__has_feature)
#define RQ_HAS_FEATURE(name) __has_feature(name)
#else
#define RQ_HAS_FEATURE(name) 0
#endif

/* Precedes a loop of at most 32 turns, a constant number, over an array that belongs in registers. A
 * sanitizer would check every copy of the body, and take seven times as long to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || RQ_HAS_FEATURE(address_sanitizer)
#define RQ_UNROLLED
#elif defined(__clang__) /* takes GCC's limit for an exact count, and leaves shorter loops rolled */
#define RQ_UNROLLED _Pragma("clang loop unroll(full)")
#else
#define RQ_UNROLLED _Pragma("GCC unroll 32")
#endif

#endif
