/* A strided copy, which is what slicing, transposing, tiling, joining and padding all come down to.
 *
 * Call order: start from {.element = bytes}, add the axes from the outermost in, finish, then run at will. */
#ifndef RQ_KERNELS_COPY_H
#define RQ_KERNELS_COPY_H

#include "base/cpu.h"
#include "base/pool.h"

typedef struct {
  size_t extent;
  ptrdiff_t from, to; /* strides in bytes; `from` may be 0 or negative */
} rq_copy_axis;

typedef struct {
  size_t element;     /* bytes that lie together on both sides; finishing makes it as large as it can */
  ptrdiff_t from, to; /* offsets of the first element, in bytes */
  rq_cpu cpu;         /* what its loops may use, if anything */
  bool empty;
  int rank;
  rq_copy_axis axes[2 * RQ_MAX_RANK];
} rq_copy;

/* Strides are in elements. */
void rq_copy_add_axis(rq_copy *copy, size_t extent, ptrdiff_t from, ptrdiff_t to);
void rq_copy_finish(rq_copy *copy);

/* What is read must not overlap what is written. */
void rq_copy_strided(const rq_copy *copy, const void *from, void *to, rq_pool *pool);

/* to[i] = from[picks[i]] for `count` elements of `element` bytes. No pick is out of range. */
void rq_copy_picks(size_t element, size_t count, const int32_t *picks, const void *from, void *to);

/* Repeats a value of `size` bytes over `bytes` bytes. */
void rq_fill(void *to, size_t bytes, const void *value, size_t size);

/* As rq_fill, but skips what `copy` writes, which must be in rising order. */
void rq_fill_around(const rq_copy *copy, void *to, size_t bytes, const void *value, size_t size);

#endif
