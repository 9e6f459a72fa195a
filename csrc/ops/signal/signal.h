/* The Fourier transform of audio front ends, and the real parts of its complex results. */
#ifndef RQ_OPS_SIGNAL_SIGNAL_H
#define RQ_OPS_SIGNAL_SIGNAL_H

#include "ops/op.h"

rq_status rq_rfft_2d_prepare(rq_node *node);
rq_status rq_rfft_2d_run(const rq_node *node);

enum { RQ_PART_REAL, RQ_PART_IMAGINARY, RQ_PART_MAGNITUDE };
rq_status rq_complex_part_prepare(rq_node *node);

#endif
