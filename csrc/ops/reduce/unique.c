/* UNIQUE: the distinct values of a vector in order of first appearance, and where each input is among them.
 * Their number is a shape, so prepare does the search. */
#include <stdlib.h>
#include <string.h>

#include "base/reals.h"
#include "ops/expect.h"
#include "ops/reduce/reduce.h"

enum { VALUES, POSITIONS };

typedef struct {
  int64_t key;
  int32_t index;
} entry;

/* Adding 0 turns -0 into 0. */
static int64_t key_at(const rq_tensor *input, size_t i) {
  if (input->dtype == RQ_FLOAT32) return rq_bits_of_float(((const float *)input->data)[i] + 0.0F);
  return rq_load_int(input->dtype, input->data, i);
}

static int compare_entries(const void *left, const void *right) {
  const entry *a = left, *b = right;
  return a->key == b->key ? a->index - b->index : a->key < b->key ? -1 : 1;
}

/* Fills in each input's position among the distinct values, and returns how many there are. */
static int32_t number_values(const rq_tensor *input, entry *sorted, int32_t *positions) {
  for (size_t i = 0; i < input->count; i++) sorted[i] = (entry){key_at(input, i), (int32_t)i};
  qsort(sorted, input->count, sizeof *sorted, compare_entries);
  for (size_t i = 0, first = 0; i < input->count; i++) {
    if (sorted[i].key != sorted[first].key) first = i;
    positions[sorted[i].index] = sorted[first].index; /* for now, where the value first appears */
  }
  int32_t distinct = 0;
  for (size_t i = 0; i < input->count; i++)
    positions[i] = (size_t)positions[i] == i ? distinct++ : positions[positions[i]];
  return distinct;
}

rq_status rq_unique_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0);
  RQ_TRY(rq_expect_rank(node, input, 1, 1));
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, VALUES), input));
  RQ_TRY(rq_expect_dtype(node, rq_output(node, POSITIONS), RQ_INDICES));
  RQ_TRY(rq_need_value(node, input));
  entry *sorted = rq_plan_memory(node, input->count, sizeof *sorted);
  int32_t *positions = node->plan = rq_plan_memory(node, input->count, sizeof *positions);
  if (!sorted || !positions) return RQ_NO_MEMORY;
  RQ_TRY(rq_define_output(node, VALUES, &(rq_shape){1, {number_values(input, sorted, positions)}}));
  return rq_define_output(node, POSITIONS, &input->shape);
}

/* Goes backwards, so that of 0 and -0 the first is kept. */
rq_status rq_unique_run(const rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, POSITIONS);
  const int32_t *positions = node->plan;
  const size_t size = rq_dtype_size(input->dtype);
  for (size_t i = input->count; i--;) {
    memcpy((char *)rq_output(node, VALUES)->data + (size_t)positions[i] * size,
           (const char *)input->data + i * size, size);
    rq_store_int(output->dtype, output->data, i, positions[i]);
  }
  return RQ_OK;
}
