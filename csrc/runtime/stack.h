/* Runs several independent samples through a frame together, an instruction at a time.
 *
 * A layer with one row of input, such as a FULLY_CONNECTED, waits on its weights, each of which it uses
 * once. Given the rows of a stack of samples it is a matrix product, and several times as fast.
 *
 * The model's shapes stay those of one sample, so no operator's meaning or rounding can change. Each
 * computed tensor only gets room for RQ_STACK_SAMPLES values, one after another. A layer takes them all in
 * one product, and any other instruction runs once for each. Outside these functions the tensors point at
 * the first sample, and the frame runs single samples as before. */
#ifndef RQ_RUNTIME_STACK_H
#define RQ_RUNTIME_STACK_H

#include "runtime/frame.h"

enum { RQ_STACK_SAMPLES = 24 }; /* whole tiles for every microkernel */

/* For a fast frame that is prepared. Sets frame->stack, until the frame is next prepared, unless the model
 * has state or would gain little. The tensors' values are lost. */
rq_status rq_stack_frame(rq_frame *frame);

/* Points `tensors`, of a frame with a stack, at their values for one sample. End with sample 0. */
void rq_select_sample(const rq_frame *frame, rq_tensor *const *tensors, size_t count, size_t sample);

rq_status rq_run_stack(rq_frame *frame);

#endif
