/* Sums that may not fit 32 bits. Microkernels compute them in parts that do; these loops add up the parts and
 * turn the totals into codes. All arrays have RQ_CHANNEL_GROUP values in a row. */
#ifndef RQ_KERNELS_WIDE_H
#define RQ_KERNELS_WIDE_H

#include "kernels/epilogue.h"

/* Adds parts * 2^shift to `totals`, modulo 2^64. Given a row of `bias`,
 * the totals start from that instead. */
typedef void rq_add_parts_fn(const int64_t *bias, const int32_t *parts, int shift, size_t rows,
                             int64_t *totals);

/* As rq_epilogue_fn, for a block of RQ_SCALE_NONE or RQ_SCALE_ANY. */
typedef void rq_wide_epilogue_fn(const rq_epilogue *block, const int64_t *totals, size_t rows, size_t cols,
                                 void *out, size_t out_stride);

/* The reference, which the others call for unusual blocks. */
rq_wide_epilogue_fn rq_finish_any_wide;

#endif
