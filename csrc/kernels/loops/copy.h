/* The strided copies whose steps are so short that a vector holds several. With the step a constant, they
 * compile to whole loads and shuffles. */
#ifndef RQ_KERNELS_LOOPS_COPY_H
#define RQ_KERNELS_LOOPS_COPY_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "kernels/inline.h"

RQ_INLINE void weave_loop(size_t element, bool interleaves, size_t ways, size_t count, const char *from,
                          ptrdiff_t from_stride, char *restrict to) {
  for (size_t i = 0; i < count; i++) {
    if (interleaves)
      for (size_t way = 0; way < ways; way++)
        memcpy(to + (i * ways + way) * element, from + (ptrdiff_t)way * from_stride + i * element, element);
    else
      memcpy(to + i * element, from + i * ways * element, element);
  }
}

RQ_INLINE void weave_sized(size_t element, bool interleaves, size_t ways, size_t count, const void *from,
                           ptrdiff_t from_stride, void *to) {
  switch (ways) {
    case 2: weave_loop(element, interleaves, 2, count, from, from_stride, to); break;
    case 3: weave_loop(element, interleaves, 3, count, from, from_stride, to); break;
    default: weave_loop(element, interleaves, 4, count, from, from_stride, to); break;
  }
}

RQ_INLINE void weave(size_t element, bool interleaves, size_t ways, size_t count, const void *from,
                     ptrdiff_t from_stride, void *to) {
  switch (element) {
    case 1: weave_sized(1, interleaves, ways, count, from, from_stride, to); break;
    case 2: weave_sized(2, interleaves, ways, count, from, from_stride, to); break;
    default: weave_sized(4, interleaves, ways, count, from, from_stride, to); break;
  }
}

static void take_every(size_t element, size_t step, size_t count, const void *from, void *to) {
  weave(element, false, step, count, from, 0, to);
}

static void interleave_rows(size_t element, size_t rows, size_t count, const void *from, ptrdiff_t stride,
                            void *to) {
  weave(element, true, rows, count, from, stride, to);
}

#endif
