#ifndef RQ_KERNELS_INLINE_H
#define RQ_KERNELS_INLINE_H

/* For a function that must be compiled anew for each set of constant arguments. */
#define RQ_INLINE static inline __attribute__((always_inline))

#endif
