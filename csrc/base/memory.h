/* All memory comes from here: aligned, zeroed, and charged to a budget. */
#ifndef RQ_BASE_MEMORY_H
#define RQ_BASE_MEMORY_H

#include <stdatomic.h>

#include "requant/types.h"

/* Shared by all the threads of one interpreter. */
typedef struct {
  size_t limit;
  atomic_size_t used;
} rq_budget;

/* Room for `count` items, aligned to RQ_ALIGNMENT and zeroed. On NULL the message is set: return
 * RQ_NO_MEMORY. `budget` may be NULL, for no limit. */
void *rq_alloc(rq_budget *budget, size_t count, size_t size);
void rq_free(void *memory);

/* Allocations that are freed together. Start from {.budget = budget}. */
typedef struct {
  rq_budget *budget;
  struct rq_allocation *first, *last_used;
} rq_region;

/* As rq_alloc. */
void *rq_region_alloc(rq_region *region, size_t count, size_t size);
void *rq_region_copy(rq_region *region, const void *items, size_t count, size_t size);

/* Takes all allocations back but keeps them, so that repeating the same requests allocates nothing. */
void rq_region_rewind(rq_region *region);
void rq_region_free(rq_region *region);

/* One allocation that only grows. Start from {0}. */
typedef struct {
  void *data;
  size_t capacity;
} rq_buffer;

/* Makes room for `bytes`. If that takes a new allocation the old contents are lost; on failure they stay. */
rq_status rq_buffer_reserve(rq_buffer *buffer, rq_budget *budget, size_t bytes);

/* As rq_buffer_reserve, but keeps the contents and grows geometrically. */
rq_status rq_buffer_extend(rq_buffer *buffer, rq_budget *budget, size_t bytes);
void rq_buffer_free(rq_buffer *buffer);

/* For tests: the `n`th allocation from now fails; 0 turns that off.
 * Returns what was left of the last count. */
size_t rq_fail_allocation(size_t n);

/* For tests: how many allocations the process holds. */
size_t rq_live_allocations(void);

#endif
