/* Holds base/spans.c to best fit done the slow way, on a map of the arena's bytes. */
#include "base/spans.h"

#include <stdio.h>
#include <string.h>

enum { STEPS = 4000, MOST_BYTES = 16 };

static char taken[STEPS * MOST_BYTES];
static size_t top;

/* The lowest of the smallest holes that are large enough, or else the free end of the arena. */
static size_t best_fit(size_t bytes) {
  size_t best = SIZE_MAX, best_bytes = SIZE_MAX, start = 0;
  for (size_t end = 0; end <= top; end++) {
    if (end < top && !taken[end]) continue;
    if (end - start >= bytes && end - start < best_bytes) {
      best = start;
      best_bytes = end - start;
    }
    if (end < top) start = end + 1;
  }
  return best == SIZE_MAX ? start : best;
}

static size_t random_below(size_t limit) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return (size_t)(state >> 33) % limit;
}

int main(void) {
  static rq_span store[STEPS], *live[STEPS];
  rq_spans spans = {.store = store};
  size_t live_count = 0;
  for (int step = 0; step < STEPS; step++) {
    const size_t fifths_given_back = step / 500 % 2 ? 3 : 1; /* the arena fills and drains by turns */
    if (live_count && random_below(5) < fifths_given_back) {
      rq_span **span = &live[random_below(live_count)];
      memset(taken + (*span)->offset, 0, (*span)->bytes);
      rq_give_span_back(&spans, *span);
      *span = live[--live_count];
      continue;
    }
    const size_t bytes = 1 + random_below(MOST_BYTES), offset = best_fit(bytes);
    memset(taken + offset, 1, bytes);
    if (offset + bytes > top) top = offset + bytes;
    const rq_span *span = live[live_count++] = rq_take_span(&spans, bytes);
    if (span->offset != offset || span->bytes != bytes || spans.top != top) {
      printf("step %d: %zu bytes went to %zu, not %zu\n", step, bytes, span->offset, offset);
      return 1;
    }
  }
  return 0;
}
