/* What the float and integer LSTM share. */
#ifndef RQ_OPS_SEQUENCE_LSTM_H
#define RQ_OPS_SEQUENCE_LSTM_H

#include "ops/sequence/recurrence.h"

enum { RQ_INPUT_GATE, RQ_FORGET_GATE, RQ_CANDIDATE, RQ_OUTPUT_GATE };

/* Without `weights` the gate is absent. Only the input gate may be: it is then 1 minus the forget gate. */
typedef struct {
  const rq_tensor *weights, *recurrent, *bias;
  const rq_tensor *peephole, *norm, *aux_weights; /* or NULL */
} rq_lstm_gate;

/* The tensors of one pass. Vectors have been checked for their length, but not their type. */
typedef struct {
  rq_lstm_gate gates[RQ_MAX_GATES];
  const rq_tensor *projection, *projection_bias; /* or NULL */
  float cell_clip, projection_clip;              /* none unless positive */
} rq_lstm;

/* These plan the gates, the projection and the update of a pass that has its extents and states. */
rq_status rq_plan_float_lstm(rq_claims *claims, const rq_lstm *lstm, rq_pass *pass);
rq_status rq_plan_integer_lstm(rq_claims *claims, const rq_lstm *lstm, rq_pass *pass);

#endif
