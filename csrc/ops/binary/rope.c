/* circle's ROPE, the rotary position embedding as GPT-NeoX has it: value i of a row and value i of its second
 * half are turned as a point of the plane. The tables of sines and cosines broadcast over the input's rows.
 *
 * [luci RoPE.cpp evalFloat] */
#include <string.h>

#include "ops/binary/binary.h"
#include "ops/expect.h"
#include "ops/options.h"

enum { INPUT, SINES, COSINES };

rq_status rq_rope_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  const char *mode = rq_option_text(node, "mode", "GPT_NEOX");
  if (strcmp(mode, "GPT_NEOX") != 0)
    return rq_unsupported(node, NULL, "no runtime defines the mode %s", mode);
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), input));
  const int32_t depth = rq_extent_from_end(&input->shape, 0);
  if (depth % 2) return rq_invalid(node, input, "its last axis must have an even size");
  for (size_t i = SINES; i <= COSINES; i++) {
    const rq_tensor *table = rq_input(node, i);
    RQ_TRY(rq_expect_same_dtype(node, table, input));
    bool fits = table->shape.rank <= input->shape.rank && rq_extent_from_end(&table->shape, 0) == depth;
    for (int back = 1; back < table->shape.rank; back++) {
      const int32_t extent = rq_extent_from_end(&table->shape, back);
      fits &= extent == 1 || extent == rq_extent_from_end(&input->shape, back);
    }
    if (!fits)
      return rq_invalid(node, table, "it must broadcast to the input's shape %s, and have its last axis",
                        rq_shape_text(&input->shape).text);
  }
  return rq_define_output(node, 0, &input->shape);
}

/* The row of `table` that belongs to a row of the input. */
static const float *row_of(const rq_tensor *table, const rq_shape *input, size_t row) {
  size_t offset = 0, stride = (size_t)rq_extent_from_end(input, 0);
  for (int back = 1; back < table->shape.rank; back++) {
    const size_t extent = (size_t)rq_extent_from_end(&table->shape, back);
    offset += row % extent * stride;
    stride *= extent;
    row /= (size_t)rq_extent_from_end(input, back);
  }
  return (const float *)table->data + offset;
}

rq_status rq_rope_run(const rq_node *node) {
  const rq_tensor *input = rq_input(node, INPUT);
  const size_t depth = (size_t)rq_extent_from_end(&input->shape, 0), half = depth / 2;
  const float *x = input->data;
  float *y = rq_output(node, 0)->data;
  for (size_t row = 0; row < input->count / depth; row++, x += depth, y += depth) {
    const float *sines = row_of(rq_input(node, SINES), &input->shape, row);
    const float *cosines = row_of(rq_input(node, COSINES), &input->shape, row);
    for (size_t i = 0, j = half; i < half; i++, j++) {
      y[i] = x[i] * cosines[i] - x[j] * sines[i];
      y[j] = x[i] * sines[j] + x[j] * cosines[j];
    }
  }
  return RQ_OK;
}
