/* How the targets differ in the arithmetic of two codes. */
#ifndef RQ_QUANT_TARGETS_BINARY_H
#define RQ_QUANT_TARGETS_BINARY_H

#include "quant/rescale.h"
#include "quant/target.h"

typedef struct {
  rq_recipe mul_recipe, div_recipe, prelu_recipe;
  int int16_add_headroom;
  bool shifts_powers_of_two; /* honours the option "pot_scale_int16" */
  /* 8-bit ADD and SUB round once, and MUL in float32. A node of another type, or whose ratio of scales is too
   * large or small for that, follows the `litert` row, clamp included. */
  bool delegates;
  bool squares_in_float;    /* int8 SQUARED_DIFFERENCE is dequantized, and its result truncated */
  bool equates_int16_codes; /* EQUAL ignores their scales */
} rq_binary_rules;

extern const rq_binary_rules rq_binary_rules_of[RQ_TARGET_COUNT];

#endif
