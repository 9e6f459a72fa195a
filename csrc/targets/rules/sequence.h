/* How a target runs the recurrent operators. */
#ifndef RQ_TARGETS_RULES_SEQUENCE_H
#define RQ_TARGETS_RULES_SEQUENCE_H

#include "quant/rescale.h"

typedef struct {
  rq_recipe gate_recipe;   /* of an LSTM's matrix products */
  rq_recipe hidden_recipe; /* of its element-wise ones */
} rq_lstm_recipes;

/* The integer LSTM is either one fused kernel, or put together from FULLY_CONNECTED, MUL, ADD, LOGISTIC and
 * TANH. In the second, every product is rescaled and saturates to int16, the curves come from their table,
 * and no intermediate is read. A runtime has one of the two; the other serves the forms that it lacks. */
typedef struct {
  bool lstm_from_operators;
  /* Even then, a gate's product with the state does not saturate before it is added. */
  bool adds_gates_unsaturated;
  /* [LiteRT lstm.cc PopulateQuantizedLstmParams8x8_16]
   * [TFLM lstm_eval_common.cc PrepareGateParametersInteger] */
  rq_lstm_recipes fused_lstm, composed_lstm;
  rq_recipe svdf_recipe; /* [LiteRT svdf.cc Prepare] */
  bool forgets_state;    /* every call starts from zero bytes */
  /* Only an integer LSTM forgets, and starts from real zeros. */
  bool restarts_integer_lstm;
  /* The products of SVDF and of an integer LSTM, its cell's included, take RQ_ROUND_ONCE. */
  bool rounds_once;
} rq_sequence_rules;

#endif
