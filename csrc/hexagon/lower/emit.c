#include "hexagon/lower/emit.h"

#include <string.h>

static const rq_shape SCALAR = {0};

rq_emitter rq_start_emitting(rq_listing *listing, rq_wire *tensors, size_t node_count) {
  rq_emitter e = {.listing = listing, .tensors = tensors, .bucket_count = 16 * node_count + 1};
  e.buckets = rq_emit_memory(&e, e.bucket_count, sizeof *e.buckets);
  return e;
}

rq_status rq_finish_emitting(rq_emitter *e) {
  rq_buffer_free(&e->staging);
  return e->status;
}

void *rq_emit_memory(rq_emitter *e, size_t count, size_t size) {
  void *memory = e->status == RQ_OK ? rq_region_alloc(&e->listing->memory, count, size) : NULL;
  if (!memory) e->status = RQ_NO_MEMORY;
  return memory;
}

static void *copy(rq_emitter *e, const void *items, size_t count, size_t size) {
  void *memory = rq_emit_memory(e, count, size);
  return memory && count ? memcpy(memory, items, count * size) : memory;
}

static void append(rq_emitter *e, rq_buffer *list, size_t *count, const void *item, size_t size) {
  if (e->status == RQ_OK) e->status = rq_buffer_extend(list, e->listing->memory.budget, (*count + 1) * size);
  if (e->status == RQ_OK) memcpy((char *)list->data + (*count)++ * size, item, size);
}

void *rq_emit_staging(rq_emitter *e, size_t bytes) {
  if (e->status == RQ_OK) e->status = rq_buffer_reserve(&e->staging, e->listing->memory.budget, bytes);
  return e->status == RQ_OK ? e->staging.data : NULL;
}

void rq_four_axes(const rq_shape *shape, uint32_t extents[RQ_NN_RANK]) {
  for (int axis = 0; axis < RQ_NN_RANK; axis++)
    extents[axis] = (uint32_t)rq_extent_from_end(shape, RQ_NN_RANK - 1 - axis);
}

/* FNV-1a over a sample of the bytes. */
static uint32_t hash(const rq_nn_const_def *def) {
  uint32_t sum = 2166136261U;
  for (size_t i = 0; i < def->bytes; i += def->bytes / 256 | 1)
    sum = (sum ^ ((const uint8_t *)def->data)[i]) * 16777619U;
  return sum;
}

static bool is_same(const rq_listed_const *known, rq_dtype dtype, const rq_nn_const_def *def) {
  return known->dtype == dtype && known->def.bytes == def->bytes &&
         memcmp(known->def.shape, def->shape, sizeof def->shape) == 0 &&
         (!def->bytes || memcmp(known->def.data, def->data, def->bytes) == 0);
}

static rq_wire intern(rq_emitter *e, rq_dtype dtype, const rq_shape *shape, const void *data, size_t count) {
  if (e->status != RQ_OK) return (rq_wire){0};
  rq_nn_const_def def = {.data = data, .bytes = count * rq_dtype_size(dtype)};
  rq_four_axes(shape, def.shape);
  rq_listing *listing = e->listing;
  const rq_listed_const *known = listing->consts.data;
  size_t *bucket = &e->buckets[hash(&def) % e->bucket_count];
  for (size_t at = *bucket; at; at = known[at - 1].same_hash)
    if (is_same(&known[at - 1], dtype, &def)) return (rq_wire){known[at - 1].def.id};

  def.id = ++e->last_id;
  def.data = copy(e, data, def.bytes, 1);
  const rq_listed_const new = {def, dtype, *bucket};
  append(e, &listing->consts, &listing->const_count, &new, sizeof new);
  *bucket = listing->const_count;
  return (rq_wire){def.id};
}

rq_wire rq_emit_const(rq_emitter *e, rq_dtype dtype, rq_shape shape, const void *data) {
  return intern(e, dtype, &shape, data, rq_shape_count(&shape));
}

rq_wire rq_emit_float(rq_emitter *e, float value) { return rq_emit_const(e, RQ_FLOAT32, SCALAR, &value); }

rq_wire rq_emit_ints(rq_emitter *e, size_t count, const int32_t *values) {
  return rq_emit_const(e, RQ_INT32, rq_row_shape(count), values);
}

rq_wire rq_emit_int(rq_emitter *e, int32_t value) { return rq_emit_ints(e, 1, &value); }

rq_wire rq_emit_window(rq_emitter *e, int32_t rows, int32_t columns) {
  return intern(e, RQ_INT32, &(rq_shape){4, {1, rows, columns, 1}}, &(int32_t){0}, 1);
}

rq_bounds rq_real_range(const rq_tensor *tensor) {
  const float zero = (float)tensor->zero_point;
  return (rq_bounds){tensor->scale * ((float)rq_dtype_min(tensor->dtype) - zero),
                     tensor->scale * ((float)rq_dtype_max(tensor->dtype) - zero)};
}

rq_limits rq_emit_bounds(rq_emitter *e, rq_bounds bounds) {
  const rq_wire min = rq_emit_float(e, bounds.min);
  return (rq_limits){min, rq_emit_float(e, bounds.max)};
}

rq_limits rq_emit_range(rq_emitter *e, const rq_tensor *tensor) {
  return rq_emit_bounds(e, rq_real_range(tensor));
}

rq_nn_output rq_declare_output(const rq_shape *shape, size_t element_size) {
  rq_nn_output output = {.rank = RQ_NN_RANK, .elementsize = (uint32_t)element_size};
  rq_four_axes(shape, output.max_sizes);
  return output;
}

rq_wire rq_emit_node(rq_emitter *e, rq_emitted node, size_t output_count, const rq_nn_output *outputs) {
  const rq_nn_node_def def = {.id = ++e->last_id,
                              .op = node.op,
                              .padding = node.padding,
                              .inputs = copy(e, node.inputs.at, node.inputs.count, sizeof(rq_wire)),
                              .input_count = node.inputs.count,
                              .outputs = copy(e, outputs, output_count, sizeof *outputs),
                              .output_count = output_count};
  append(e, &e->listing->nodes, &e->listing->node_count, &def, sizeof def);
  return (rq_wire){def.id};
}

/* `count` outputs alike, then their minimum and maximum. */
static rq_operand emit_with_range(rq_emitter *e, rq_emitted node, size_t count, rq_nn_output data) {
  rq_nn_output *outputs = rq_emit_memory(e, count + 2, sizeof *outputs);
  for (size_t i = 0; outputs && i < count + 2; i++)
    outputs[i] = i < count ? data : rq_declare_output(&SCALAR, sizeof(float));
  const uint32_t id = rq_emit_node(e, node, count + 2, outputs).src_id;
  return (rq_operand){{id, 0}, {id, (uint32_t)count}, {id, (uint32_t)count + 1}};
}

rq_operand rq_emit_sized(rq_emitter *e, rq_emitted node, const rq_shape *shape, size_t element_size) {
  return emit_with_range(e, node, 1, rq_declare_output(shape, element_size));
}

rq_operand rq_emit_split(rq_emitter *e, rq_operand x, int32_t axis, size_t count, const rq_shape *shape) {
  return emit_with_range(e, (rq_emitted){RQ_NN_SPLIT, RQ_WIRES(rq_emit_int(e, axis), x.data, x.min, x.max)},
                         count, rq_declare_output(shape, 1));
}

rq_operand rq_emit_join(rq_emitter *e, rq_nn_op op, int32_t axis, size_t count, const rq_operand *parts,
                        const rq_limits *range, const rq_shape *shape) {
  rq_wire *wires = rq_emit_memory(e, 3 * count + 3, sizeof *wires), *end = wires;
  if (!wires) return (rq_operand){0};
  *end++ = rq_emit_int(e, axis);
  for (size_t i = 0; i < count; i++) *end++ = parts[i].data;
  for (size_t i = 0; i < count; i++) *end++ = parts[i].min;
  for (size_t i = 0; i < count; i++) *end++ = parts[i].max;
  if (range) {
    *end++ = range->min;
    *end++ = range->max;
  }
  return rq_emit_codes(e, (rq_emitted){op, {wires, (size_t)(end - wires)}}, shape);
}

rq_wire rq_emit_cast(rq_emitter *e, rq_nn_op op, rq_wire data, const rq_tensor *tensor) {
  if (tensor->dtype != RQ_INT8) return data;
  const rq_limits range = rq_emit_range(e, tensor);
  return rq_emit_codes(e, (rq_emitted){op, RQ_WIRES(data, range.min, range.max)}, &tensor->shape).data;
}

rq_wire rq_emit_tensor(rq_emitter *e, const rq_tensor *tensor) {
  rq_wire *wire = &e->tensors[tensor->index];
  if (!wire->src_id && rq_is_known(tensor)) {
    const rq_wire values = rq_emit_const(e, tensor->dtype, tensor->shape, tensor->data);
    *wire = rq_emit_cast(e, RQ_NN_CAST_TO_UINT8, values, tensor);
  }
  return *wire;
}

rq_operand rq_emit_operand(rq_emitter *e, const rq_tensor *tensor) {
  const rq_wire data = rq_emit_tensor(e, tensor);
  const rq_limits range = rq_emit_range(e, tensor);
  return (rq_operand){data, range.min, range.max};
}

void rq_emit_result(rq_emitter *e, rq_emitted node, const rq_tensor *tensor) {
  rq_bind_tensor(e, tensor, rq_emit_codes(e, node, &tensor->shape).data);
}

void rq_emit_requantized(rq_emitter *e, rq_nn_op op, rq_operand x, const rq_tensor *tensor) {
  const rq_limits out = rq_emit_range(e, tensor);
  rq_emit_result(e, (rq_emitted){op, RQ_WIRES(x.data, x.min, x.max, out.min, out.max)}, tensor);
}
