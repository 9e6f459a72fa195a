/* Element-wise operators of several inputs. A row's `variant` is its rq_binary_kind. */
#ifndef RQ_OPS_BINARY_BINARY_H
#define RQ_OPS_BINARY_BINARY_H

#include "kernels/binary.h"
#include "ops/binary/vectors.h"
#include "ops/elementwise.h"

rq_status rq_arithmetic_prepare(rq_node *node);   /* rescales codes */
rq_status rq_plain_binary_prepare(rq_node *node); /* takes codes as the integers they are */
rq_status rq_compare_prepare(rq_node *node);
rq_status rq_pow_prepare(rq_node *node);
rq_status rq_prelu_prepare(rq_node *node);
rq_status rq_select_prepare(rq_node *node);
rq_status rq_select_v2_prepare(rq_node *node);
rq_status rq_rope_prepare(rq_node *node);
rq_status rq_rope_run(const rq_node *node);
rq_status rq_add_n_prepare(rq_node *node);
rq_status rq_add_n_run(const rq_node *node);

/* Starts the plan for the broadcast of inputs 0 and 1, and describes the node without
 * quantization or clamp. */
rq_status rq_start_binary(rq_node *node, rq_binary *binary);

/* Checks a tensor's quantization and takes its zero point. */
rq_status rq_quantize_operand(const rq_node *node, const rq_tensor *tensor, rq_operand *operand);

/* The same for the output, which is clamped to its type. */
rq_status rq_quantize_result(const rq_node *node, rq_binary *binary);

/* Completes the plan with the fastest kernel. */
rq_status rq_finish_binary(rq_node *node, const rq_binary *binary);

/* The same, where the outputs that fill `vectors` have other arithmetic than the tails. */
rq_status rq_finish_binary_in_vectors(rq_node *node, rq_vectors vectors, const rq_binary *body,
                                      const rq_binary *tail);

static inline bool rq_has_scale(const rq_tensor *tensor) { return tensor->scale != 0; }

#endif
