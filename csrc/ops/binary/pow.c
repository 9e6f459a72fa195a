/* POW. The powers of a float that a GELU or a normalization has when written out, such as its cube or square
 * root, are not left to the C library. */
#include "ops/binary/binary.h"
#include "ops/unary/unary.h"

enum { BASE, EXPONENT };

static const struct {
  float exponent;
  rq_math_kind kind;
} usual_powers[] = {
    {2, RQ_MATH_SQUARE}, {3, RQ_MATH_CUBE}, {0.5F, RQ_MATH_POW_HALF}, {-0.5F, RQ_MATH_POW_MINUS_HALF}};

rq_status rq_pow_prepare(rq_node *node) {
  const rq_tensor *base = rq_input(node, BASE), *exponent = rq_input(node, EXPONENT);
  if (node->host->cpu && base->dtype == RQ_FLOAT32 && exponent->dtype == RQ_FLOAT32 &&
      rq_is_known(exponent) && exponent->count == 1 && exponent->shape.rank <= base->shape.rank) {
    for (size_t i = 0; i < RQ_COUNT_OF(usual_powers); i++)
      if (*(const float *)exponent->data == usual_powers[i].exponent)
        return rq_plan_float_function(node, &(rq_math){.kind = usual_powers[i].kind});
  }
  return rq_plain_binary_prepare(node);
}
