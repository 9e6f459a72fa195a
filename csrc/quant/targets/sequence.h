/* How each target runs the recurrent operators. */
#ifndef RQ_QUANT_TARGETS_SEQUENCE_H
#define RQ_QUANT_TARGETS_SEQUENCE_H

#include "quant/rescale.h"
#include "quant/target.h"

typedef struct {
  /* The integer LSTM is put together from FULLY_CONNECTED, MUL, ADD, LOGISTIC and TANH. So every product is
   * rounded twice and saturates to int16, the curves come from their table, and no intermediate is read. */
  bool lstm_from_operators;
  rq_recipe gate_recipe;   /* of an LSTM's matrix products */
  rq_recipe hidden_recipe; /* of its element-wise ones */
  rq_recipe svdf_recipe;
  bool forgets_state; /* every call starts from zero bytes */
} rq_sequence_rules;

extern const rq_sequence_rules rq_sequence_rules_of[RQ_TARGET_COUNT];

#endif
