/* The registry of the recurrent operators. See rq_op in ops/op.h for the columns. */
#include "ops/table.h"

#include "ops/sequence/sequence.h"

/* clang-format off */
const rq_op rq_sequence_ops[] = {
  /* name                          inputs outputs  types */
  {"BIDIRECTIONAL_SEQUENCE_LSTM",  1, 48, RQ_MANY, RQ_F32,                  rq_lstm_prepare, rq_recurrence_run, RQ_BIDIRECTIONAL},
  {"BIDIRECTIONAL_SEQUENCE_RNN",   9, 12, RQ_MANY, RQ_F32,                  rq_rnn_prepare,  rq_recurrence_run, RQ_BIDIRECTIONAL},
  {"GRU",                          2, 6,  1,       RQ_F32,                  rq_gru_prepare,  rq_recurrence_run, RQ_UNIDIRECTIONAL},
  {"LSTM",                         1, 24, RQ_MANY, RQ_F32 | RQ_I8,          rq_lstm_prepare, rq_recurrence_run, RQ_ONE_TIME_STEP},
  {"RNN",                          5, 5,  1,       RQ_F32,                  rq_rnn_prepare,  rq_recurrence_run, RQ_ONE_TIME_STEP},
  {"SVDF",                         3, 5,  1,       RQ_F32 | RQ_I8,          rq_svdf_prepare, rq_svdf_run},
  {"UNIDIRECTIONAL_SEQUENCE_LSTM", 1, 24, 1,       RQ_F32 | RQ_I8 | RQ_I16, rq_lstm_prepare, rq_recurrence_run, RQ_UNIDIRECTIONAL},
  {"UNIDIRECTIONAL_SEQUENCE_RNN",  5, 5,  1,       RQ_F32,                  rq_rnn_prepare,  rq_recurrence_run, RQ_UNIDIRECTIONAL},
  {0},
};
/* clang-format on */
