/* A binary max-heap in an array: the children of entry i are 2i + 1 and 2i + 2. */
#include "kernels/ranking.h"

#include <assert.h>
#include <math.h>
#include <string.h>

int64_t rq_float_key(float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  if (isnan(value)) return INT64_MIN;
  return bits < 0 ? -(bits & INT32_MAX) : bits;
}

static bool is_better(rq_candidate a, rq_candidate b) {
  return a.key != b.key ? a.key > b.key : a.index < b.index;
}

/* Puts `candidate` at `at` or below, moving better ones up. */
static void sink(rq_ranking *ranking, size_t at, rq_candidate candidate) {
  rq_candidate *heap = ranking->candidates;
  for (size_t child = 2 * at + 1; child < ranking->count; at = child, child = 2 * at + 1) {
    const bool right_is_better = child + 1 < ranking->count && is_better(heap[child + 1], heap[child]);
    child += right_is_better; /* added, since a branch on it could not be predicted */
    if (!is_better(heap[child], candidate)) break;
    heap[at] = heap[child];
  }
  heap[at] = candidate;
}

void rq_rank(rq_ranking *ranking) {
  for (size_t at = ranking->count / 2; at--;) sink(ranking, at, ranking->candidates[at]);
}

int32_t rq_take_best(rq_ranking *ranking) {
  assert(ranking->count >= 1);
  const int32_t best = ranking->candidates[0].index;
  ranking->count--;
  sink(ranking, 0, ranking->candidates[ranking->count]);
  return best;
}
