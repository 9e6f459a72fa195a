/* Plans and runs element-wise operators: broadcasts the operands, and splits the output among threads. */
#include "ops/elementwise.h"

#include "kernels/lookup.h"

enum {
  WORD_ENTRIES = 1 << 16,
  WORD_TABLE_MIN_COUNT = WORD_ENTRIES / 8, /* below this, filling the table takes too many runs to repay */
};

rq_status rq_start_elementwise(rq_node *node, const rq_shape *shape) {
  return rq_start_reshaped_elementwise(node, shape, shape);
}

rq_status rq_start_reshaped_elementwise(rq_node *node, const rq_shape *shape, const rq_shape *walked) {
  RQ_TRY(rq_define_output(node, 0, shape));
  rq_elementwise_plan plan = {0};
  rq_start_broadcast(&plan.walk, walked, rq_dtype_size(rq_output(node, 0)->dtype));
  return rq_store_plan(node, &plan, sizeof plan);
}

void rq_add_tensor_operand(const rq_node *node, const rq_tensor *tensor, const rq_shape *shape) {
  rq_elementwise_plan *plan = node->plan;
  plan->tensors[plan->walk.operand_count] = tensor;
  plan->shapes[plan->walk.operand_count] = *shape;
  rq_add_operand(&plan->walk, shape, rq_dtype_size(tensor->dtype));
}

void rq_add_fixed_operand(const rq_node *node, const void *values, const rq_shape *shape, size_t size) {
  rq_elementwise_plan *plan = node->plan;
  plan->fixed[plan->walk.operand_count] = values;
  plan->shapes[plan->walk.operand_count] = *shape;
  rq_add_operand(&plan->walk, shape, size);
}

rq_shape rq_channel_shape(const rq_shape *shape, int axis) {
  rq_shape channels = {.rank = shape->rank};
  for (int i = 0; i < shape->rank; i++) channels.dims[i] = i == axis ? shape->dims[i] : 1;
  return channels;
}

rq_status rq_set_span_function(rq_node *node, rq_span_fn *apply, const void *params, size_t size) {
  rq_elementwise_plan *plan = node->plan;
  plan->apply = apply;
  plan->params = rq_region_copy(&node->memory, params, 1, size);
  return plan->params ? RQ_OK : RQ_NO_MEMORY;
}

rq_status rq_set_tail_function(rq_node *node, size_t row, size_t lanes, rq_span_fn *apply, const void *params,
                               size_t size) {
  rq_elementwise_plan *plan = node->plan;
  plan->tail.row = row;
  plan->tail.length = row % lanes;
  plan->tail.apply = apply;
  plan->tail.params = rq_region_copy(&node->memory, params, 1, size);
  return plan->tail.params ? RQ_OK : RQ_NO_MEMORY;
}

void rq_set_data_check(const rq_node *node, rq_data_check_fn *check) {
  ((rq_elementwise_plan *)node->plan)->check = check;
}

static const void *operand_data(const rq_elementwise_plan *plan, int i) {
  return plan->tensors[i] ? plan->tensors[i]->data : plan->fixed[i];
}

rq_status rq_elementwise_run(const rq_node *node) {
  const rq_elementwise_plan *plan = node->plan;
  if (plan->check) RQ_TRY(plan->check(node));
  const void *in[RQ_MAX_OPERANDS];
  for (int i = 0; i < RQ_MAX_OPERANDS; i++) in[i] = operand_data(plan, i);
  const rq_tensor *output = rq_output(node, 0);
  rq_walk_broadcast(&plan->walk, node->host->pool, plan->apply, plan->params, in, output->data);
  for (size_t end = plan->tail.row; plan->tail.length && end <= output->count; end += plan->tail.row)
    rq_walk_part(&plan->walk, end - plan->tail.length, end, plan->tail.apply, plan->tail.params, in,
                 output->data);
  return RQ_OK;
}

const rq_elementwise_plan *rq_plain_plan_of(const rq_node *node) {
  const rq_elementwise_plan *plan = node->plan;
  if (node->late || node->op->run != rq_elementwise_run) return NULL;
  return plan && !plan->check && !plan->tail.length ? plan : NULL;
}

void rq_run_elementwise_part(const rq_node *node, size_t begin, size_t end, const rq_tensor *operand,
                             const void *from, void *to) {
  const rq_elementwise_plan *plan = node->plan;
  const void *in[RQ_MAX_OPERANDS];
  bool is_part[RQ_MAX_OPERANDS];
  for (int i = 0; i < RQ_MAX_OPERANDS; i++) {
    is_part[i] = plan->tensors[i] == operand;
    in[i] = is_part[i] ? from : operand_data(plan, i);
  }
  rq_walk_into_part(&plan->walk, begin, end, plan->apply, plan->params, in, is_part, to);
}

bool rq_can_walk_in_any_order(const rq_node *node) {
  const rq_elementwise_plan *plan = rq_plain_plan_of(node);
  if (!plan || !rq_shapes_equal(&plan->walk.shape, &rq_output(node, 0)->shape)) return false;
  for (int i = 0; i < plan->walk.operand_count; i++) {
    const rq_shape *shape = &plan->shapes[i];
    if (plan->tensors[i] && !rq_shapes_equal(shape, &plan->tensors[i]->shape)) return false;
    if (!rq_is_line(shape) && (!plan->tensors[i] || shape->rank != plan->walk.shape.rank)) return false;
  }
  return true;
}

/* `shape` as it broadcasts to `output`, with its axes in the order of the output's memory. */
static rq_shape in_order_of(const rq_tensor *output, const rq_shape *shape) {
  rq_shape ordered = {.rank = output->shape.rank};
  for (int level = 0; level < ordered.rank; level++)
    ordered.dims[level] = rq_extent_from_end(shape, ordered.rank - 1 - output->axis_order[level]);
  return ordered;
}

void rq_walk_in_output_order(const rq_node *node) {
  rq_elementwise_plan *plan = node->plan;
  const rq_tensor *output = rq_output(node, 0);
  const rq_broadcast old = plan->walk;
  const rq_shape walked = in_order_of(output, &output->shape);
  rq_start_broadcast(&plan->walk, &walked, old.output_size);
  for (int i = 0; i < old.operand_count; i++) {
    const rq_shape shape = in_order_of(output, &plan->shapes[i]);
    rq_add_operand(&plan->walk, &shape, old.operands[i].size);
  }
}

typedef struct {
  rq_dtype from, to;
  rq_code_fn *code_at;
  const void *params;
} code_map;

static void map_codes(const void *params, size_t count, const void *const *in, void *out) {
  const code_map *map = params;
  for (size_t i = 0; i < count; i++)
    rq_store_int(map->to, out, i, map->code_at(map->params, (int32_t)rq_load_int(map->from, in[0], i)));
}

typedef struct {
  uint8_t entries[RQ_LOOKUP_ENTRIES];
  rq_lookup_fn *look_up;
} byte_table;

static void look_up_bytes(const void *params, size_t count, const void *const *in, void *out) {
  const byte_table *table = params;
  table->look_up(table->entries, count, in[0], out);
}

static void look_up_words(const void *params, size_t count, const void *const *in, void *out) {
  const uint16_t *table = *(const void *const *)params, *from = in[0];
  uint16_t *to = out;
  for (size_t i = 0; i < count; i++) to[i] = table[from[i]];
}

typedef struct {
  rq_span_fn *apply;
  const void *params;
} word_map;

/* A table is indexed by a code's bits. */
static rq_status fill_word_table(const void *context, void *table) {
  const word_map *map = context;
  uint16_t codes[256];
  for (size_t first = 0; first < WORD_ENTRIES; first += RQ_COUNT_OF(codes)) {
    for (size_t i = 0; i < RQ_COUNT_OF(codes); i++) codes[i] = (uint16_t)(first + i);
    map->apply(map->params, RQ_COUNT_OF(codes), (const void *[]){codes}, (uint16_t *)table + first);
  }
  return RQ_OK;
}

rq_status rq_plan_word_map(rq_node *node, const rq_tensor *input, rq_span_fn *apply, const void *params,
                           size_t size) {
  rq_add_tensor_operand(node, input, &rq_output(node, 0)->shape);
  if (!node->host->cpu || input->count < WORD_TABLE_MIN_COUNT)
    return rq_set_span_function(node, apply, params, size);
  const void *table;
  RQ_TRY(rq_shared_buffer(node, (rq_shared_key){0}, WORD_ENTRIES * sizeof(int16_t), fill_word_table,
                          &(word_map){apply, params}, &table));
  node->kernel = "word lookup scalar";
  return rq_set_span_function(node, look_up_words, &table, sizeof table);
}

rq_status rq_plan_code_map(rq_node *node, const rq_tensor *input, rq_code_fn *code_at, const void *params,
                           size_t size) {
  const rq_tensor *output = rq_output(node, 0);
  if (rq_dtype_in(input->dtype, RQ_I8 | RQ_U8) && rq_dtype_size(output->dtype) == 1) {
    const rq_lookup_kernel *kernel = rq_choose_lookup(node->host->cpu);
    byte_table table = {.look_up = kernel->run};
    for (int32_t code = rq_dtype_min(input->dtype); code <= rq_dtype_max(input->dtype); code++)
      table.entries[(uint8_t)code] = (uint8_t)code_at(params, code);
    node->kernel = kernel->name;
    rq_add_tensor_operand(node, input, &output->shape);
    return rq_set_span_function(node, look_up_bytes, &table, sizeof table);
  }
  const code_map map = {input->dtype, output->dtype, code_at, rq_region_copy(&node->memory, params, 1, size)};
  if (!map.params) return RQ_NO_MEMORY;
  if (map.from == RQ_INT16 && map.to == RQ_INT16)
    return rq_plan_word_map(node, input, map_codes, &map, sizeof map);
  rq_add_tensor_operand(node, input, &output->shape);
  return rq_set_span_function(node, map_codes, &map, sizeof map);
}

const uint8_t *rq_lookup_table_of(const rq_node *node, const rq_tensor **input) {
  const rq_elementwise_plan *plan = rq_plain_plan_of(node);
  if (!plan || plan->apply != look_up_bytes) return NULL;
  *input = plan->tensors[0];
  return ((const byte_table *)plan->params)->entries;
}
