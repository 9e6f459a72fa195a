/* Dynamic-range quantization: a hybrid operator turns float activations into int8 codes on each run, with
 * parameters taken from the range of the values at hand. */
#ifndef RQ_QUANT_DYNAMIC_H
#define RQ_QUANT_DYNAMIC_H

#include "quant/activation.h"

typedef enum {
  RQ_DYNAMIC_NONE,
  /* The largest magnitude becomes 127.
   * [LiteRT internal/reference/portable_tensor_utils.cc PortableSymmetricQuantizeFloats] */
  RQ_DYNAMIC_SYMMETRIC,
  /* The range becomes [-128, 127], with the zero point worked out in float64.
   * [LiteRT internal/reference/portable_tensor_utils.cc PortableAsymmetricQuantizeFloats] */
  RQ_DYNAMIC_ASYMMETRIC,
  /* The same in float32 with ties to even, as XNNPACK does it.
   * [XNNPACK xnnpack/quantization.h xnn_qd8_asymmetric_quantization_params] */
  RQ_DYNAMIC_ASYMMETRIC_EVEN,
} rq_dynamic_mode;

/* A code is round(x * inverse) + zero_point, clamped to int8, and stands for scale * (code - zero_point).
 * Without ties_to_even, rounding is LiteRT's on x86-64: add one half away from zero in float32, then
 * truncate. */
typedef struct {
  float scale, inverse;
  int32_t zero_point;
  bool ties_to_even;
} rq_dynamic_parameters;

/* `range` includes 0 and has no NaN. The zero point fits int8 even if the range is infinite. */
rq_dynamic_parameters rq_choose_dynamic(rq_bounds range, rq_dynamic_mode mode);

#endif
