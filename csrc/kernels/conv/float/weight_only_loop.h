/* The microkernel of float/weight_only.c, for an instruction set that converts bytes quickly. The file that
 * includes this one first defines what loops.h needs, and
 *
 *   widen   LANES signed bytes in memory, as floats */
#include "base/numbers.h"
#include "kernels/contract.h"
#include "kernels/conv/float/microkernels.h"
#include "kernels/inline.h"

RQ_INLINE void multiply_rows_by_codes(const rq_code_product *p, size_t rows) {
  enum { VECTORS = RQ_CODE_PANEL_WIDTH / LANES, ROWS_AHEAD = 32 };
  const rq_code_panel *panel = p->panel;
  vector sums[RQ_MAX_CODE_ROWS * VECTORS];
  RQ_UNROLLED
  for (size_t i = 0; i < rows * VECTORS; i++) sums[i] = load(panel->bias + i % VECTORS * LANES, LANES);
  for (size_t k = 0; k < p->depth; k++) {
    __builtin_prefetch(panel->codes[k + ROWS_AHEAD]);
    RQ_UNROLLED
    for (size_t v = 0; v < VECTORS; v++) {
      const size_t col = v * LANES;
      const vector weights = widen(&panel->codes[k][col]) * load(panel->scales + col, LANES);
      RQ_UNROLLED
      for (size_t r = 0; r < rows; r++)
        sums[r * VECTORS + v] = multiply_add(splat(p->a[r * p->depth + k]), weights, sums[r * VECTORS + v]);
    }
  }
  RQ_UNROLLED
  for (size_t i = 0; i < rows * VECTORS; i++) {
    const size_t col = i % VECTORS * LANES;
    if (col < p->cols)
      store(p->c + i / VECTORS * p->c_stride + col, clamp(sums[i], splat(p->min), splat(p->max)),
            rq_min_size(p->cols - col, LANES));
  }
}

static void multiply_by_codes(const rq_code_product *p) {
  assert(p->rows >= 1 && p->rows <= RQ_MAX_CODE_ROWS && p->cols <= RQ_CODE_PANEL_WIDTH);
  if (p->rows == 1)
    multiply_rows_by_codes(p, 1);
  else
    multiply_rows_by_codes(p, 2);
}
