/* The operators that carry state from one time step to the next, and what all of them need. */
#ifndef RQ_OPS_SEQUENCE_SEQUENCE_H
#define RQ_OPS_SEQUENCE_SEQUENCE_H

#include "kernels/float_math.h"
#include "kernels/recurrent.h"
#include "ops/linear/layer.h"

/* The `variant` of a table row. */
typedef enum { RQ_ONE_TIME_STEP, RQ_UNIDIRECTIONAL, RQ_BIDIRECTIONAL } rq_sequence_form;

/* output[rows][units] = input[rows][depth] times the transpose of the weights, plus the bias. */
typedef struct {
  size_t rows, depth, units;
  const rq_tensor *weights, *bias; /* the bias may be NULL */
  rq_dtype input_type;
  float clip; /* for float32: the output's greatest magnitude, if positive */

  /* For integers. */
  float input_scale, output_scale;
  int32_t input_zero_point;
  rq_recipe recipe;
  rq_dtype output_type;
  rq_requant requant; /* without its multipliers; RQ_ROUND_WIDE asks for 64-bit sums */
} rq_product;

/* What the parts of one node have taken so far. Its layers run one after another, and share their scratch. */
typedef struct {
  rq_node *node;
  uint32_t layers;
  size_t layer_bytes;
  size_t buffer_bytes; /* these come first in scratch */
} rq_claims;

/* Checks the weights and the bias, and plans a float, hybrid or integer layer. Without rows it is NULL. */
rq_status rq_plan_product(rq_claims *claims, const rq_product *product, const rq_layer **layer);

/* Returns the offset in scratch of a buffer of `count` items. */
static inline size_t rq_claim_buffer(rq_claims *claims, size_t count, size_t size) {
  const size_t offset = claims->buffer_bytes;
  claims->buffer_bytes = rq_size_sum(offset, rq_size_aligned(rq_size_product(count, size)));
  return offset;
}

/* Asks for all that has been claimed, and returns the offset of the layers' scratch. */
static inline size_t rq_settle_claims(const rq_claims *claims) {
  rq_need_scratch(claims->node, rq_size_sum(claims->buffer_bytes, claims->layer_bytes));
  return claims->buffer_bytes;
}

/* Of the 32-bit sums of a recurrent operator. */
static inline rq_rounding rq_sequence_rounding(const rq_node *node) {
  return node->target->sequence.rounds_once ? RQ_ROUND_ONCE : node->target->rounding;
}

/* State is updated in its variable. Where it does not outlast the call, it is kept in scratch instead, and
 * starts as a copy, as zero bytes, or restarted from real zeros. */
typedef struct {
  const rq_tensor *tensor;
  enum { RQ_STATE_KEPT, RQ_STATE_COPIED, RQ_STATE_ZEROED, RQ_STATE_RESTARTED } kind;
  size_t at;
} rq_state;

/* For a tensor that must hold `width` values for each of `batch` items. If `initial`, it is only read. */
rq_status rq_plan_state(rq_claims *claims, const rq_tensor *tensor, size_t batch, size_t width, bool initial,
                        rq_state *state);

/* Call once in each run. */
void *rq_open_state(const rq_node *node, const rq_state *state);

/* The fused activation of a float operator, which here may also be TANH. */
rq_status rq_read_activation(const rq_node *node, rq_math *activation);

/* For a vector of `count` values beside float32 activations: float32, or bytes that are read as int8. */
rq_status rq_expect_real_weights(const rq_node *node, const rq_tensor *weights, size_t count);

static inline float rq_real_weight(const rq_tensor *weights, size_t i) {
  if (weights->dtype == RQ_FLOAT32) return ((const float *)weights->data)[i];
  return ((const int8_t *)weights->data)[i] * weights->scale;
}

rq_status rq_gru_prepare(rq_node *node);
rq_status rq_lstm_prepare(rq_node *node);
rq_status rq_rnn_prepare(rq_node *node);
rq_status rq_recurrence_run(const rq_node *node);
rq_status rq_svdf_prepare(rq_node *node);
rq_status rq_svdf_run(const rq_node *node);

#endif
