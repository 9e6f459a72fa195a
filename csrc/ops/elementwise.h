/* The plan and the `run` that the unary and binary operators share.
 *
 * A prepare function starts the plan, adds its operands in the order that its span function takes them, and
 * names that function. rq_plan_code_map does the last two for a function of one code. */
#ifndef RQ_OPS_ELEMENTWISE_H
#define RQ_OPS_ELEMENTWISE_H

#include "kernels/broadcast.h"
#include "ops/op.h"

/* For an operator that is undefined for some data: each run starts with this. */
typedef rq_status rq_data_check_fn(const rq_node *node);

/* Operators fill this in through the functions below. */
typedef struct {
  rq_broadcast walk;
  const rq_tensor *tensors[RQ_MAX_OPERANDS]; /* NULL for a fixed operand */
  const void *fixed[RQ_MAX_OPERANDS];
  rq_shape shapes[RQ_MAX_OPERANDS]; /* in which the operands were added */
  rq_span_fn *apply;
  const void *params;
  rq_data_check_fn *check;
  struct {
    size_t row, length; /* no tail if `length` is 0 */
    rq_span_fn *apply;
    const void *params;
  } tail;
  int links; /* how many other nodes it has absorbed; see chain.h */
} rq_elementwise_plan;

/* Defines the output and sets node->plan. */
rq_status rq_start_elementwise(rq_node *node, const rq_shape *shape);

/* The same, for operands that broadcast to `walked`: another shape of as many elements. */
rq_status rq_start_reshaped_elementwise(rq_node *node, const rq_shape *shape, const rq_shape *walked);

/* `shape` broadcasts to the output's. For a tensor it is usually its own. */
void rq_add_tensor_operand(const rq_node *node, const rq_tensor *tensor, const rq_shape *shape);
void rq_add_fixed_operand(const rq_node *node, const void *values, const rq_shape *shape, size_t size);

/* The shape of an operand that has one value for each index along `axis` of `shape`. */
rq_shape rq_channel_shape(const rq_shape *shape, int axis);

/* Keeps a copy of the `size` bytes at `params`. */
rq_status rq_set_span_function(rq_node *node, rq_span_fn *apply, const void *params, size_t size);

/* Some runtimes compute each row of `row` outputs in vectors of `lanes`, and the rest of the row, its tail,
 * by other arithmetic. Given that arithmetic, each run ends by computing the tails again. It reads the same
 * operands as the span function. */
rq_status rq_set_tail_function(rq_node *node, size_t row, size_t lanes, rq_span_fn *apply, const void *params,
                               size_t size);

void rq_set_data_check(const rq_node *node, rq_data_check_fn *check);

/* The output code for an input code. It is called for every code, even those that a data check refuses. */
typedef int32_t rq_code_fn(const void *params, int32_t code);

/* Plans the output as a function of `input`, which holds 8- or 16-bit codes, as many as the output. Where it
 * pays, and always from 8 bits to 8 bits, the function is tabulated. Keeps a copy of `params` if not. */
rq_status rq_plan_code_map(rq_node *node, const rq_tensor *input, rq_code_fn *code_at, const void *params,
                           size_t size);

/* The same from int16 to int16, for a function that has a loop of its own. */
rq_status rq_plan_word_map(rq_node *node, const rq_tensor *input, rq_span_fn *apply, const void *params,
                           size_t size);

rq_status rq_elementwise_run(const rq_node *node);

/* The plan of a prepared node if that is element-wise, with no tail or data check; else NULL. Its span
 * function then does all the work, and an output does not depend on where it lies. */
const rq_elementwise_plan *rq_plain_plan_of(const rq_node *node);

/* Computes the outputs from `begin` up to `end` of a node with a plain plan, on the calling thread. `from`
 * holds just that part of `operand`, which has as many values as the output, and `to` receives the results.
 */
void rq_run_elementwise_part(const rq_node *node, size_t begin, size_t end, const rq_tensor *operand,
                             const void *from, void *to);

/* Whether a prepared node can be made to follow the axis_order of its output, if each input that is not a
 * line (rq_is_line) has the same. */
bool rq_can_walk_in_any_order(const rq_node *node);
void rq_walk_in_output_order(const rq_node *node);

/* If all that a prepared node does is look up the bytes of one input, returns its RQ_LOOKUP_ENTRIES entries
 * and sets `input`; else NULL. A chain of such nodes can be merged into one. */
const uint8_t *rq_lookup_table_of(const rq_node *node, const rq_tensor **input);

#endif
