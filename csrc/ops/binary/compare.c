/* EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER and GREATER_EQUAL.
 *
 * [LiteRT comparisons.cc ComparisonQuantized] */
#include <math.h>

#include "ops/binary/binary.h"
#include "ops/expect.h"

enum { HEADROOM = 8 };

/* As on the targets, at most EQUAL and NOT_EQUAL look at the scales of int16 codes. */
static bool compares_reals(const rq_node *node, rq_binary_kind kind) {
  const rq_tensor *a = rq_input(node, 0);
  const bool scales_int16 =
      (kind == RQ_BINARY_EQUAL || kind == RQ_BINARY_NOT_EQUAL) && !node->target->binary.equates_int16_codes;
  return rq_has_scale(a) && rq_dtype_in(a->dtype, scales_int16 ? RQ_CODES : RQ_I8 | RQ_U8);
}

/* Values are compared in 256ths, so those that differ by less may be equal. A scale of 1 or more, for which
 * the targets shift by a negative count, is first brought below 1 together with the other. */
static rq_status describe_codes(const rq_node *node, rq_binary *binary) {
  const rq_tensor *a = rq_input(node, 0), *b = rq_input(node, 1);
  RQ_TRY(rq_quantize_operand(node, a, &binary->a));
  RQ_TRY(rq_quantize_operand(node, b, &binary->b));
  const int excess = (int)rq_max(ilogbf(fmaxf(a->scale, b->scale)) + 1, 0);
  binary->a.headroom = binary->b.headroom = HEADROOM;
  binary->a.multiplier = rq_make_multiplier(ldexp(a->scale, -excess));
  binary->b.multiplier = rq_make_multiplier(ldexp(b->scale, -excess));
  binary->quantized = true;
  binary->max = 1;
  return RQ_OK;
}

rq_status rq_compare_prepare(rq_node *node) {
  const rq_tensor *a = rq_input(node, 0);
  RQ_TRY(rq_expect_same_dtype(node, rq_input(node, 1), a));
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_B8));
  rq_binary binary;
  RQ_TRY(rq_start_binary(node, &binary));
  if (compares_reals(node, binary.kind)) RQ_TRY(describe_codes(node, &binary));
  return rq_finish_binary(node, &binary);
}
