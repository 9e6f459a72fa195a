/* The convolution engines. An engine is one algorithm, with its own packed form of the weights and its own
 * way of dividing work among threads. Its portable loops are here under conv/; its innermost loops, the
 * microkernels, are in each instruction set's folder.
 *
 *                     integers                   float32
 *   indirect GEMM     integer/indirect_gemm.c    float/indirect_gemm.c
 *   Winograd, 3x3     integer/winograd.c         float/winograd.c
 *   depthwise         depthwise/integer.c        depthwise/float.c
 *   weight-only GEMV                             float/weight_only.c */
#ifndef RQ_KERNELS_CONV_ENGINES_H
#define RQ_KERNELS_CONV_ENGINES_H

#include "kernels/contract.h"
#include "kernels/conv.h"

/* Fills in the rest of `plan` for plan->conv, or declines by returning false. */
typedef bool rq_conv_engine_fn(rq_conv_plan *plan, rq_cpu cpu, size_t threads);

rq_conv_engine_fn rq_plan_integer_winograd, rq_plan_integer_gemm, rq_plan_integer_depthwise;
rq_conv_engine_fn rq_plan_float_winograd, rq_plan_float_weight_only, rq_plan_float_gemm,
    rq_plan_float_depthwise;

/* The specification of all the others, in ref/conv.c. Never declines. */
rq_conv_engine_fn rq_plan_conv_ref;

/* An image one pixel wide, as in a convolution over time, lies in memory just as a single row does, and so do
 * its weights. The depthwise engines work along rows, so they turn such a column into one. */
static inline bool rq_turn_column(rq_conv *conv) {
  const rq_window cols = conv->cols;
  if (cols.in != 1 || cols.out != 1 || cols.kernel != 1 || cols.pad) return false;
  conv->cols = conv->rows;
  conv->rows = cols;
  return true;
}

/* What every engine's `pack` and `run` assert. */
static inline void rq_assert_can_pack(const rq_conv_plan *plan, const void *packed) {
  assert(plan->conv.weights && packed && rq_is_aligned(packed));
  (void)plan, (void)packed;
}

static inline void rq_assert_can_run(const rq_conv_plan *plan, const rq_conv_buffers *buffers) {
  assert(buffers->packed && rq_is_aligned(buffers->packed));
  assert(!plan->scratch_bytes || (buffers->scratch && rq_is_aligned(buffers->scratch)));
  (void)plan, (void)buffers;
}

#endif
