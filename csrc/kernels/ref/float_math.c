/* The reference for functions of one float: the C library's. */
#include "kernels/float_math.h"

#include <math.h>

#include "base/numbers.h"

static const float SQRT_HALF = 0.707106781F, SQRT_TWO_OVER_PI = 0.797884561F;

float rq_math_at(const rq_math *math, float x) {
  switch (math->kind) {
    case RQ_MATH_ABS: return fabsf(x);
    case RQ_MATH_CEIL: return ceilf(x);
    case RQ_MATH_CLAMP: return rq_clamp_float(x, math->min, math->max);
    case RQ_MATH_COS: return cosf(x);
    case RQ_MATH_CUBE: return x * x * x;
    case RQ_MATH_ELU: return x < 0 ? expm1f(x) : x;
    case RQ_MATH_EXP: return expf(x);
    case RQ_MATH_FLOOR: return floorf(x);
    case RQ_MATH_GELU: return 0.5F * x * erfcf(x * -SQRT_HALF);
    case RQ_MATH_GELU_TANH: return 0.5F * x * (1 + tanhf(SQRT_TWO_OVER_PI * (x + 0.044715F * x * x * x)));
    case RQ_MATH_HARD_SWISH: return x * rq_clamp_float(x + 3, 0, 6) / 6;
    case RQ_MATH_HARD_SWISH_SIXTHS: return x * (1.0F / 6) * rq_clamp_float(x + 3, 0, 6);
    case RQ_MATH_HARD_SWISH_FUSED: return x * rq_clamp_float(fmaf(x, 1.0F / 6, 0.5F), 0, 1);
    case RQ_MATH_LEAKY_RELU: return x > 0 ? x : x * math->slope;
    case RQ_MATH_LOG: return logf(x);
    case RQ_MATH_LOGISTIC: return 1 / (1 + expf(-x));
    case RQ_MATH_NEG: return -x;
    case RQ_MATH_POW_HALF: return powf(x, 0.5F);
    case RQ_MATH_POW_MINUS_HALF: return powf(x, -0.5F);
    case RQ_MATH_ROUND: return rintf(x);
    case RQ_MATH_RSQRT: return 1 / sqrtf(x);
    case RQ_MATH_SIN: return sinf(x);
    case RQ_MATH_SQRT: return sqrtf(x);
    case RQ_MATH_SQUARE: return x * x;
    default: return tanhf(x);
  }
}

void rq_math_ref(const rq_math *math, size_t count, const float *in, float *out) {
  for (size_t i = 0; i < count; i++) out[i] = rq_math_at(math, in[i]);
}
