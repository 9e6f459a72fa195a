/* POW. A float's square or cube, as in a GELU written out, is multiplied rather than left to
 * the C library. */
#include "ops/binary/binary.h"
#include "ops/unary/unary.h"

enum { BASE, EXPONENT };

rq_status rq_pow_prepare(rq_node *node) {
  const rq_tensor *base = rq_input(node, BASE), *exponent = rq_input(node, EXPONENT);
  if (node->host->cpu && base->dtype == RQ_FLOAT32 && exponent->dtype == RQ_FLOAT32 &&
      rq_is_known(exponent) && exponent->count == 1 && exponent->shape.rank <= base->shape.rank) {
    const float power = *(const float *)exponent->data;
    if (power == 2 || power == 3)
      return rq_plan_float_function(node, &(rq_math){.kind = power == 2 ? RQ_MATH_SQUARE : RQ_MATH_CUBE});
  }
  return rq_plain_binary_prepare(node);
}
