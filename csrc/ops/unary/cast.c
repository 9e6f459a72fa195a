/* CAST: converts numbers as they stand, whatever their quantization. Integers wrap; floats are truncated and
 * saturate, with NaN giving the greatest value, as in LiteRT. A complex number gives its real part. */
#include "base/reals.h"
#include "kernels/convert.h"
#include "kernels/inline.h"
#include "kernels/loops.h"
#include "ops/expect.h"
#include "ops/unary/unary.h"

typedef struct {
  rq_dtype from, to;
} cast;

RQ_INLINE void store_integer(rq_dtype dtype, void *out, size_t i, int64_t x) {
  rq_store_int(dtype, out, i, dtype == RQ_BOOL ? x != 0 : dtype == RQ_INT4 ? ((x & 15) ^ 8) - 8 : x);
}

/* The bits of `x` as the integer type `dtype`. */
RQ_INLINE int64_t saturate(double x, rq_dtype dtype) {
  if (dtype == RQ_BOOL) return x != 0;
  if (isnan(x)) x = INFINITY;
  switch (dtype) {
    case RQ_UINT64: return (int64_t)(x >= 0x1p64 ? UINT64_MAX : (uint64_t)fmax(x, 0));
    case RQ_INT64: return x >= 0x1p63 ? INT64_MAX : (int64_t)fmax(x, -0x1p63);
    default: {
      const double min = rq_dtype_min(dtype),
                   max = dtype == RQ_UINT32 ? UINT32_MAX : (uint32_t)rq_dtype_max(dtype);
      return (int64_t)(x < min ? min : x > max ? max : x);
    }
  }
}

/* Rounds once: a 64-bit integer does not go through double on its way to float32. */
RQ_INLINE double real_of(const cast *c, int64_t x) {
  if (c->to == RQ_FLOAT64) return c->from == RQ_UINT64 ? (double)(uint64_t)x : (double)x;
  return c->from == RQ_UINT64 ? (float)(uint64_t)x : (float)x;
}

RQ_INLINE void cast_loop(cast c, size_t count, const void *const *in, void *restrict out) {
  const bool from_real = rq_dtype_in(c.from, RQ_REALS), to_real = rq_dtype_in(c.to, RQ_REALS);
  for (size_t i = 0; i < count; i++) {
    if (from_real && to_real)
      rq_store_real(c.to, out, i, rq_load_real(c.from, in[0], i));
    else if (from_real)
      store_integer(c.to, out, i, saturate(rq_load_real(c.from, in[0], i), c.to));
    else if (to_real)
      rq_store_real(c.to, out, i, real_of(&c, rq_load_int(c.from, in[0], i)));
    else
      store_integer(c.to, out, i, rq_load_int(c.from, in[0], i));
  }
}

/* The types of masks, indices and activations get loops of their own. */
RQ_INLINE void cast_to(rq_dtype from, rq_dtype to, size_t count, const void *const *in, void *out) {
  switch (from) {
    case RQ_BOOL: cast_loop((cast){RQ_BOOL, to}, count, in, out); break;
    case RQ_INT32: cast_loop((cast){RQ_INT32, to}, count, in, out); break;
    case RQ_INT64: cast_loop((cast){RQ_INT64, to}, count, in, out); break;
    case RQ_FLOAT32: cast_loop((cast){RQ_FLOAT32, to}, count, in, out); break;
    default: cast_loop((cast){from, to}, count, in, out); break;
  }
}

static void cast_span(const void *params, size_t count, const void *const *in, void *out) {
  const cast c = *(const cast *)params;
  switch (c.to) {
    case RQ_FLOAT32: cast_to(c.from, RQ_FLOAT32, count, in, out); break;
    case RQ_INT32: cast_to(c.from, RQ_INT32, count, in, out); break;
    case RQ_UINT8: cast_to(c.from, RQ_UINT8, count, in, out); break;
    default: cast_loop(c, count, in, out); break;
  }
}

static void cast_complex_span(const void *params, size_t count, const void *const *in, void *out) {
  const cast c = *(const cast *)params;
  if (c.to == RQ_FLOAT32) {
    for (size_t i = 0; i < count; i++) ((float *)out)[i] = ((const float *)in[0])[2 * i];
    return;
  }
  for (size_t i = 0; i < count; i++) {
    const void *source = (const char *)in[0] + i * rq_dtype_size(c.from);
    void *result = (char *)out + i * rq_dtype_size(c.to);
    const cast real = {c.from == RQ_COMPLEX64 ? RQ_FLOAT32 : c.from,
                       c.to == RQ_COMPLEX64 ? RQ_FLOAT32 : c.to};
    cast_span(&real, 1, &source, result);
    if (c.to == RQ_COMPLEX64) ((float *)result)[1] = c.from == RQ_COMPLEX64 ? ((const float *)source)[1] : 0;
  }
}

rq_status rq_cast_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  RQ_TRY(rq_expect_dtype(node, output, RQ_ANY_DATA));
  RQ_TRY(rq_start_elementwise(node, &input->shape));
  rq_add_tensor_operand(node, input, &input->shape);
  if (output->dtype == RQ_FLOAT32 && rq_dtype_in(input->dtype, RQ_CODES | RQ_I4 | RQ_F16)) {
    const rq_loops *loops = rq_choose_loops(node->host->cpu);
    node->kernel = loops->name;
    return rq_set_span_function(node, loops->dequantize, &(rq_conversion){input->dtype, .scale = 1},
                                sizeof(rq_conversion));
  }
  const bool is_complex = input->dtype == RQ_COMPLEX64 || output->dtype == RQ_COMPLEX64;
  return rq_set_span_function(node, is_complex ? cast_complex_span : cast_span,
                              &(cast){input->dtype, output->dtype}, sizeof(cast));
}
