/* The allocator: aligned allocations charged to a budget, regions (arenas) and growable buffers. */
#include "base/memory.h"

#include <string.h>

#include "base/numbers.h"
#include "base/os.h"
#include "base/status.h"

/* Sits in the RQ_ALIGNMENT bytes before the caller's memory. */
typedef struct rq_allocation {
  rq_budget *budget;
  size_t bytes;
  struct rq_allocation *next; /* in its region */
} rq_allocation;

static atomic_size_t allocations_until_failure, live_allocations;

size_t rq_fail_allocation(size_t n) { return atomic_exchange(&allocations_until_failure, n); }
size_t rq_live_allocations(void) { return live_allocations; }

static bool told_to_fail(void) {
  size_t left = allocations_until_failure;
  while (left && !atomic_compare_exchange_weak(&allocations_until_failure, &left, left - 1)) continue;
  return left == 1;
}

static rq_allocation *allocation_of(void *memory) { return (rq_allocation *)((char *)memory - RQ_ALIGNMENT); }
static void *memory_of(rq_allocation *allocation) { return (char *)allocation + RQ_ALIGNMENT; }

static bool charge(rq_budget *budget, size_t bytes) {
  size_t used = budget->used;
  do {
    if (bytes > budget->limit - used) {
      rq_set_message("%zu more bytes are needed with %zu in use, past the limit of %zu; raise max_memory",
                     bytes, used, budget->limit);
      return false;
    }
  } while (!atomic_compare_exchange_weak(&budget->used, &used, used + bytes));
  return true;
}

void *rq_alloc(rq_budget *budget, size_t count, size_t size) {
  const size_t bytes = rq_size_product(count, size);
  if (budget && !charge(budget, bytes)) return NULL;
  void *start = bytes > SIZE_MAX / 2 || told_to_fail() ? NULL : rq_os_alloc(RQ_ALIGNMENT + bytes);
  if (!start) {
    if (budget) budget->used -= bytes;
    rq_set_message("the system refused %zu bytes of memory", bytes);
    return NULL;
  }
  live_allocations++;
  *(rq_allocation *)start = (rq_allocation){.budget = budget, .bytes = bytes};
  return memset(memory_of(start), 0, bytes);
}

void rq_free(void *memory) {
  if (!memory) return;
  rq_allocation *allocation = allocation_of(memory);
  if (allocation->budget) allocation->budget->used -= allocation->bytes;
  live_allocations--;
  rq_os_free(allocation);
}

void *rq_region_alloc(rq_region *region, size_t count, size_t size) {
  rq_allocation **link = region->last_used ? &region->last_used->next : &region->first;
  rq_allocation *spare = *link;
  const size_t bytes = rq_size_product(count, size);
  if (spare && spare->bytes >= bytes) {
    region->last_used = spare;
    return memset(memory_of(spare), 0, bytes);
  }
  void *memory = rq_alloc(region->budget, count, size);
  if (!memory) return NULL;
  region->last_used = *link = allocation_of(memory);
  if (spare) {
    region->last_used->next = spare->next;
    rq_free(memory_of(spare));
  }
  return memory;
}

void *rq_region_copy(rq_region *region, const void *items, size_t count, size_t size) {
  void *copy = rq_region_alloc(region, count, size);
  if (copy && count) memcpy(copy, items, count * size);
  return copy;
}

void rq_region_rewind(rq_region *region) { region->last_used = NULL; }

void rq_region_free(rq_region *region) {
  while (region->first) {
    rq_allocation *allocation = region->first;
    region->first = allocation->next;
    rq_free(memory_of(allocation));
  }
  region->last_used = NULL;
}

static rq_status replace(rq_buffer *buffer, rq_budget *budget, size_t capacity, size_t bytes_to_keep) {
  void *data = rq_alloc(budget, capacity, 1);
  if (!data) return RQ_NO_MEMORY;
  if (buffer->data) memcpy(data, buffer->data, bytes_to_keep);
  rq_free(buffer->data);
  *buffer = (rq_buffer){data, capacity};
  return RQ_OK;
}

rq_status rq_buffer_reserve(rq_buffer *buffer, rq_budget *budget, size_t bytes) {
  return buffer->data && bytes <= buffer->capacity ? RQ_OK : replace(buffer, budget, bytes, 0);
}

rq_status rq_buffer_extend(rq_buffer *buffer, rq_budget *budget, size_t bytes) {
  if (buffer->data && bytes <= buffer->capacity) return RQ_OK;
  return replace(buffer, budget, rq_max_size(bytes, 2 * buffer->capacity), buffer->capacity);
}

void rq_buffer_free(rq_buffer *buffer) {
  rq_free(buffer->data);
  *buffer = (rq_buffer){0};
}
