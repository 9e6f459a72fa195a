/* The interface between the executor and its operators: nodes, tensors, operator signatures, and the
 * checks that all operators share. */
#ifndef RQ_HEXAGON_EXECUTOR_NODE_H
#define RQ_HEXAGON_EXECUTOR_NODE_H

#include "base/status.h"
#include "hexagon/executor/executor.h"
#include "hexagon/executor/range.h"
#include "kernels/window.h"

enum { BATCH, HEIGHT, WIDTH, DEPTH };
enum { RQ_NN_MAX_BYTES = 1 << 30 }; /* in a tensor, so that two offsets into one can be added as int32 */

typedef struct {
  int32_t dims[RQ_NN_RANK];
} rq_nn_shape;

typedef struct rq_nn_node rq_nn_node;
typedef struct rq_nn_tensor rq_nn_tensor;

struct rq_nn_tensor {
  rq_nn_shape shape; /* as declared, until its node is prepared; no extent is 0 */
  size_t bytes, capacity;
  void *data;
  bool constant; /* `data` is there and final */
  float scalar;  /* holds the data of a range's end */
  rq_nn_node *writer;
  size_t readers;

  rq_nn_tensor *owner; /* the tensor whose memory this one is another name for, or itself */
  size_t offset, last_use;
  struct rq_span *place; /* while the arena is planned and the tensor lives */
};

/* What an operator takes at one position of its inputs. */
typedef enum {
  NO_INPUT,
  CODES,        /* uint8 data */
  CONST_CODES,  /* constant uint8 data */
  WIDE_CODES,   /* int32 data */
  CONST_VALUES, /* constant int32 or float values */
  SCALAR,       /* one float */
  RANGE,        /* two scalars: the minimum, and at the next position the maximum */
  SHAPE_ONLY,   /* a constant that holds its value in its shape */
  ANY_DATA,
} rq_nn_input_kind;

enum { RANGE_ENDS = 2, RQ_NN_MAX_INPUTS = 14 };

/* The outputs of most operators. */
enum { OUT_DATA, OUT_MIN, OUT_MAX, OUT_COUNT };

/* prepare sees every shape and float scalar, and no other data but constants. It defines the outputs and
 * stores a plan. If a scalar comes from data, prepare is called again before each run. */
typedef struct {
  rq_status (*prepare)(rq_nn_node *node);
  rq_status (*run)(const rq_nn_node *node); /* NULL if there is never anything to do */
  rq_nn_input_kind inputs[RQ_NN_MAX_INPUTS];
  size_t first_optional; /* the inputs from this position on may be left out; 0 if none may */
  bool variadic;         /* `inputs` is empty, and prepare checks them */
  enum { DATA_AND_RANGE, DATA_ONLY, ANY_OUTPUTS } outputs;
} rq_nn_operator;

/* What the nodes of a graph share. */
typedef struct {
  rq_nn_settings settings;
  rq_hvx_kernels kernels;
  rq_pool *pool; /* of the call in progress */
  rq_buffer scratch;
} rq_nn_context;

struct rq_nn_node {
  uint32_t id, op, padding, runs;
  const rq_nn_operator *kind;
  size_t input_count, output_count;
  const rq_nn_input *sources;
  rq_nn_tensor **inputs, *outputs;
  rq_nn_context *context;
  rq_region memory; /* for the plan; rewound before each prepare */
  void *plan;
  bool late; /* a scalar input comes from data */
  bool idle; /* nothing is left to do when the graph runs */
  rq_nn_node *next;
};

/* NULL if `op` is not implemented. */
const rq_nn_operator *rq_nn_find_operator(uint32_t op);

/* Sets the message to the node's name and the cause. */
RQ_PRINTF(2) void rq_nn_blame(const rq_nn_node *node, const char *format, ...);
#define rq_nn_fail(node, ...) (rq_nn_blame(node, __VA_ARGS__), RQ_DEVICE_FAILED)

/* Checks that an input is of that kind. Each end of a range is checked as a SCALAR. */
rq_status rq_nn_expect(rq_nn_node *node, size_t input, rq_nn_input_kind kind);

/* The values of a CONST_VALUES input, which must have `count` of them. */
rq_status rq_nn_read_ints(const rq_nn_node *node, size_t input, size_t count, int32_t *values);

/* The same for at most RQ_NN_RANK values, one for each of the last axes. Earlier entries stay as they are. */
rq_status rq_nn_read_per_axis(const rq_nn_node *node, size_t input, int32_t values[RQ_NN_RANK]);

/* Counts a negative axis from the end. */
rq_status rq_nn_resolve_axis(const rq_nn_node *node, int32_t *axis);
rq_status rq_nn_read_axis(const rq_nn_node *node, size_t input, int32_t *axis);

/* The range at inputs `first` and `first + 1`, which must have room for more than one value. */
rq_status rq_nn_read_range(const rq_nn_node *node, size_t first, rq_nn_range *range);
rq_status rq_nn_check_range(const rq_nn_node *node, rq_nn_range range);

/* The window that the node's padding gives along one axis. */
rq_status rq_nn_slide(const rq_nn_node *node, int32_t in, int32_t kernel, int32_t stride, rq_window *window);

/* Gives an output its shape, which must fit what the graph declared. */
rq_status rq_nn_define(rq_nn_node *node, size_t output, rq_nn_shape shape, size_t element_size);

/* Sets the node's last two outputs. */
void rq_nn_set_range(const rq_nn_node *node, rq_nn_range range);

/* Defines the three outputs of a node that gives codes. */
rq_status rq_nn_define_codes(rq_nn_node *node, rq_nn_shape shape, rq_nn_range range);

/* Says that run will set the range, from the data. */
void rq_nn_defer_range(rq_nn_node *node);

/* Makes the first output another name for the first input, so that the node need not run. */
void rq_nn_pass_through(rq_nn_node *node);

/* A zeroed node->plan. On NULL, return RQ_NO_MEMORY. */
void *rq_nn_new_plan(rq_nn_node *node, size_t bytes);

static inline rq_status rq_nn_reserve_scratch(const rq_nn_node *node, size_t bytes) {
  return rq_buffer_reserve(&node->context->scratch, node->context->settings.budget, bytes);
}

static inline float rq_nn_scalar(const rq_nn_node *node, size_t input) {
  return *(const float *)node->inputs[input]->data;
}

static inline rq_nn_range rq_nn_range_at(const rq_nn_node *node, size_t first) {
  return (rq_nn_range){rq_nn_scalar(node, first), rq_nn_scalar(node, first + 1)};
}

/* The number of elements in axes [first, end); SIZE_MAX if too many to count. */
size_t rq_nn_span(rq_nn_shape shape, int first, int end);
static inline size_t rq_nn_count(rq_nn_shape shape) { return rq_nn_span(shape, 0, RQ_NN_RANK); }

/* An extent that is out of range sticks at a value that rq_nn_define refuses. */
static inline int32_t rq_nn_extent(int64_t extent) { return rq_clamp(extent, 0, INT32_MAX); }

#endif
