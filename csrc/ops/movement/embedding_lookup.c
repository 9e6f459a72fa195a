/* EMBEDDING_LOOKUP: takes the rows of a table that a vector of ids names. */
#include <string.h>

#include "ops/expect.h"
#include "ops/movement/indices.h"
#include "ops/movement/movement.h"

enum { IDS, TABLE };

/* A quantized table with a float output is dequantized as it is read. */
static rq_status expect_dequantizable(const rq_node *node, const rq_tensor *table) {
  const rq_quantization *quantization = &table->spec->quantization;
  RQ_TRY(rq_expect_dtype(node, table, RQ_I2 | RQ_I4 | RQ_I8 | RQ_U8));
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_F32));
  if (!quantization->block_size) return rq_expect_quantized_along(node, table, 0);
  if (quantization->block_size > 0 && quantization->count * quantization->block_size == table->count)
    return RQ_OK;
  return rq_invalid(node, table, "%zu blocks of %d values do not cover it", quantization->count,
                    quantization->block_size);
}

rq_status rq_embedding_lookup_prepare(rq_node *node) {
  const rq_tensor *ids = rq_input(node, IDS), *table = rq_input(node, TABLE);
  RQ_TRY(rq_expect_dtype(node, ids, RQ_INDICES));
  RQ_TRY(rq_expect_rank(node, ids, 1, 1));
  RQ_TRY(rq_expect_rank(node, table, 2, RQ_MAX_RANK));
  if (rq_output(node, 0)->dtype != table->dtype) RQ_TRY(expect_dequantizable(node, table));
  rq_shape shape = table->shape;
  shape.dims[0] = ids->shape.dims[0];
  return rq_define_output(node, 0, &shape);
}

/* Tables are symmetric. Old converters typed them uint8, but the bytes are signed all the same. */
static void dequantize_row(const rq_tensor *table, size_t first, size_t count, float *reals) {
  const rq_quantization *quantization = &table->spec->quantization;
  const size_t values_per_scale = table->count / quantization->count;
  for (size_t i = 0; i < count;) {
    const size_t entry = (first + i) / values_per_scale,
                 end = rq_min_size((entry + 1) * values_per_scale - first, count);
    for (; i < end; i++)
      reals[i] = (float)((const int8_t *)table->data)[first + i] * quantization->scales[entry];
  }
}

rq_status rq_embedding_lookup_run(const rq_node *node) {
  const rq_tensor *ids = rq_input(node, IDS), *table = rq_input(node, TABLE), *output = rq_output(node, 0);
  const size_t width = output->count / ids->count, row_bytes = rq_bytes_from(table, 1);
  for (size_t i = 0, row; i < ids->count; i++) {
    RQ_TRY(rq_read_position(node, ids, i, 1, table->shape.dims, &row));
    if (output->dtype == table->dtype)
      memcpy((char *)output->data + i * row_bytes, (const char *)table->data + row * row_bytes, row_bytes);
    else
      dequantize_row(table, row * width, width, (float *)output->data + i * width);
  }
  return RQ_OK;
}
