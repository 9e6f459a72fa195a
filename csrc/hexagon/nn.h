/* The binary interface of Qualcomm's Hexagon NN library, as its version RQ_NN_VERSION has it.
 *
 * A graph is a list of constants and nodes. Tensors are NHWC, and a quantized one is uint8 codes beside two
 * float scalars: the real values of codes 0 and 255. Needs no C library. */
#ifndef RQ_HEXAGON_NN_H
#define RQ_HEXAGON_NN_H

#include <stddef.h>
#include <stdint.h>

enum { RQ_NN_VERSION = 0x21A01, RQ_NN_RANK = 4 };

typedef enum {
  RQ_NN_INPUT = 0,
  RQ_NN_OUTPUT = 1,
  RQ_NN_CONST = 3,
  RQ_NN_MATMUL = 17,
  RQ_NN_RELU = 21,
  RQ_NN_RELU_X = 23,
  RQ_NN_MAX_POOL = 25,
  RQ_NN_AVG_POOL = 27,
  RQ_NN_CONCAT = 31,
  RQ_NN_RESHAPE = 59,
  RQ_NN_SLICE = 65,
  RQ_NN_REQUANTIZE_32TO8 = 70,
  RQ_NN_MIRROR_PAD = 101,
  RQ_NN_SPLIT = 109,
  RQ_NN_MUL_8TO32 = 113,
  RQ_NN_SIGMOID = 117,
  RQ_NN_TANH = 119,
  RQ_NN_SOFTMAX = 121,
  RQ_NN_MAXIMUM = 129,
  RQ_NN_MINIMUM = 131,
  RQ_NN_PAD = 136,
  RQ_NN_ADD = 142,
  RQ_NN_RESIZE_BILINEAR = 143,
  RQ_NN_TRANSPOSE_CONV = 160,
  RQ_NN_BIAS_ADD = 179,
  RQ_NN_SUPERNODE = 183,
  RQ_NN_DEPTHWISE_SUPERNODE = 184,
  RQ_NN_SPACE_TO_BATCH = 211,
  RQ_NN_BATCH_TO_SPACE = 212,
  RQ_NN_SPACE_TO_DEPTH = 215,
  RQ_NN_DEPTH_TO_SPACE = 216,
  RQ_NN_STRIDED_SLICE = 272,
  RQ_NN_SQRT = 279,
  RQ_NN_TRANSPOSE = 283,
  RQ_NN_BATCH_SEQ_CONFIG = 292,
  RQ_NN_DIV = 293,
  RQ_NN_NEG = 295,
  RQ_NN_SUB = 300,
  RQ_NN_MUL_8TO8 = 304,
  RQ_NN_ARG_MAX = 318,
  RQ_NN_RESIZE_NEAREST = 331,
  RQ_NN_ARG_MIN = 335,
  RQ_NN_MEAN = 356,
  RQ_NN_L2_NORMALIZE = 409,
  RQ_NN_REQUANTIZE_8TO8 = 421,
  RQ_NN_PACK = 432,
  RQ_NN_HARD_SWISH = 434,
  RQ_NN_CAST_TO_INT8 = 443,
  RQ_NN_CAST_TO_UINT8 = 445,
  RQ_NN_OP_LIMIT
} rq_nn_op;

/* Qualcomm's name for `op`, or NULL if it is none of the above. */
const char *rq_nn_op_name(uint32_t op);

typedef enum {
  RQ_NN_PADDING_NONE,
  RQ_NN_PADDING_SAME,
  RQ_NN_PADDING_VALID,
  RQ_NN_PADDING_REFLECT,
  RQ_NN_PADDING_SYMMETRIC,
  RQ_NN_PADDING_SAME_CAFFE, /* as SAME, with the odd row or column first */
} rq_nn_padding;

/* Names an output of a constant or of an earlier node. */
typedef struct {
  uint32_t src_id, output_idx;
} rq_nn_input;

/* Declares the most that an output may hold. `rank` is RQ_NN_RANK; the last two fields are 0. */
typedef struct {
  uint32_t rank, max_sizes[8], elementsize;
  int32_t zero_offset;
  float stepsize;
} rq_nn_output;

/* An argument of execute. For an output the caller sets `data` and `data_len`, its capacity in bytes, and
 * gets back `shape` and `data_valid_len`. */
typedef struct {
  uint32_t shape[RQ_NN_RANK];
  uint8_t *data;
  int32_t data_len;
  uint32_t data_valid_len, unused;
} rq_nn_tensordef;

typedef struct {
  uint32_t node_id, executions, counter_lo, counter_hi;
} rq_nn_perfinfo;

/* The arguments of append_const_node. Ids are not 0. A constant that stands for a stride or a window has its
 * value in its shape, [1, rows, columns, 1], and four bytes of anything as data. */
typedef struct {
  uint32_t id, shape[RQ_NN_RANK];
  const void *data;
  size_t bytes;
} rq_nn_const_def;

/* The arguments of append_node. */
typedef struct {
  uint32_t id, op, padding;
  const rq_nn_input *inputs;
  size_t input_count;
  const rq_nn_output *outputs;
  size_t output_count;
} rq_nn_node_def;

/* The arguments of execute_new. */
typedef struct {
  const rq_nn_tensordef *inputs;
  size_t input_count;
  rq_nn_tensordef *outputs;
  size_t output_count;
} rq_nn_arguments;

#endif
