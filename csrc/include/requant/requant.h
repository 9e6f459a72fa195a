/* requant's C API: describe a graph, then run it as a target runtime would.
 *
 *   rq_graph_create -> (rq_graph_add_tensor, rq_graph_add_node, rq_graph_end_subgraph)...
 *   rq_interpreter_create -> (rq_invoke, rq_get_output)... -> rq_interpreter_destroy -> rq_graph_destroy
 *
 * Nothing given to these functions is trusted, except that a pointer leads to as much memory as is stated.
 * An interpreter serves one caller at a time, and stays usable after any failure. */
#ifndef REQUANT_REQUANT_H
#define REQUANT_REQUANT_H

#include "requant/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The cause of this thread's last failure. */
const char *rq_error_message(void);

/* Describing a graph */

enum {
  RQ_MAX_TENSORS = 1 << 20, /* in all subgraphs together, as is the next */
  RQ_MAX_NODES = 1 << 19,
  RQ_MAX_SUBGRAPHS = 1 << 12,
  RQ_MAX_CALL_DEPTH = 32,
};

typedef struct rq_graph rq_graph;

typedef struct {
  const char *name;
  rq_dtype dtype;
  rq_shape shape; /* binding for constants and variables; other shapes follow from the inputs */
  rq_quantization quantization;
  const void *data; /* a constant's values, aligned for their type; borrowed until the graph is destroyed */
  size_t data_bytes;
  bool is_variable; /* keeps its value from call to call */
} rq_tensor_spec;

typedef enum { RQ_OPTION_INT, RQ_OPTION_FLOAT, RQ_OPTION_TEXT, RQ_OPTION_INTS } rq_option_kind;

/* Named as in the .tflite schema. Booleans are integers; enumerations are text, such as "SAME". */
typedef struct {
  const char *name;
  rq_option_kind kind;
  int64_t integer;
  double real;
  const char *text;
  const int32_t *integers;
  size_t count; /* of `integers` */
} rq_option;

/* Tensor numbers within one subgraph. Among a node's inputs, -1 marks one that is left out. */
typedef struct {
  size_t count;
  const int32_t *at;
} rq_indices;

/* Start from {0}, so that a field which you do not set has its default. */
typedef struct {
  const char *op; /* "CONV_2D", or a custom operator's name */
  rq_indices inputs, outputs, intermediates;
  size_t option_count;
  const rq_option *options;
  bool is_custom; /* `op` does not mean the builtin operator of that name */
} rq_node_spec;

rq_status rq_graph_create(rq_graph **graph);
void rq_graph_destroy(rq_graph *graph);

/* These copy what they are given, except constant data. Tensors, nodes and subgraphs are numbered from 0 in
 * the order added; nodes run in that order. */
rq_status rq_graph_add_tensor(rq_graph *graph, const rq_tensor_spec *tensor);
rq_status rq_graph_add_node(rq_graph *graph, const rq_node_spec *node);
rq_status rq_graph_end_subgraph(rq_graph *graph, rq_indices inputs, rq_indices outputs);

/* Running it */

typedef struct rq_interpreter rq_interpreter;

/* Zero in any field selects its default. */
typedef struct {
  const char *target; /* "litert" */
  const char *isa;   /* the highest kernel level to use; the environment's REQUANT_ISA, else the CPU's best */
  size_t threads;    /* 1 */
  size_t max_memory; /* in bytes; no limit */
  /* Polled between nodes and within long ones, on the calling thread;
   * true ends the call with RQ_CANCELLED. */
  bool (*cancelled)(void *context);
  void *context;
  const struct rq_backend *backend; /* takes over the nodes that it supports; borrowed */
} rq_settings;

/* `graph` must outlive the interpreter and no longer change. Reports all unsupported operators at once. */
rq_status rq_interpreter_create(const rq_graph *graph, const rq_settings *settings,
                                rq_interpreter **interpreter);
void rq_interpreter_destroy(rq_interpreter *interpreter);

typedef struct {
  size_t subgraph;
  size_t input_count;
  const rq_array *inputs; /* in the subgraph's own dtypes, of any shapes that its operators accept */
  bool keep_tensors;      /* give every tensor its own memory, so that rq_get_tensor can read it */
} rq_call;

/* Checks the nodes, packs weights and plans memory for the call's shapes, reading no data. Optional. */
rq_status rq_prepare(rq_interpreter *interpreter, const rq_call *call);

/* Allocates only when a shape has changed since the last such call. */
rq_status rq_invoke(rq_interpreter *interpreter, const rq_call *call);

/* Views into the last successful call, valid until the next.
 * After rq_prepare only dtype and shape are set. */
rq_status rq_get_output(const rq_interpreter *interpreter, size_t position, rq_array *output);

/* The same for any tensor. `data` is NULL for one that has no value, or that the call did not keep. */
rq_status rq_get_tensor(const rq_interpreter *interpreter, size_t index, rq_array *tensor);

/* Returns variables to their initial values. */
void rq_reset(rq_interpreter *interpreter);

/* Where results so far may depart from the target's, oldest first; NULL past the last. */
const char *rq_warning(const rq_interpreter *interpreter, size_t position);

#ifdef __cplusplus
}
#endif

#endif
