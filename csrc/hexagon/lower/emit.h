/* A builder of Hexagon NN graphs: adds constants and nodes to a listing.
 *
 * Only memory can run out here. The first failure stays in `status` and makes later calls return wires
 * that lead nowhere, so a lowering reads as a plain list of nodes and its caller checks once. */
#ifndef RQ_HEXAGON_LOWER_EMIT_H
#define RQ_HEXAGON_LOWER_EMIT_H

#include "hexagon/listing.h"
#include "ops/op.h"
#include "quant/activation.h"

/* One output of a node or constant. */
typedef rq_nn_input rq_wire;

typedef struct {
  const rq_wire *at;
  size_t count;
} rq_wires;
#define RQ_WIRES(...) ((rq_wires){(const rq_wire[]){__VA_ARGS__}, RQ_COUNT_OF(((rq_wire[]){__VA_ARGS__}))})

/* The real values of the least and the greatest code. */
typedef struct {
  rq_wire min, max;
} rq_limits;

typedef struct {
  rq_wire data, min, max;
} rq_operand;

typedef struct {
  rq_status status;
  rq_listing *listing;
  rq_wire *tensors; /* where each of the model's tensors is, as uint8 if it holds codes; id 0 if nowhere */

  uint32_t last_id;
  size_t *buckets, bucket_count; /* for each hash, the position of the last constant, counted from 1 */
  rq_buffer staging;
} rq_emitter;

/* `node_count` is about how many of the model's nodes will follow. */
rq_emitter rq_start_emitting(rq_listing *listing, rq_wire *tensors, size_t node_count);
rq_status rq_finish_emitting(rq_emitter *e);

/* Zeroed memory that lasts as long as the listing, or NULL. */
void *rq_emit_memory(rq_emitter *e, size_t count, size_t size);

/* Room in which to put one constant together, until the next call; or NULL. */
void *rq_emit_staging(rq_emitter *e, size_t bytes);

/* Shapes have up to four axes, and get more in front. */
void rq_four_axes(const rq_shape *shape, uint32_t extents[RQ_NN_RANK]);

static inline rq_shape rq_row_shape(size_t count) { return (rq_shape){1, {(int32_t)count}}; }

/* Constants. The data is copied, and equal constants are one. */

rq_wire rq_emit_const(rq_emitter *e, rq_dtype dtype, rq_shape shape, const void *data);
rq_wire rq_emit_float(rq_emitter *e, float value);
rq_wire rq_emit_ints(rq_emitter *e, size_t count, const int32_t *values);
rq_wire rq_emit_int(rq_emitter *e, int32_t value);

/* A window or stride, whose value is its shape. */
rq_wire rq_emit_window(rq_emitter *e, int32_t rows, int32_t columns);

/* The real values of the least and greatest code of a tensor's type, by its first scale. Follows
 * ComputeMinAndMaxQuantValues in the delegate's builders/op_builder.h. */
rq_bounds rq_real_range(const rq_tensor *tensor);
rq_limits rq_emit_bounds(rq_emitter *e, rq_bounds bounds);
rq_limits rq_emit_range(rq_emitter *e, const rq_tensor *tensor);

/* Nodes. */

typedef struct {
  rq_nn_op op;
  rq_wires inputs;
  rq_nn_padding padding;
} rq_emitted;

rq_nn_output rq_declare_output(const rq_shape *shape, size_t element_size);

/* Returns output 0. */
rq_wire rq_emit_node(rq_emitter *e, rq_emitted node, size_t output_count, const rq_nn_output *outputs);

/* A node whose outputs are data of that shape and size, its minimum and its maximum. */
rq_operand rq_emit_sized(rq_emitter *e, rq_emitted node, const rq_shape *shape, size_t element_size);

static inline rq_operand rq_emit_codes(rq_emitter *e, rq_emitted node, const rq_shape *shape) {
  return rq_emit_sized(e, node, shape, 1);
}

/* Split into `count` parts of that shape. Part i is output i of the node that the result's data names. */
rq_operand rq_emit_split(rq_emitter *e, rq_operand x, int32_t axis, size_t count, const rq_shape *shape);

/* Concat or Pack. `range` may be NULL, for the inputs' joint range. */
rq_operand rq_emit_join(rq_emitter *e, rq_nn_op op, int32_t axis, size_t count, const rq_operand *parts,
                        const rq_limits *range, const rq_shape *shape);

/* The model's tensors. */

/* Flips the codes at `data` between int8 and uint8 by `op`, if `tensor` is int8. */
rq_wire rq_emit_cast(rq_emitter *e, rq_nn_op op, rq_wire data, const rq_tensor *tensor);

/* Where `tensor` is. One whose value is known becomes a constant on first use. */
rq_wire rq_emit_tensor(rq_emitter *e, const rq_tensor *tensor);

/* The same with the tensor's own range, whichever range its producer gave. */
rq_operand rq_emit_operand(rq_emitter *e, const rq_tensor *tensor);

static inline void rq_bind_tensor(rq_emitter *e, const rq_tensor *tensor, rq_wire data) {
  e->tensors[tensor->index] = data;
}

/* Binds `tensor` to a node of its shape. */
void rq_emit_result(rq_emitter *e, rq_emitted node, const rq_tensor *tensor);

/* Binds `tensor` to `x`, brought to the tensor's range by one of the two Requantize operators. */
void rq_emit_requantized(rq_emitter *e, rq_nn_op op, rq_operand x, const rq_tensor *tensor);

#endif
