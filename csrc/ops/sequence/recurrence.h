/* The loop over time that RNN, GRU and LSTM share.
 *
 * Each gate is the sum of a product with the input and one with the previous output. The first does not
 * depend on the state, so it is taken for all time steps at once. An operator supplies the gates' products,
 * and the function that turns their results into one item's next output.
 *
 * In prepare, call rq_begin_passes; fill in each pass, with rq_plan_gate; then call rq_finish_passes. */
#ifndef RQ_OPS_SEQUENCE_RECURRENCE_H
#define RQ_OPS_SEQUENCE_RECURRENCE_H

#include "ops/sequence/sequence.h"

enum { RQ_MAX_GATES = 4 };

/* One item at one time step. A gate has `width` values, float32 or int32; both of its pointers are NULL if it
 * is absent. The update may overwrite them. */
typedef struct {
  void *from_input[RQ_MAX_GATES], *from_state[RQ_MAX_GATES];
  void *cells;  /* an LSTM's second state */
  void *hidden; /* receives the result; without a projection it holds the previous one */
} rq_time_step;

typedef struct {
  const rq_layer *input, *aux, *state;
  const rq_tensor *diagonal; /* instead of `state` */
  size_t input_at, state_at;
} rq_gate;

/* One direction through the sequence. */
typedef struct rq_pass {
  const rq_tensor *input, *aux; /* `aux` is a second input with weights of its own, or NULL */
  size_t steps, batch;
  size_t width, outputs; /* of a gate, and of the state */
  rq_gate gates[RQ_MAX_GATES];
  rq_state state, cells;

  void (*update)(const struct rq_pass *pass, const rq_time_step *step);
  const void *context;
  rq_math_fn *math;
  rq_math activation;

  const rq_layer *projection; /* from `width` hidden values to the state, or NULL */
  size_t hidden_at, aux_at;
} rq_pass;

typedef struct {
  rq_claims claims;
  bool time_major, merged;
  bool last_only; /* the output is the final state, as a sequence of one time step */
  size_t count;
  rq_pass passes[2]; /* forward, then backward */
  size_t layers_at;
} rq_passes;

/* Makes the node's plan, with each pass's inputs, time steps and batch. A bidirectional node may have a
 * second input, `aux`. If there are no weights for it, it is the backward pass's only input. */
rq_status rq_begin_passes(rq_node *node, bool time_major, const rq_tensor *aux, bool aux_has_weights,
                          rq_passes **plan);

/* Supplies the products' extents and input types. `aux_weights` is read only if the pass has an `aux`. */
rq_status rq_plan_gate(rq_claims *claims, rq_pass *pass, size_t gate, rq_product from_input,
                       rq_product from_state, const rq_tensor *aux_weights);

rq_status rq_finish_passes(rq_passes *plan);

#endif
