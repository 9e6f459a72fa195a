/* The portable LSTM and SVDF kernels, which are also their reference.
 * [LiteRT lstm_eval.cc LstmStepInteger8x8_16]
 * [LiteRT internal/reference/portable_tensor_utils.cc PortableApplyLayerNorm]
 * [LiteRT internal/reference/svdf.h EvalIntegerSVDF] */
#include "kernels/recurrent.h"

#include "base/dtype.h"

static int32_t saturate16(int32_t x) { return x < INT16_MIN ? INT16_MIN : x > INT16_MAX ? INT16_MAX : x; }
static int32_t curve_at(const rq_curve16 *curve, int32_t code) { return curve->at[code - INT16_MIN]; }

static int32_t rescale(const rq_lstm_cell *cell, int32_t x, rq_multiplier m) {
  return cell->rounds_once && m.exponent < 0 ? rq_rescale(x, m, RQ_ROUND_ONCE) : rq_rescale_twice(x, m);
}

void rq_add_gate_scalar(size_t count, const int32_t *terms, int32_t *sums) {
  for (size_t i = 0; i < count; i++) sums[i] = saturate16(sums[i] + terms[i]);
}

void rq_update_cells_scalar(const rq_lstm_cell *cell, size_t count, const int32_t *input,
                            const int32_t *forget, const int32_t *candidate, int16_t *cells) {
  for (size_t i = 0; i < count; i++) {
    const int32_t forget_gate = curve_at(cell->logistic, forget[i]);
    const int32_t input_gate = input ? curve_at(cell->logistic, input[i]) : INT16_MAX - forget_gate;
    const int32_t kept = rescale(cell, forget_gate * cells[i], cell->keep);
    const int32_t admitted = rescale(cell, input_gate * curve_at(cell->tanh, candidate[i]), cell->admit);
    cells[i] = (int16_t)rq_clamp(saturate16(kept) + saturate16(admitted), cell->cell_min, cell->cell_max);
  }
}

void rq_emit_hidden_scalar(const rq_lstm_cell *cell, size_t count, const int32_t *output,
                           const int16_t *cells, void *hidden) {
  for (size_t i = 0; i < count; i++) {
    const int32_t product = curve_at(cell->logistic, output[i]) * curve_at(cell->cell_tanh, cells[i]);
    const int64_t code = (int64_t)rescale(cell, product, cell->emit) + cell->hidden_zero_point;
    rq_store_int(cell->hidden_type, hidden, i, rq_clamp(code, cell->hidden_min, cell->hidden_max));
  }
}

void rq_dot_rows_scalar(size_t rows, size_t depth, const int16_t *a, const int16_t *b, int32_t *sums) {
  for (size_t r = 0; r < rows; r++) {
    uint32_t sum = (uint32_t)sums[r];
    for (size_t i = r * depth; i < (r + 1) * depth; i++) sum += (uint32_t)(a[i] * b[i]);
    sums[r] = (int32_t)sum;
  }
}

void rq_add_floats(size_t count, const float *a, float *out) {
  for (size_t i = 0; i < count; i++) out[i] += a[i];
}

void rq_multiply_floats(size_t count, const float *a, const float *b, float *out) {
  for (size_t i = 0; i < count; i++) out[i] = a[i] * b[i];
}

void rq_add_products(size_t count, const float *a, const float *b, float *out) {
  for (size_t i = 0; i < count; i++) out[i] += a[i] * b[i];
}
