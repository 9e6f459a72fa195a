/* The services of ops/op.h, through which an operator reports errors, defines outputs and gets memory. */
#include "ops/op.h"

#include <assert.h>
#include <string.h>

static void describe_role(const rq_node *node, const rq_tensor *tensor) {
  for (size_t i = 0; i < node->input_count; i++) {
    if (node->inputs[i] != tensor) continue;
    rq_add_message(", input %zu", i);
    return;
  }
  for (size_t i = 0; i < node->output_count; i++)
    if (node->outputs[i] == tensor) rq_add_message(", output %zu", i);
}

rq_site *rq_blamed_site(void) {
  static _Thread_local rq_site site;
  return &site;
}

void rq_blame(const rq_node *node, const rq_tensor *tensor, const char *format, ...) {
  *rq_blamed_site() = rq_site_of(node, tensor);
  rq_set_message("node %zu (%s)", node->index, node->op->name);
  if (node->subgraph) rq_add_message(" of subgraph %zu", node->subgraph);
  if (tensor) {
    describe_role(node, tensor);
    rq_add_message(", tensor %d \"%s\" %s%s", tensor->index, tensor->spec->name, rq_dtype_name(tensor->dtype),
                   rq_shape_text(&tensor->shape).text);
  }
  rq_add_message(": ");
  va_list arguments;
  va_start(arguments, format);
  rq_add_message_v(format, arguments);
  va_end(arguments);
}

rq_status rq_need_value(rq_node *node, const rq_tensor *tensor) {
  if (rq_is_known(tensor)) return RQ_OK;
  node->needs_values = true;
  return node->late ? RQ_OK : RQ_DEFERRED;
}

void rq_reshape_tensor(rq_host *host, rq_tensor *tensor, const rq_shape *shape) {
  if (rq_shapes_equal(&tensor->shape, shape)) return;
  tensor->shape = *shape;
  tensor->count = rq_shape_count(shape);
  tensor->shaped_at = ++host->clock;
}

rq_status rq_define_output(const rq_node *node, size_t i, const rq_shape *shape) {
  if (!rq_shape_is_valid(shape))
    return rq_invalid(node, node->outputs[i], "its shape would be %s, but a tensor holds 0 to %d elements",
                      rq_shape_text(shape).text, INT32_MAX);
  rq_reshape_tensor(node->host, node->outputs[i], shape);
  return RQ_OK;
}

rq_status rq_assign_tensor(const rq_node *node, rq_tensor *tensor, const rq_shape *shape, const void *data) {
  const size_t bytes = rq_shape_count(shape) * rq_dtype_size(tensor->dtype);
  RQ_TRY(rq_buffer_reserve(&tensor->own, node->memory.budget, bytes));
  rq_reshape_tensor(node->host, tensor, shape);
  tensor->data = memcpy(tensor->own.data, data, bytes);
  return RQ_OK;
}

rq_status rq_store_plan(rq_node *node, const void *plan, size_t size) {
  node->plan = rq_region_copy(&node->memory, plan, 1, size);
  return node->plan ? RQ_OK : RQ_NO_MEMORY;
}

rq_status rq_copy_run(const rq_node *node) {
  memcpy(rq_output(node, 0)->data, rq_input(node, 0)->data, rq_bytes(rq_output(node, 0)));
  return RQ_OK;
}

/* Sits in the RQ_ALIGNMENT bytes before a shared buffer. */
typedef struct rq_shared {
  struct rq_shared *next;
  rq_fill_fn *fill;
  size_t bytes, key_bytes;
  char key[RQ_MAX_KEY_BYTES];
} rq_shared;
static_assert(sizeof(rq_shared) <= RQ_ALIGNMENT, "the header ends before the buffer begins");

static bool has_key(const rq_shared *entry, rq_shared_key key) {
  return entry->key_bytes == key.bytes && (!key.bytes || memcmp(entry->key, key.data, key.bytes) == 0);
}

/* Takes no lock: if two workers race, each fills a buffer of its own, and both are kept. */
rq_status rq_shared_buffer(const rq_node *node, rq_shared_key key, size_t bytes, rq_fill_fn *fill,
                           const void *context, const void **buffer) {
  assert(key.bytes <= RQ_MAX_KEY_BYTES);
  rq_shared *entry = *node->shared;
  while (entry && !(entry->fill == fill && entry->bytes == bytes && has_key(entry, key))) entry = entry->next;
  if (!entry) {
    entry = rq_alloc(node->memory.budget, 1, rq_size_sum(RQ_ALIGNMENT, bytes));
    const rq_status status = entry ? fill(context, (char *)entry + RQ_ALIGNMENT) : RQ_NO_MEMORY;
    if (status != RQ_OK) {
      rq_free(entry);
      return status;
    }
    *entry = (rq_shared){*node->shared, fill, bytes, key.bytes};
    if (key.bytes) memcpy(entry->key, key.data, key.bytes);
    while (!atomic_compare_exchange_weak(node->shared, &entry->next, entry)) continue;
  }
  *buffer = (const char *)entry + RQ_ALIGNMENT;
  return RQ_OK;
}

void rq_free_shared_buffers(rq_shared *first) {
  while (first) {
    rq_shared *next = first->next;
    rq_free(first);
    first = next;
  }
}
