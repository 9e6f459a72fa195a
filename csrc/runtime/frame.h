/* One subgraph as one worker runs it: its tensors, its prepared nodes, the instructions to take and their
 * memory.
 *
 * Call order: create; shape the inputs; prepare; write the inputs; run; read. Shaping an input differently
 * makes the next prepare do its work again; otherwise prepare costs nothing. */
#ifndef RQ_RUNTIME_FRAME_H
#define RQ_RUNTIME_FRAME_H

#include "runtime/graph.h"

typedef enum {
  RQ_FRAME_FAST,     /* tensors share memory, so only the outputs can be read afterwards */
  RQ_FRAME_TRACED,   /* the same results, with every tensor in memory of its own */
  RQ_FRAME_ISOLATED, /* as traced, and a backend makes each node an instruction,
                      * so that an observer can come between */
  RQ_FRAME_MODES
} rq_frame_mode;

typedef struct rq_frame {
  struct rq_worker *worker;
  const rq_subgraph *subgraph;
  rq_frame_mode mode;
  rq_tensor *tensors, **inputs, **outputs;
  rq_node *nodes;

  bool prepared;
  size_t instruction_count;
  rq_node **instructions; /* the nodes left after folding, in running order, or what has taken their place */

  struct rq_stack *stack; /* see stack.h */
  bool has_tried_stack;

  struct rq_extra_instruction *extra_instructions;
  rq_region memory, plan_memory; /* the second is taken back before each prepare */
  rq_buffer arena;
} rq_frame;

/* Takes over whole groups of nodes. */
typedef struct rq_backend {
  /* Called when a frame's nodes are prepared, before memory is planned, and perhaps on several threads at
   * once. Rewrites frame->instructions, into no more of them. Late nodes must stay as they are. */
  rq_status (*take_over)(const struct rq_backend *backend, rq_frame *frame);
} rq_backend;

/* Sees each instruction's outputs as soon as they exist. In a frame that is not fast, it may also overwrite
 * them. */
typedef struct rq_observer {
  void (*after_instruction)(struct rq_observer *self, const rq_node *instruction);
} rq_observer;

rq_status rq_frame_create(struct rq_worker *worker, size_t subgraph, rq_frame_mode mode, rq_frame **frame);
void rq_frame_destroy(rq_frame *frame);

/* Fails unless the subgraph takes that many inputs. */
rq_status rq_frame_expect_inputs(const rq_frame *frame, size_t count);
rq_status rq_frame_shape_input(rq_frame *frame, size_t position, rq_dtype dtype, const rq_shape *shape);
rq_status rq_frame_prepare(rq_frame *frame);

/* `observer` may be NULL. */
rq_status rq_frame_run(rq_frame *frame, rq_observer *observer);

/* An instruction that stands in for `first` and perhaps other nodes, and lasts until the frame is next
 * prepared. The caller fills in its inputs, outputs and plan and puts it in frame->instructions. On NULL,
 * return RQ_NO_MEMORY. */
rq_node *rq_frame_new_instruction(rq_frame *frame, const rq_op *op, const rq_node *first, size_t input_count,
                                  size_t output_count);

#endif
