/* Repeats each input channel of a depthwise convolution as often as its depth multiplier says. */
#include "kernels/conv/depthwise/multiplier.h"

#include <string.h>

#include "base/dtype.h"
#include "kernels/inline.h"

enum { GRAIN_VALUES = 1 << 14 };

typedef struct {
  size_t multiplier, size;
  const char *from;
  char *to;
} repetition;

RQ_INLINE void repeat_sized(repetition r, size_t begin, size_t end, size_t size) {
  for (size_t i = begin; i < end; i++) {
    uint32_t value;
    memcpy(&value, r.from + i * size, size);
    for (size_t m = 0; m < r.multiplier; m++) memcpy(r.to + (i * r.multiplier + m) * size, &value, size);
  }
}

static void repeat(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const repetition *r = context;
  switch (r->size) {
    case 1: repeat_sized(*r, begin, end, 1); break;
    case 2: repeat_sized(*r, begin, end, 2); break;
    default: repeat_sized(*r, begin, end, 4); break;
  }
}

static size_t input_values(const rq_conv *conv) {
  return conv->batch * conv->rows.in * conv->cols.in * conv->in_channels;
}

size_t rq_depthwise_input_bytes(const rq_conv *conv) {
  const size_t multiplier = conv->out_channels / conv->in_channels;
  if (multiplier == 1) return 0;
  return rq_size_aligned(rq_size_product(input_values(conv), multiplier * rq_dtype_size(conv->input_type)));
}

const void *rq_depthwise_input(const rq_conv *conv, const rq_conv_buffers *buffers) {
  if (conv->out_channels == conv->in_channels) return buffers->input;
  const repetition r = {conv->out_channels / conv->in_channels, rq_dtype_size(conv->input_type),
                        buffers->input, buffers->scratch};
  rq_parallel_for(buffers->pool, input_values(conv), GRAIN_VALUES / r.multiplier, repeat, &r);
  return buffers->scratch;
}
