/* 64-bit accumulation, for convolutions whose sums may not fit 32 bits, as with int16 activations.
 * Microkernels have only 32-bit lanes, so they compute such a wide sum in parts that do fit; these loops
 * add up the parts and requantize the totals. All arrays have RQ_CHANNEL_GROUP values in a row. */
#ifndef RQ_KERNELS_WIDE_H
#define RQ_KERNELS_WIDE_H

#include "kernels/epilogue.h"

/* Adds parts * 2^shift to `totals`, modulo 2^64. Given a row of `bias`, the totals start from that
 * instead. */
typedef void rq_add_parts_fn(const int64_t *bias, const int32_t *parts, int shift, size_t rows,
                             int64_t *totals);

/* As rq_epilogue_fn, for an epilogue of RQ_SCALE_NONE or RQ_SCALE_ANY. */
typedef void rq_wide_epilogue_fn(const rq_epilogue *epilogue, const int64_t *totals, size_t rows, size_t cols,
                                 void *out, size_t out_stride);

/* The reference, which the others call for unusual epilogues. */
rq_wide_epilogue_fn rq_finish_any_wide;

#endif
