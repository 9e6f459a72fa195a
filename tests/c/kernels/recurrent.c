/* The integer kernels of LSTM and SVDF. */
#include "kernels/recurrent.h"

#include <math.h>
#include <string.h>

#include "base/dtype.h"
#include "checker.h"

static void *copy_of(const void *values, size_t bytes) { return memcpy(check_buffer(bytes), values, bytes); }

static int32_t *sums_within(size_t count, int32_t limit) {
  int32_t *sums = check_buffer(count * sizeof *sums);
  for (size_t i = 0; i < count; i++)
    sums[i] = rq_clamp(check_int(-limit - 3000, limit + 3000), -limit - 1, limit);
  return sums;
}

static const rq_curve16 *random_curve(int16_t mask) {
  int16_t *at = check_values(RQ_INT16, sizeof(rq_curve16) / sizeof *at);
  for (size_t i = 0; i < sizeof(rq_curve16) / sizeof *at; i++) at[i] = (int16_t)(at[i] & mask);
  return (const rq_curve16 *)at;
}

static rq_multiplier random_multiplier(void) {
  const double exponent = check_real(-33, 2);
  return rq_make_multiplier(exp2(check_one_in(2) ? floor(exponent) : exponent));
}

CHECK(lstm_cells) {
  const rq_recurrent_kernels *kernels = rq_choose_recurrent_kernels(cpu);
  const size_t count = check_size(70);
  const rq_dtype type = check_one_in(2) ? RQ_INT8 : RQ_INT16;
  const int32_t clip = check_one_in(2) ? INT16_MAX : (int32_t)check_int(1, INT16_MAX);
  const rq_curve16 *tanh = random_curve(-1);
  const rq_lstm_cell cell = {random_curve(INT16_MAX),
                             tanh,
                             tanh,
                             random_multiplier(),
                             random_multiplier(),
                             random_multiplier(),
                             -clip,
                             clip,
                             type,
                             (int32_t)check_int(-128, 128),
                             rq_dtype_min(type),
                             rq_dtype_max(type),
                             check_one_in(2)};
  check_describe("%zu cells to %s", count, rq_dtype_name(type));

  const int32_t *terms = sums_within(count, INT16_MAX), *candidate = sums_within(count, INT16_MAX);
  int32_t *expected_gate = sums_within(count, UINT16_MAX),
          *gate = copy_of(expected_gate, count * sizeof *gate);
  TIME_REFERENCE(rq_add_gate_scalar(count, terms, expected_gate));
  TIME_KERNEL(kernels->add_gate(count, terms, gate));
  if (!check_equal(RQ_INT32, expected_gate, gate, count)) return false;

  const int32_t *input = check_one_in(3) ? NULL : terms;
  int16_t *expected_cells = check_values(RQ_INT16, count),
          *cells = copy_of(expected_cells, count * sizeof *cells);
  TIME_REFERENCE(rq_update_cells_scalar(&cell, count, input, gate, candidate, expected_cells));
  TIME_KERNEL(kernels->update_cells(&cell, count, input, gate, candidate, cells));
  if (!check_equal(RQ_INT16, expected_cells, cells, count)) return false;

  void *expected = check_buffer(count * rq_dtype_size(type)),
       *hidden = check_buffer(count * rq_dtype_size(type));
  TIME_REFERENCE(rq_emit_hidden_scalar(&cell, count, gate, cells, expected));
  TIME_KERNEL(kernels->emit_hidden(&cell, count, gate, cells, hidden));
  return check_equal(type, expected, hidden, count);
}

CHECK(svdf_dot_rows) {
  const size_t rows = check_size(20), depth = check_size(40);
  check_describe("%zu rows of %zu", rows, depth);
  const int16_t *a = check_values(RQ_INT16, rows * depth), *b = check_values(RQ_INT16, rows * depth);
  int32_t *expected = check_values(RQ_INT32, rows), *actual = copy_of(expected, rows * sizeof *actual);
  TIME_REFERENCE(rq_dot_rows_scalar(rows, depth, a, b, expected));
  TIME_KERNEL(rq_choose_recurrent_kernels(cpu)->dot_rows(rows, depth, a, b, actual));
  return check_equal(RQ_INT32, expected, actual, rows);
}
