/* Holds the product with int4 weights in blocks to its definition, in double. */
#include "kernels/blockwise.h"

#include <math.h>

#include "checker.h"

CHECK(blockwise) {
  const rq_blockwise_kernel *kernel = rq_choose_blockwise(cpu);
  if (!kernel) return true;
  const size_t block = RQ_CHUNK_DEPTH * check_size(3), rows = check_size(check_one_in(8) ? 60 : 10);
  const size_t depth = block * check_size(4), units = check_size(50);
  const rq_blockwise product = {rows, depth, units, block,
                                check_one_in(2) ? (rq_bounds){-1, 2} : (rq_bounds){-INFINITY, INFINITY}};
  check_describe("%s, %zu x %zu x %zu in blocks of %zu", kernel->name, rows, depth, units, block);
  int8_t *weights = check_values(RQ_INT8, units * depth);
  for (size_t i = 0; i < units * depth; i++) weights[i] >>= 4;
  const float *scales = check_values(RQ_FLOAT32, units * depth / block),
              *bias = check_one_in(3) ? NULL : check_values(RQ_FLOAT32, units);
  const void *codes = check_values(kernel->code_type, rows * depth);
  rq_dynamic_parameters *parameters = check_buffer(rows * sizeof *parameters);
  float *expected = check_buffer(rows * units * sizeof(float)),
        *actual = check_buffer(rows * units * sizeof(float));
  for (size_t r = 0; r < rows; r++) {
    parameters[r] = (rq_dynamic_parameters){(float)check_real(5e-4, 1e-3),
                                            .zero_point = (int32_t)check_int(INT8_MIN, INT8_MAX)};
    const int32_t zero = parameters[r].zero_point + (kernel->code_type == RQ_UINT8 ? 128 : 0);
    for (size_t u = 0; u < units; u++) {
      double sum = 0;
      for (size_t k = 0, at = u * depth; k < depth; k++, at++)
        sum += (double)((rq_load_int(kernel->code_type, codes, r * depth + k) - zero) * weights[at]) *
               scales[at / block];
      expected[r * units + u] = rq_clamp_float((float)(sum * parameters[r].scale + (bias ? bias[u] : 0)),
                                               product.bounds.min, product.bounds.max);
    }
  }
  void *packed = check_aligned_buffer(rq_blockwise_bytes(&product));
  rq_pack_blockwise(&product, weights, scales, bias, packed);
  TIME_KERNEL(rq_multiply_blockwise(&product, kernel, packed, codes, parameters, actual, NULL));
  return check_close(expected, actual, rows * units, 1e-6 * (double)depth);
}
