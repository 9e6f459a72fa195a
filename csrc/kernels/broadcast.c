/* Reduces each operand's broadcast to a few strided axes, and gathers its values a span at a time. */
#include "kernels/broadcast.h"

#include <assert.h>
#include <stdalign.h>
#include <string.h>

#include "base/numbers.h"
#include "base/shape.h"
#include "kernels/inline.h"

enum {
  SPAN_BYTES = 8192,
  GRAIN = 16384, /* elements */
};

/* A repeated value is written in pairs of these, which may overshoot. */
typedef uint64_t chunk __attribute__((vector_size(16)));

void rq_start_broadcast(rq_broadcast *walk, const rq_shape *shape, size_t output_size) {
  *walk = (rq_broadcast){.shape = *shape, .output_size = output_size, .span = SPAN_BYTES};
}

static bool is_dense(const rq_stretch *operand) { return operand->rank == 1 && operand->axes[0].stride; }

/* As long as the buffers allow, and a whole number of the longest period that fits. */
static size_t choose_span(const rq_broadcast *walk) {
  size_t span = SPAN_BYTES, period = 1;
  for (int i = 0; i < walk->operand_count; i++) span = rq_min_size(span, SPAN_BYTES / walk->operands[i].size);
  for (int i = 0; i < walk->operand_count; i++)
    if (walk->operands[i].period <= span) period = rq_max_size(period, walk->operands[i].period);
  return span - span % period;
}

void rq_add_stretch(rq_broadcast *walk, const rq_stretch *operand) {
  assert(walk->operand_count < RQ_MAX_OPERANDS);
  walk->operands[walk->operand_count++] = *operand;
  walk->span = choose_span(walk);
}

void rq_add_operand(rq_broadcast *walk, const rq_shape *shape, size_t size) {
  assert(size == 1 || size == 2 || size == 4 || size == 8);
  rq_stretch operand = {.size = size, .period = 1};
  uint32_t stride = 1, covered = 1;
  for (int back = 0; back < walk->shape.rank; back++) {
    const uint32_t extent = (uint32_t)rq_extent_from_end(&walk->shape, back);
    if (extent <= 1) continue;
    const bool repeats = rq_extent_from_end(shape, back) == 1;
    if (!operand.rank || repeats != (operand.axes[operand.rank - 1].stride == 0)) {
      operand.axes[operand.rank].extent = 1;
      operand.axes[operand.rank++].stride = repeats ? 0 : stride;
    }
    operand.axes[operand.rank - 1].extent *= extent;
    covered *= extent;
    if (repeats) continue;
    stride *= extent;
    operand.period = covered;
  }
  if (!operand.rank) { /* the output is a single value */
    operand.rank = 1;
    operand.axes[0].extent = operand.axes[0].stride = 1;
  }
  rq_add_stretch(walk, &operand);
}

/* Eight bytes of copies of one element. */
RQ_INLINE uint64_t pattern_of(const void *element, size_t size) {
  uint16_t two;
  uint32_t four;
  uint64_t eight;
  switch (size) {
    case 1: return *(const uint8_t *)element * UINT64_C(0x0101010101010101);
    case 2: memcpy(&two, element, sizeof two); return two * UINT64_C(0x0001000100010001);
    case 4: memcpy(&four, element, sizeof four); return four * UINT64_C(0x0000000100000001);
    default: memcpy(&eight, element, sizeof eight); return eight;
  }
}

/* Writes `bytes` bytes of copies of each of `count` adjacent elements. */
RQ_INLINE void repeat_sized(size_t size, size_t count, const char *from, size_t bytes, char *to) {
  for (size_t i = 0; i < count; i++, to += bytes) {
    const uint64_t pattern = pattern_of(from + i * size, size);
    const chunk copies = {pattern, pattern};
    if (bytes <= sizeof pattern)
      memcpy(to, &pattern, sizeof pattern);
    else
      for (size_t at = 0; at < bytes; at += 2 * sizeof copies) {
        memcpy(to + at, &copies, sizeof copies);
        memcpy(to + at + sizeof copies, &copies, sizeof copies);
      }
  }
}

static void repeat_elements(size_t size, size_t count, const char *from, size_t bytes, char *to) {
  switch (size) {
    case 1: repeat_sized(1, count, from, bytes, to); break;
    case 2: repeat_sized(2, count, from, bytes, to); break;
    case 4: repeat_sized(4, count, from, bytes, to); break;
    default: repeat_sized(8, count, from, bytes, to); break;
  }
}

/* Writes `count` copies of a row of `bytes` bytes. */
static void repeat_row(size_t count, const char *from, size_t bytes, char *to) {
  if (bytes == 2 || bytes == 4 || bytes == 8) { /* such as the pairs that a rotary embedding turns */
    repeat_elements(bytes, 1, from, count * bytes, to);
    return;
  }
  memcpy(to, from, bytes);
  for (size_t done = bytes, total = count * bytes; done < total; done *= 2)
    memcpy(to + done, to, rq_min_size(done, total - done));
}

/* The operand's values for `count` outputs from `first` on: in place if they lie together,
 * else in `buffer`. */
static const void *gather(const rq_stretch *operand, const char *data, uint32_t first, size_t count,
                          char *buffer) {
  const size_t size = operand->size, row_length = operand->axes[0].extent;
  const bool repeats = operand->axes[0].stride == 0;
  uint32_t index[RQ_MAX_RANK] = {0};
  size_t row = 0;
  for (int axis = 0; axis < operand->rank; axis++) {
    index[axis] = first % operand->axes[axis].extent;
    first /= operand->axes[axis].extent;
    if (axis) row += index[axis] * operand->axes[axis].stride;
  }
  if (!repeats && index[0] + count <= row_length) return data + (row + index[0]) * size;

  for (size_t done = 0, column = index[0]; done < count; column = 0) {
    const size_t run = rq_min_size(row_length - column, count - done);
    /* Whole rows go together, up to the end of the second axis. Of two neighbouring axes, just one repeats.
     */
    size_t rows = 1;
    if (run == row_length && operand->rank > 1)
      rows = rq_min_size((count - done) / run, operand->axes[1].extent - index[1]);
    if (repeats)
      repeat_elements(size, rows, data + row * size, run * size, buffer + done * size);
    else
      repeat_row(rows, data + (row + column) * size, run * size, buffer + done * size);
    done += rows * run;
    for (int axis = 1; axis < operand->rank; axis++, rows = 1) {
      row += rows * operand->axes[axis].stride;
      index[axis] += (uint32_t)rows;
      if (index[axis] < operand->axes[axis].extent) break;
      row -= index[axis] * operand->axes[axis].stride;
      index[axis] = 0;
    }
  }
  return buffer;
}

typedef struct {
  const rq_broadcast *walk;
  rq_span_fn *apply;
  const void *params;
  const void *const *in;
  char *out;
  size_t out_start, in_starts[RQ_MAX_OPERANDS]; /* the output for which each array has its first value */
} job;

static void walk_range(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const job *j = context;
  const rq_broadcast *walk = j->walk;
  alignas(RQ_ALIGNMENT) char buffers[RQ_MAX_OPERANDS][SPAN_BYTES + RQ_ALIGNMENT];
  const void *spans[RQ_MAX_OPERANDS];

  size_t span = end - begin;
  for (int i = 0; i < walk->operand_count; i++)
    if (!is_dense(&walk->operands[i])) span = walk->span;
  for (size_t at = begin; at < end; at += span) {
    const size_t count = rq_min_size(span, end - at);
    for (int i = 0; i < walk->operand_count; i++) {
      const rq_stretch *operand = &walk->operands[i];
      if (at == begin || span % operand->period)
        spans[i] = gather(operand, j->in[i], (uint32_t)(at - j->in_starts[i]), count, buffers[i]);
    }
    j->apply(j->params, count, spans, j->out + (at - j->out_start) * walk->output_size);
  }
}

void rq_walk_broadcast(const rq_broadcast *walk, rq_pool *pool, rq_span_fn *apply, const void *params,
                       const void *const *in, void *out) {
  const job j = {walk, apply, params, in, out};
  rq_parallel_for(pool, rq_shape_count(&walk->shape), GRAIN / walk->span * walk->span, walk_range, &j);
}

void rq_walk_part(const rq_broadcast *walk, size_t begin, size_t end, rq_span_fn *apply, const void *params,
                  const void *const *in, void *out) {
  assert(begin <= end && end <= rq_shape_count(&walk->shape));
  walk_range(&(job){walk, apply, params, in, out}, begin, end, 0);
}

void rq_walk_into_part(const rq_broadcast *walk, size_t begin, size_t end, rq_span_fn *apply,
                       const void *params, const void *const *in, const bool *is_part, void *out) {
  assert(begin <= end && end <= rq_shape_count(&walk->shape));
  job j = {walk, apply, params, in, out, begin};
  for (int i = 0; i < walk->operand_count; i++) {
    assert(!is_part[i] || is_dense(&walk->operands[i]));
    j.in_starts[i] = is_part[i] ? begin : 0;
  }
  walk_range(&j, begin, end, 0);
}
