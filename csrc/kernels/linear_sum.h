/* A fast path for quantized 8-bit ADD and SUB. The reference rescales each operand, adds, and rescales the
 * sum. Nearly always, one linear form (a * factor + b * factor + constant) >> shift gives the same code
 * for all 65536 pairs of inputs. Planning searches for such a form, and it is used only once that is
 * proved. */
#ifndef RQ_KERNELS_LINEAR_SUM_H
#define RQ_KERNELS_LINEAR_SUM_H

#include "base/cpu.h"
#include "base/numbers.h"

enum { RQ_SUM_LOW_BITS = 15 };

/* Two 30-bit factors, each in two digits. Codes are counted up from their type's least, by an XOR with
 * `flip`, and results up from the clamp's lower end, `min`. Nothing overflows 32 bits,
 * nor 16 once shifted. */
typedef struct {
  int16_t high[2], low[2];
  int32_t fraction, shift;
  int16_t whole;
  uint8_t flip, span, min;
} rq_linear_sum;

static inline uint8_t rq_linear_sum_at(const rq_linear_sum *sum, uint8_t a_byte, uint8_t b_byte) {
  const int16_t a = a_byte ^ sum->flip, b = b_byte ^ sum->flip;
  const int32_t carry = (a * sum->low[0] + b * sum->low[1] + sum->fraction) >> RQ_SUM_LOW_BITS;
  const int16_t steps = (int16_t)(((a * sum->high[0] + b * sum->high[1] + carry) >> sum->shift) + sum->whole);
  return (uint8_t)((steps < 0 ? 0 : steps > sum->span ? sum->span : steps) + sum->min);
}

/* Looks for a form that equals `binary` on all 65536 pairs of codes. Takes a few microseconds, and fails for
 * anything but an 8-bit ADD or SUB, and for about one in 200 of those. */
struct rq_binary;
bool rq_fit_linear_sum(const struct rq_binary *binary, rq_linear_sum *sum);

/* rq_linear_sum_at over unaligned arrays of any length. `out` overlaps neither input. */
typedef void rq_linear_sum_fn(const rq_linear_sum *sum, size_t count, const uint8_t *a, const uint8_t *b,
                              uint8_t *out);

rq_linear_sum_fn rq_linear_sum_scalar, rq_linear_sum_avx2, rq_linear_sum_avx512;

typedef struct {
  const char *name;
  rq_cpu needs;
  rq_linear_sum_fn *run;
} rq_linear_sum_kernel;

/* Never NULL. */
const rq_linear_sum_kernel *rq_choose_linear_sum(rq_cpu cpu);

#endif
