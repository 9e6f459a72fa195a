/* Element-wise arithmetic on two arrays. Describe it, plan it once, then hand the plan to the walker of
 * kernels/broadcast.h. Nothing here allocates or fails. */
#ifndef RQ_KERNELS_BINARY_H
#define RQ_KERNELS_BINARY_H

#include "kernels/broadcast.h"
#include "kernels/epilogue.h"
#include "kernels/linear_sum.h"

typedef enum {
  RQ_BINARY_ADD,
  RQ_BINARY_SUB,
  RQ_BINARY_MUL,
  RQ_BINARY_DIV,
  RQ_BINARY_SQUARED_DIFFERENCE,
  RQ_BINARY_PRELU,
  RQ_BINARY_MAXIMUM,
  RQ_BINARY_MINIMUM,
  RQ_BINARY_POW,
  RQ_BINARY_FLOOR_DIV,
  RQ_BINARY_FLOOR_MOD,
  RQ_BINARY_ATAN2,
  RQ_BINARY_AND,
  RQ_BINARY_OR,
  RQ_BINARY_XOR,
  RQ_BINARY_RIGHT_SHIFT,
  RQ_BINARY_FIRST, /* the first operand, and there is no second: a change of quantization */
  RQ_BINARY_EQUAL, /* this and the rest give bool */
  RQ_BINARY_NOT_EQUAL,
  RQ_BINARY_LESS,
  RQ_BINARY_LESS_EQUAL,
  RQ_BINARY_GREATER,
  RQ_BINARY_GREATER_EQUAL,
} rq_binary_kind;

/* A code stands for code - zero_point. Sums, differences and comparisons first bring both operands to one
 * scale: they shift that left by `headroom`, or right if it is negative, then apply `multiplier`, below 1. */
typedef struct {
  rq_dtype dtype;
  int32_t zero_point;
  int headroom;
  rq_multiplier multiplier;
  enum {
    RQ_OPERAND_TWICE,   /* by RQ_ROUND_TWICE */
    RQ_OPERAND_ONCE,    /* by RQ_ROUND_ONCE */
    RQ_OPERAND_FLOORED, /* a high multiply, then a shift that rounds down */
    RQ_OPERAND_SIGN,    /* -1 below zero, and otherwise 1 */
  } rounding;
} rq_operand;

/* Floats are clamped to [float_min, float_max]. Plain integers wrap, and are then clamped
 * likewise. Codes become clamp(rescale(result) + zero_point, min, max), and may be of any kind up to PRELU,
 * FIRST, or a comparison. The caller keeps zero divisors and negative exponents away from integers. */
typedef struct rq_binary {
  rq_binary_kind kind;
  rq_operand a, b;
  rq_dtype output_type;
  bool quantized;
  float float_min, float_max;
  rq_multiplier multiplier;
  rq_multiplier negative_multiplier; /* PRELU's, for the product where the first operand is below 0 */
  rq_rounding rounding;
  int32_t zero_point, min, max;
} rq_binary;

/* The reference. Its `params` are an rq_binary. */
rq_span_fn rq_binary_ref;

/* One output of a quantized rq_binary, from two codes. */
int32_t rq_binary_code_at(const rq_binary *binary, int32_t a, int32_t b);

/* An rq_operand's rescaling in 32-bit arithmetic. With x = code - zero_point, it is
 *   (x * high + ((x * low + low_offset) >> low_shift) + offset - (x < 0 ? away : 0)) >> shift */
typedef struct {
  int32_t zero_point, high, low, low_offset, low_shift, offset, away, shift;
} rq_operand_rescaling;

/* Gives the int32 results that are yet to be rescaled, for ADD, SUB, MUL, SQUARED_DIFFERENCE and FIRST of
 * int8, uint8 or int16 codes. FIRST does not read `b`. Only MUL takes two types: int16 by int8. */
typedef void rq_combine_fn(rq_binary_kind kind, rq_dtype a_type, rq_dtype b_type,
                           const rq_operand_rescaling rescalings[2], size_t count, const void *a,
                           const void *b, int32_t *results);

/* out[i] = others[i] wherever codes[i] is below the zero point. All three have the operand's type. */
typedef void rq_replace_negatives_fn(const rq_operand *operand, size_t count, const void *codes,
                                     const void *others, void *out);

/* Is the `params` of its own `apply`, and must be aligned as its type asks. */
typedef struct {
  rq_binary binary;
  rq_span_fn *apply;
  const char *kernel;
  size_t used_bytes; /* `apply` reads only so many, so a copy needs no more */
  rq_linear_sum sum;
  rq_linear_sum_fn *add;
  rq_operand_rescaling rescalings[2];
  rq_combine_fn *combine;
  rq_span_fn *compare;
  rq_epilogue_fn *finish;
  rq_replace_negatives_fn *replace_negatives;
  rq_epilogue epilogue, negative_epilogue;
} rq_binary_plan;

/* Chooses the fastest kernel that `cpu` allows. All give the reference's bytes. */
void rq_plan_binary(const rq_binary *binary, rq_cpu cpu, rq_binary_plan *plan);

#endif
