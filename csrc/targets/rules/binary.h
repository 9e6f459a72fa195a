/* How targets differ in the arithmetic of two codes. */
#ifndef RQ_TARGETS_RULES_BINARY_H
#define RQ_TARGETS_RULES_BINARY_H

#include "base/dtype.h"
#include "quant/rescale.h"

typedef struct {
  /* [LiteRT mul.cc Prepare]
   * [LiteRT div.cc Prepare]
   * [LiteRT activations.cc PreluPrepare]
   * [TFLM mul_common.cc CalculateOpDataMul] */
  rq_recipe mul_recipe, div_recipe, prelu_recipe;
  /* The bits by which a sum shifts its operands left before it brings them to one scale.
   * [LiteRT add.cc Prepare]
   * [LiteRT sub.cc PrepareGeneralSubOp] */
  int byte_headroom, int16_add_headroom, int16_sub_headroom;
  /* Honours the option "pot_scale_int16".
   * [LiteRT sub.cc PrepareInt16SubOpPOT] */
  bool shifts_powers_of_two;
  bool squares_in_float; /* int8 SQUARED_DIFFERENCE is dequantized, and its result truncated */
  /* EQUAL ignores their scales.
   * [LiteRT comparisons.cc EqualEval] */
  bool equates_int16_codes;
  /* ADD works in vectors, which round their operands otherwise. See ops/binary/vectors.h. */
  bool adds_in_vectors;
  /* ADD and MUL take RQ_ROUND_ONCE unless they broadcast. */
  bool rounds_equal_shapes_once;
  rq_recipe sub_recipe; /* [TFLM sub_common.cc CalculateOpDataSub] */
  /* Of an 8-bit MUL that XNNPACK takes.
   * [XNNPACK configs/binary-elementwise-config.c init_qs8_vmul_config] */
  rq_rounding delegated_mul;
} rq_binary_rules;

static inline int rq_sum_headroom(const rq_binary_rules *rules, rq_dtype dtype, bool subtracts) {
  if (dtype != RQ_INT16) return rules->byte_headroom;
  return subtracts ? rules->int16_sub_headroom : rules->int16_add_headroom;
}

/* The same for SQUARED_DIFFERENCE, on every target.
 * [LiteRT squared_difference.cc Prepare] */
static inline int rq_square_headroom(rq_dtype dtype) { return dtype == RQ_INT16 ? 0 : 7; }

/* The ratios of input scales to the output's scale at which XNNPACK takes an 8-bit sum, and a product.
 * [LiteRT ../delegates/xnnpack/xnnpack_delegate.cc VisitBinaryNode] */
static inline bool rq_delegates_summand(float ratio) { return ratio >= 0x1p-10F && ratio < 256; }
static inline bool rq_delegates_product(float ratio) { return ratio >= 0x1p-16F && ratio < 256; }

#endif
