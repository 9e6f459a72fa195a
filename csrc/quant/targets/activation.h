/* How each target turns an activation's real limits into a clamp. */
#ifndef RQ_QUANT_TARGETS_ACTIVATION_H
#define RQ_QUANT_TARGETS_ACTIVATION_H

#include "quant/target.h"

typedef struct {
  bool ties_to_even;   /* even(limit / scale + zero_point), not zero_point + away(limit / scale) */
  bool symmetric;      /* signed types stop one short of their least code */
  bool keeps_infinity; /* a float result without an activation is not clamped to the finite range */
} rq_activation_rules;

extern const rq_activation_rules rq_activation_rules_of[RQ_TARGET_COUNT];

#endif
