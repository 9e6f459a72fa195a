/* What an operator is, and what it is given.
 *
 * prepare runs whenever a shape changes. It checks all that can be known without data, defines the shape of
 * every output, and leaves a plan. A tensor's `data` may be read there only if rq_is_known or after
 * rq_need_value. run then follows the plan. It never allocates and fails only on data. It is skipped if all
 * outputs are empty.
 *
 * Before either, the runtime has checked the arity and the type of one input against the operator's table
 * row, and that every shape is valid. Nothing else can be trusted. A node whose inputs are all known is run
 * once, straight after prepare. Outputs never overlap inputs, and hold garbage until written. */
#ifndef RQ_OPS_OP_H
#define RQ_OPS_OP_H

#include "base/cpu.h"
#include "base/dtype.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/pool.h"
#include "base/shape.h"
#include "base/status.h"
#include "requant/requant.h"
#include "targets/target.h"

/* When a tensor's value comes to exist. */
typedef enum {
  RQ_COMPUTED,    /* on each run; its shape is known beforehand */
  RQ_CONSTANT,    /* in the file, or folded from what is */
  RQ_FROM_SHAPES, /* folded, but again whenever a shape changes */
  RQ_VARIABLE,    /* kept between runs; its reader may change it */
  RQ_LATE,        /* on each run, and so does its shape */
} rq_origin;

typedef struct rq_tensor {
  const rq_tensor_spec *spec; /* as the file has it: name, quantization, declared shape */
  int32_t index;
  rq_dtype dtype;
  rq_shape shape;
  size_t count;
  float scale; /* the first of its scales and zero points; 0 if it has none */
  int32_t zero_point;
  rq_origin origin;
  void *data;
  /* Its axes as they lie in memory, outermost first; NULL for row-major. Only the operators that say so ever
   * see another order (runtime/axis_order.h). */
  const int *axis_order;
  const struct rq_tensor *dequantized_from; /* if a DEQUANTIZE node computes it */

  uint64_t shaped_at; /* the host's clock when the shape last changed */
  rq_buffer own;      /* holds `data`, unless that is constant or in the arena */
} rq_tensor;

typedef struct rq_node rq_node;

enum {
  RQ_MANY = INT32_MAX, /* any number of inputs, none left out, or of outputs */

  RQ_OP_VIEW = 1 << 0, /* output 0 is the bytes of input 0, so the two may share memory and skip `run` */
  RQ_OP_SHAPE_ONLY = 1 << 1, /* reads no values, so it is always folded */
  RQ_OP_STATEFUL = 1 << 2,   /* reads or changes state, so it is never folded or skipped */
  RQ_OP_CUSTOM = 1 << 3,     /* is defined outside the schema */
  RQ_OP_ANY_ORDER = 1 << 4,  /* moves boxes whose axes are its tensors' own, in whatever order those lie */
};

/* One row of the operator table. */
typedef struct {
  const char *name;
  int min_inputs, max_inputs; /* the first min_inputs cannot be left out */
  int outputs;
  rq_dtypes types; /* those that input `typed_input` may have */
  rq_status (*prepare)(rq_node *node);
  rq_status (*run)(const rq_node *node);
  int variant; /* tells apart the rows that share their functions */
  int flags;
  int typed_input;
  void (*release)(rq_node *node); /* only for a plan that holds more than memory */
} rq_op;

/* What the runtime lends to the nodes of one worker. */
typedef struct rq_host {
  rq_cpu cpu;
  rq_pool *pool;
  struct rq_worker *worker; /* the owner; for the runtime, not for operators */
  rq_buffer scratch;
  size_t scratch_needed;
  uint64_t clock;
  struct rq_warnings *warnings;
  struct rq_resources *resources;
  /* Runs a subgraph on copies of `inputs`. Its outputs stay valid until it is called again. */
  rq_status (*call)(struct rq_host *host, size_t subgraph, size_t input_count, rq_tensor *const *inputs,
                    size_t *output_count, rq_tensor *const **outputs);
} rq_host;

struct rq_node {
  const rq_op *op;
  const rq_node_spec *spec; /* NULL in an instruction that the runtime or a backend made */
  size_t subgraph, index;
  size_t input_count, output_count;
  rq_tensor **inputs, **outputs;
  rq_tensor *tensors;      /* the whole subgraph's */
  const rq_target *target; /* the interpreter's, or its fallback */
  bool is_lacking;         /* the interpreter's target lacks the operator in these types */
  rq_host *host;

  void *plan;
  const char *kernel; /* what profiles show; prepare may set it */

  rq_region memory;                    /* taken back before each prepare */
  _Atomic(struct rq_shared *) *shared; /* buffers common to all workers */
  bool late, needs_values;             /* prepared during the run; and then on every run */
  double seconds; /* that its plan took to run, which tells how closely to watch it; 0 until it has */
  uint64_t prepared_at;
};

/* NULL if the input is left out. */
static inline rq_tensor *rq_input(const rq_node *node, size_t i) {
  return i < node->input_count ? node->inputs[i] : NULL;
}

static inline rq_tensor *rq_output(const rq_node *node, size_t i) { return node->outputs[i]; }

/* An intermediate has quantization but no data. NULL if there is none. */
static inline const rq_tensor *rq_intermediate(const rq_node *node, size_t i) {
  return i < node->spec->intermediates.count ? &node->tensors[node->spec->intermediates.at[i]] : NULL;
}

static inline size_t rq_bytes(const rq_tensor *tensor) {
  return tensor->count * rq_dtype_size(tensor->dtype);
}

static inline int rq_axis_at(const int *axis_order, int level) {
  return axis_order ? axis_order[level] : level;
}

static inline bool rq_is_known(const rq_tensor *tensor) {
  return tensor->origin == RQ_CONSTANT || tensor->origin == RQ_FROM_SHAPES;
}

/* Failing. Each names the node and, unless NULL, the tensor; the caller gives the cause:
 *   node 12 (GATHER), input 0, tensor 7 "table" int8[30522,128]: axis 3 is outside [-2, 2) */

RQ_PRINTF(3) void rq_blame(const rq_node *node, const rq_tensor *tensor, const char *format, ...);

/* A place in a model. A node or tensor of -1 is none in particular. */
typedef struct {
  int32_t subgraph, node, tensor;
} rq_site;

static inline rq_site rq_site_of(const rq_node *node, const rq_tensor *tensor) {
  return (rq_site){(int32_t)node->subgraph, (int32_t)node->index, tensor ? tensor->index : -1};
}

/* Where rq_blame leaves the place that it names, for this thread. */
rq_site *rq_blamed_site(void);

#define rq_invalid(node, tensor, ...) (rq_blame(node, tensor, __VA_ARGS__), RQ_INVALID_MODEL)
#define rq_unsupported(node, tensor, ...) (rq_blame(node, tensor, __VA_ARGS__), RQ_UNSUPPORTED)
#define rq_bad_data(node, tensor, ...) (rq_blame(node, tensor, __VA_ARGS__), RQ_INVALID_ARGUMENT)

/* Preparing. */

/* Call before reading values that a shape or plan depends on. If they exist only at run time, this defers the
 * node: it is prepared just before each run instead. */
rq_status rq_need_value(rq_node *node, const rq_tensor *tensor);

/* Fails unless the shape is valid. */
rq_status rq_define_output(const rq_node *node, size_t i, const rq_shape *shape);

/* Zeroed memory that lasts until the next prepare. On NULL, return RQ_NO_MEMORY. */
static inline void *rq_plan_memory(rq_node *node, size_t count, size_t size) {
  return rq_region_alloc(&node->memory, count, size);
}

/* Sets node->plan to a copy. */
rq_status rq_store_plan(rq_node *node, const void *plan, size_t size);

/* Asks for memory that run finds at rq_scratch(), aligned, and holding garbage. */
static inline void rq_need_scratch(const rq_node *node, size_t bytes) {
  node->host->scratch_needed = rq_max_size(node->host->scratch_needed, bytes);
}

static inline void *rq_scratch(const rq_node *node) { return node->host->scratch.data; }

/* Tells apart the buffers that one function fills for one node. It is copied, and compared byte by byte, so
 * `data` must hold no padding. It is empty if the function fills only one. */
enum { RQ_MAX_KEY_BYTES = 32 };
typedef struct {
  const void *data;
  size_t bytes;
} rq_shared_key;

/* A buffer that is filled once and then read by all workers and at all shapes, such as packed weights. So
 * `fill` may depend only on `key`, the file, and tensors whose origin is RQ_CONSTANT. */
typedef rq_status rq_fill_fn(const void *context, void *buffer);
rq_status rq_shared_buffer(const rq_node *node, rq_shared_key key, size_t bytes, rq_fill_fn *fill,
                           const void *context, const void **buffer);
void rq_free_shared_buffers(struct rq_shared *first);

/* For the runtime and control flow: gives a tensor a valid shape, and a copy of `data` in its own memory. */
void rq_reshape_tensor(rq_host *host, rq_tensor *tensor, const rq_shape *shape);
rq_status rq_assign_tensor(const rq_node *node, rq_tensor *tensor, const rq_shape *shape, const void *data);

/* The `run` of an RQ_OP_VIEW. */
rq_status rq_copy_run(const rq_node *node);

#endif
