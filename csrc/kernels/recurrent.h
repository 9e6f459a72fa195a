/* The element-wise kernels of LSTM, SVDF and the other recurrent operators: what they do between their
 * matrix products. Any `count` will do, and nothing need be aligned. The scalar kernels are also the
 * reference. */
#ifndef RQ_KERNELS_RECURRENT_H
#define RQ_KERNELS_RECURRENT_H

#include "base/cpu.h"
#include "quant/rescale.h"

/* A function of int16 codes, in 32768ths: at[code - INT16_MIN]. The spare entry lets a gather read 32
 * bits. */
typedef struct {
  int16_t at[(1 << 16) + 1];
} rq_curve16;

/* The constants of an integer LSTM cell. The multipliers are not negative. */
typedef struct {
  const rq_curve16 *logistic, *tanh; /* of a gate's sum */
  const rq_curve16 *cell_tanh;
  rq_multiplier keep;  /* forget gate x cell to cell */
  rq_multiplier admit; /* input gate x candidate to cell */
  rq_multiplier emit;  /* output gate x tanh(cell) to hidden */
  int32_t cell_min, cell_max;
  rq_dtype hidden_type; /* int8 or int16 */
  int32_t hidden_zero_point, hidden_min, hidden_max;
  bool rounds_once; /* the multipliers take RQ_ROUND_ONCE, not RQ_ROUND_TWICE; a left shift wraps all the same
                     */
} rq_lstm_cell;

/* sums[i] = sums[i] + terms[i], saturated to int16. The addition does not overflow. */
typedef void rq_add_gate_fn(size_t count, const int32_t *terms, int32_t *sums);

/* cells = keep(logistic(forget) * cells) + admit(logistic(input) * tanh(candidate)), with both terms
 * saturated to int16 and the sum clamped. Gates' sums fit int16. If `input` is NULL, its gate is the
 * complement of the forget gate. */
typedef void rq_update_cells_fn(const rq_lstm_cell *cell, size_t count, const int32_t *input,
                                const int32_t *forget, const int32_t *candidate, int16_t *cells);

/* hidden = clamp(emit(logistic(output) * cell_tanh(cells)) + hidden_zero_point). */
typedef void rq_emit_hidden_fn(const rq_lstm_cell *cell, size_t count, const int32_t *output,
                               const int16_t *cells, void *hidden);

/* sums[r] += the dot product of row r of `a` and row r of `b`, modulo 2^32. */
typedef void rq_dot_rows_fn(size_t rows, size_t depth, const int16_t *a, const int16_t *b, int32_t *sums);

rq_add_gate_fn rq_add_gate_scalar, rq_add_gate_avx2;
rq_update_cells_fn rq_update_cells_scalar, rq_update_cells_avx2;
rq_emit_hidden_fn rq_emit_hidden_scalar, rq_emit_hidden_avx2;
rq_dot_rows_fn rq_dot_rows_scalar, rq_dot_rows_avx2;

typedef struct {
  rq_cpu needs;
  rq_add_gate_fn *add_gate;
  rq_update_cells_fn *update_cells;
  rq_emit_hidden_fn *emit_hidden;
  rq_dot_rows_fn *dot_rows;
} rq_recurrent_kernels;

/* Never NULL. */
const rq_recurrent_kernels *rq_choose_recurrent_kernels(rq_cpu cpu);

/* The float loops, which the compiler vectorizes: out += a, out = a * b, and out += a * b. An operand is
 * `out` or does not overlap it. */
void rq_add_floats(size_t count, const float *a, float *out);
void rq_multiply_floats(size_t count, const float *a, const float *b, float *out);
void rq_add_products(size_t count, const float *a, const float *b, float *out);

#endif
